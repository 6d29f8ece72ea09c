"""The typed DGL graph that every network trains and predicts on."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from hetprof.batching import group_ranges, offsets_of
from hetprof.graph.backend import dgl
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE, group_into_units
from hetprof.graph.catalog import TITLE, Catalog
from hetprof.graph.metagraph import IN_SESSION, NEIGHBOUR_OF, EdgeType, Metagraph, in_unit, part_of
from hetprof.graph.relation import Relation
from hetprof.graph.summary_ranks import summary_ranks
from hetprof.scratch import ArrayBuilder, by_rows, concatenated
from hetprof.storage import State
from hetprof.tables.clocks import SECONDS_PER_DAY
from hetprof.tables.ties import id_hashes

Features = dict[str, np.ndarray]


@dataclass
class _Arrays:
    """A heterograph before DGL has it. Every node type has a feature, which gives its number of nodes.

    It keeps copies, in the form that DGL takes as it is, since a user may change a graph's tensors in place.
    """

    relations: dict[EdgeType, Relation] = field(default_factory=dict)
    nodes: dict[str, Features] = field(default_factory=dict)
    edges: dict[EdgeType, Features] = field(default_factory=dict)

    def add_relation(self, edge_type: EdgeType, relation: Relation, features: Features | None = None) -> None:
        offsets = by_rows(_as_int64, relation.offsets)
        self.relations[edge_type] = Relation(offsets, by_rows(_as_int64, relation.sources), relation.num_sources)
        if features:
            self.edges[edge_type] = {name: by_rows(np.array, own) for name, own in features.items()}

    def add_to_nodes(self, node_type: str, features: Features) -> None:
        self.nodes.setdefault(node_type, {}).update({name: by_rows(np.array, own) for name, own in features.items()})

    def count(self, node_type: str) -> int:
        return len(next(iter(self.nodes[node_type].values())))

    def state(self) -> State:
        relations = [[edge_type, own.state(), self.edges.get(edge_type)] for edge_type, own in self.relations.items()]
        return {"relations": relations, "nodes": self.nodes}

    @classmethod
    def restore(cls, state: State) -> "_Arrays":
        arrays = cls(nodes=state["nodes"])
        for (source, name, destination), relation, features in state["relations"]:
            arrays.relations[source, name, destination] = Relation.restore(relation)
            if features:
                arrays.edges[source, name, destination] = features
        return arrays


def _as_int64(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.int64)


def to_heterograph(
    behaviour: BehaviourGraph,
    metagraph: Metagraph | None = None,
    neighbour_hops: int = 1,
    histories: bool = False,
) -> Any:
    """The DGL graph of prepared data, or of a request. It holds no labels.

    The edges into a node are numbered in their meaningful order: words, events and sessions as they came, units in
    calendar order, and neighbours nearest first.

    In a request, the users that were asked about come first. After them come the run's users within `neighbour_hops`
    of them, who send edges and receive none from them. With `histories` those bring their own items and sessions.
    """
    metagraph = metagraph or Metagraph.of(behaviour)
    reach = (neighbour_hops, histories) if behaviour.adapted_to else None
    if (metagraph, reach) not in behaviour.derived:
        if behaviour.adapted_to:
            arrays = _with_reference_users(
                _own_arrays(behaviour, metagraph), behaviour, metagraph, neighbour_hops, histories
            )
        else:
            arrays = _reference_arrays(behaviour, metagraph)
        behaviour.derived[metagraph, reach] = _to_dgl(arrays)
    return behaviour.derived[metagraph, reach]


def share_heterograph(
    reference: BehaviourGraph, metagraph: Metagraph, share: Callable[[Callable[[], State]], State]
) -> None:
    """Have `share` build the arrays of `to_heterograph`'s result, so that several processes can map one copy."""
    if (metagraph, None) not in reference.derived:
        state = share(lambda: _reference_arrays(reference, metagraph).state())
        reference.derived[metagraph, None] = _to_dgl(_Arrays.restore(state))


def _reference_arrays(behaviour: BehaviourGraph, metagraph: Metagraph) -> _Arrays:
    arrays = _own_arrays(behaviour, metagraph)
    arrays.add_relation(NEIGHBOUR_OF, behaviour.neighbours)
    arrays.add_to_nodes("user", _as_reference_users(behaviour, np.arange(behaviour.num_users)))
    return arrays


