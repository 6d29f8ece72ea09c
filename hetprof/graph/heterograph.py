"""The whole graph as one DGL heterograph, for people who bring their own model."""

from typing import Any

import numpy as np
import torch

from hetprof.graph.backend import dgl
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE, group_into_units
from hetprof.graph.catalog import TITLE
from hetprof.graph.relation import Relation

_UNITS = ("hour", "week", "weekday", PLACE)
_OWN_NODE_TYPES = {"user", "item", "word", "session", "location", *_UNITS}

Relations = dict[tuple[str, str, str], Relation]


def to_heterograph(graph: BehaviourGraph) -> Any:
    """Edges of one target are numbered in their meaningful order: words, events and sessions as they came."""
    relations = _item_relations(graph)
    features: dict[str, dict[str, np.ndarray]] = {}
    if graph.items.vectors:
        words = np.arange(graph.items.fields[TITLE].tokens.num_sources)
        features["word"] = {"vector": graph.items.vectors[words].astype(np.float32)}
    if len(graph.timed_sessions.sources):
        _add_calendar(graph, relations, features)
    sizes = {source: relation.num_sources for (source, _, _), relation in relations.items()}
    sizes |= {target: relation.num_targets for (_, _, target), relation in relations.items()}
    edges = {name: (torch.tensor(r.sources).long(), torch.tensor(r.targets)) for name, r in relations.items()}
    heterograph = dgl.heterograph(edges, sizes)
    for name, relation in relations.items():
        if relation.weights is not None:
            heterograph.edges[name].data["weight"] = torch.tensor(relation.weights)
    for node_type, arrays in features.items():
        heterograph.nodes[node_type].data.update({name: torch.tensor(array) for name, array in arrays.items()})
    return heterograph


def _item_relations(graph: BehaviourGraph) -> Relations:
    # A request's neighbours are reference users, who are not among its nodes.
    relations = {} if graph.adapted_to else {("user", "neighbour_of", "user"): graph.neighbours}
    for name, relation in zip(graph.reference.log.event_types, graph.typed_user_items, strict=True):
        relations["item", name, "user"] = relation
    for name, field in list(graph.items.fields.items())[1:]:
        node_type = "word" if name == TITLE else f"item_{name}" if name in _OWN_NODE_TYPES else name
        relations[node_type, f"{node_type}_of", "item"] = field.of(np.arange(len(graph.log.items)))
    return relations


def _add_calendar(graph: BehaviourGraph, relations: Relations, features: dict[str, dict[str, np.ndarray]]) -> None:
    log, sessions = graph.log, graph.timed_sessions
    events = Relation(log.session_events, log.event_item, len(log.items))
    relations["item", "in_session", "session"] = events.select(sessions.sources)
    features["session"] = {"time": log.session_time[sessions.sources].astype(np.int64)}
    for name in filter(graph.supports, _UNITS):
        units = group_into_units(sessions, graph.unit_keys(name, sessions.sources), by_first_visit=name == PLACE)
        relations["session", f"in_{name}", name] = units.sessions
        relations[name, f"{name}_of", "user"] = units.users
        features[name] = {"key": units.keys}
        if name == PLACE:
            relations["location", "location_of", PLACE] = Relation.of_choices(units.keys, len(log.locations))
            features["location"] = {"coordinates": graph.coordinates}