def _own_arrays(behaviour: BehaviourGraph, metagraph: Metagraph) -> _Arrays:
    """All but the edges between users."""
    arrays = _Arrays()
    for event_type, edge_type in enumerate(metagraph.event_relations):
        relation = behaviour.typed_user_items[event_type]
        numbers = _numbers(behaviour, partial(behaviour.pair_means, event_type=event_type))
        arrays.add_relation(edge_type, relation, {"weight": relation.edge_weights} | numbers)
    item_counts = np.stack([relation.degrees for relation in behaviour.typed_user_items], axis=1, dtype=np.float32)
    arrays.add_to_nodes(
        "user", {"item_counts": item_counts, "feat": summary_ranks(behaviour, np.arange(behaviour.num_users))}
    )
    arrays.add_to_nodes("user", _categories(metagraph.user_categories, behaviour.features.of_users, slice(None)))
    _add_catalog(arrays, "item", behaviour.items, metagraph.item_types, is_request=bool(behaviour.adapted_to))
    arrays.add_to_nodes("item", {"hash": id_hashes(behaviour.log.items["item_id"]).view(np.int32)})
    if metagraph.timed:
        _add_sessions(arrays, behaviour, metagraph)
    for unit in metagraph.units:
        _add_unit(arrays, behaviour, unit, metagraph.located)
    if metagraph.located:
        _add_catalog(
            arrays, "location", behaviour.locations, metagraph.location_types, is_request=bool(behaviour.adapted_to)
        )
        arrays.add_to_nodes("location", {"coordinates": behaviour.coordinates})
        places = arrays.nodes[PLACE]["key"]
        arrays.add_relation(part_of("location", PLACE), Relation.of_choices(places, arrays.count("location")))
    return arrays


def _add_catalog(arrays: _Arrays, whole: str, catalog: Catalog, node_types: dict[str, str], is_request: bool) -> None:
    """Items or locations, and their tokens. A request has nodes only for the tokens that it uses."""
    known = catalog.reference_numbers
    arrays.nodes[whole] = {"token": np.where(known < 0, len(catalog.id.names), known)}
    for name, node_type in node_types.items():
        described = catalog.fields[name]
        relation = described.tokens.select(described.cells)
        tokens = np.arange(len(described.names))
        if is_request:
            relation, tokens = relation.compacted()
        arrays.add_relation(part_of(node_type, whole), relation)
        arrays.nodes[node_type] = {"token": np.minimum(tokens, len(described.names)).astype(np.int64)}
        if name == TITLE and catalog.vectors:
            arrays.nodes[node_type]["vector"] = catalog.vectors.of(tokens, catalog.unseen_words)


def _add_sessions(arrays: _Arrays, behaviour: BehaviourGraph, metagraph: Metagraph) -> None:
    timed = behaviour.timed_sessions
    runs = [timed.run(users) for users in group_ranges(timed.degrees)]
    times = concatenated(behaviour.log.session_time[run.sources].astype(np.int64) for run in runs)
    arrays.add_to_nodes("session", {"time": times, "feat": concatenated(_measures(behaviour, run) for run in runs)})
    arrays.add_relation(part_of("session", "user"), Relation.of_ranges(timed.offsets))

    offsets = behaviour.log.session_events
    rows: np.ndarray | slice = slice(None)
    if timed is not behaviour.user_sessions:
        events = Relation.stack(behaviour.events_of(run.sources) for run in runs)
        offsets = events.offsets
        rows = events.sources
    features = {"type": behaviour.event_types[rows]}
    features |= _numbers(behaviour, lambda values: by_rows(np.nan_to_num, values[rows]))
    features |= _categories(metagraph.event_categories, behaviour.features.event_categories, rows)
    arrays.add_relation(
        IN_SESSION, Relation(offsets, behaviour.log.event_item[rows], len(behaviour.log.items)), features
    )


def _measures(behaviour: BehaviourGraph, user_sessions: Relation) -> np.ndarray:
    """The logarithms of each session's age, the gap before it, its events and its minutes."""
    log = behaviour.log
    sessions = user_sessions.sources
    times = log.session_time[sessions].astype(np.int64)
    days_ago = (log.as_of.astype(np.int64) - times).clip(0) / SECONDS_PER_DAY
    follows = np.diff(user_sessions.destinations, prepend=-1) == 0
    gaps = np.where(follows, np.diff(times, prepend=0).clip(0) / SECONDS_PER_DAY, 0)
    later_events = log.session_events[sessions + 1] - log.session_events[sessions] - 1
    measures = [days_ago, gaps, later_events, log.session_seconds[sessions] / 60]
    return np.stack([np.log1p(own, dtype=np.float32) / 3 for own in measures], axis=1)


def _numbers(behaviour: BehaviourGraph, of_edges: Callable[[np.ndarray], np.ndarray]) -> Features:
    """`of_edges` turns a value per event into one per edge."""
    if not behaviour.features.event_values:
        return {}
    scaled = [of_edges(values.scaled) for values in behaviour.features.event_values.values()]
    relative = [of_edges(values.relative) for values in behaviour.features.event_values.values()]
    return {"scaled": np.stack(scaled, axis=1), "relative": np.stack(relative, axis=1)}


def _categories(counts: dict[str, np.ndarray], codes: dict[str, np.ndarray], rows: np.ndarray | slice) -> Features:
    columns = [np.where(codes[name][rows] < 0, len(own), codes[name][rows]) for name, own in counts.items()]
    return {"categories": np.stack(columns, axis=1)} if columns else {}


def _add_unit(arrays: _Arrays, behaviour: BehaviourGraph, unit: str, located: bool) -> None:
    timed = behaviour.timed_sessions
    columns: defaultdict[str, ArrayBuilder] = defaultdict(ArrayBuilder)
    count = 0
    for users in group_ranges(timed.degrees):
        run = timed.run(users)
        keys = behaviour.units.keys(unit, run.sources)
        if unit == PLACE and not located:
            keys = np.full_like(keys, -1)
        units = group_into_units(run, keys, by_first_visit=unit == PLACE)
        columns["unit sizes"].append(units.sessions.degrees)
        columns["sessions"].append(units.sessions.sources + timed.offsets[users.start])
        columns["user sizes"].append(units.users.degrees)
        columns["units"].append(units.users.sources + count)
        columns["key"].append(units.keys)
        count += len(units.keys)
        if unit != PLACE:
            first_sessions = units.sessions.sources[units.sessions.offsets[:-1]]
            tokens = behaviour.units.tokens(unit, run.sources[first_sessions])
            is_seen = np.append(behaviour.units.session_counts(unit) > 0, False)
            columns["token"].append(np.where(is_seen.take(tokens, mode="clip"), tokens, len(is_seen) - 1))
    whole = {name: builder.finish() for name, builder in columns.items()}
    members = Relation(offsets_of(whole.pop("unit sizes")), whole.pop("sessions"), len(timed.sources))
    arrays.add_relation(in_unit(unit), members)
    arrays.add_relation(part_of(unit, "user"), Relation(offsets_of(whole.pop("user sizes")), whole.pop("units"), count))
    arrays.add_to_nodes(unit, whole)


def _as_reference_users(reference: BehaviourGraph, users: np.ndarray) -> Features:
    return {"reference": users, "neighbour_count": reference.neighbours.degrees[users].astype(np.float32)}


def _with_reference_users(
    arrays: _Arrays, request: BehaviourGraph, metagraph: Metagraph, hops: int, histories: bool
) -> _Arrays:
    reference = request.reference
    received = request.neighbours if hops else Relation.without_edges(request.num_users)
    reached = np.unique(received.sources).astype(np.int64)
    for _ in range(hops - 1):
        reached = np.union1d(reached, reference.neighbours.select(reached).sources)
    arrays.nodes["user"]["reference"] = np.full(request.num_users, -1)
    arrays.nodes["user"]["neighbour_count"] = received.degrees.astype(np.float32)

    if histories:
        others = _own_arrays(reference.of_users(reached), metagraph)
        among_others = reference.neighbours.select(reached)
        among_others = among_others.keep(np.isin(among_others.sources, reached))
    else:
        unknown = {
            name: np.zeros((len(reached), *own.shape[1:]), own.dtype) for name, own in arrays.nodes["user"].items()
        }
        into_users = [edge_type for edge_type in arrays.relations if edge_type[2] == "user"]
        others = _Arrays(dict.fromkeys(into_users, Relation.without_edges(len(reached))), {"user": unknown})
        among_others = Relation.without_edges(len(reached))
    others.nodes["user"] |= _as_reference_users(reference, reached)

    both = _side_by_side(arrays, others)
    neighbours = Relation.stack([received, among_others])
    senders = request.num_users + np.searchsorted(reached, neighbours.sources)
    both.relations[NEIGHBOUR_OF] = Relation(neighbours.offsets, senders, both.count("user"))
    return both


def _side_by_side(first: _Arrays, second: _Arrays) -> _Arrays:
    """The nodes of `second` follow those of `first`. It may lack some types."""

    def joined(ours: Features, theirs: Features) -> Features:
        return {name: np.concatenate([own, theirs[name]]) if theirs else own for name, own in ours.items()}

    both = _Arrays(dict(first.relations))
    for node_type, features in first.nodes.items():
        both.nodes[node_type] = joined(features, second.nodes.get(node_type, {}))
    for edge_type, features in first.edges.items():
        both.edges[edge_type] = joined(features, second.edges.get(edge_type, {}))
    for edge_type, relation in second.relations.items():
        moved = Relation(relation.offsets, relation.sources + first.count(edge_type[0]), both.count(edge_type[0]))
        both.relations[edge_type] = Relation.stack([first.relations[edge_type], moved])
    return both


def _to_dgl(arrays: _Arrays) -> Any:
    structure = {edge_type: relation.csc() for edge_type, relation in arrays.relations.items()}
    heterograph = dgl.heterograph(structure, {node_type: arrays.count(node_type) for node_type in arrays.nodes})
    for node_type, features in arrays.nodes.items():
        heterograph.nodes[node_type].data.update({name: torch.from_numpy(array) for name, array in features.items()})
    for edge_type, features in arrays.edges.items():
        heterograph.edges[edge_type].data.update({name: torch.from_numpy(array) for name, array in features.items()})
    return heterograph
