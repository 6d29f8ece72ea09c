"""The graph that models read: a log's users, in the vocabularies of the reference users."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.batching import group_ranges
from hetprof.graph.catalog import Catalog
from hetprof.graph.census import Census
from hetprof.graph.feature_values import FeatureValues
from hetprof.graph.groups import has_any
from hetprof.graph.item_edges import item_means, weighted_items
from hetprof.graph.links import linked_users
from hetprof.graph.names import find
from hetprof.graph.places import divisions, standardised_coordinates, visited_places
from hetprof.graph.relation import Relation
from hetprof.graph.session_units import SessionUnits
from hetprof.graph.similarity import SimilarityIndex
from hetprof.graph.usual_values import UsualValues, event_numbers
from hetprof.storage import State
from hetprof.tables.later import FirstLog
from hetprof.tables.log import Log
from hetprof.tables.pseudonyms import Pseudonyms
from hetprof.tables.ties import id_hashes


@dataclass(frozen=True, eq=False)
class BehaviourGraph:
    """The reference graph, built from prepared data, or a request adapted to one.

    Users, sessions, items and locations keep the log's numbers. Tokens, event types and the sources of
    `neighbours` have the reference's, so requested users receive edges from reference users and send none.
    """

    log: Log
    items: Catalog
    locations: Catalog
    typical_weight: float
    neighbour_count: int
    usual: dict[str, UsualValues]
    """For the weight, and for each event feature that is a number."""
    adapted_to: "BehaviourGraph | None" = None
    known_user_items: tuple[Log, Relation] | None = None
    """`user_items`, for as long as the log is that one."""
    known_neighbours: Relation | None = None
    """`neighbours`, where they need not be searched for."""
    known_similarity: SimilarityIndex | None = None
    known_census: Census | None = None
    known_knots: np.ndarray | None = None
    """What is otherwise computed from the reference's histories, which a stored run lacks."""
    pseudonyms: Pseudonyms | None = None
    """In a stored run, these stand for the ids of whichever users it keeps."""

    @classmethod
    def build(cls, log: Log, neighbour_count: int, word_dimensions: int) -> "BehaviourGraph":
        weights = log.event_weight
        typical = float(np.median(weights[weights > 0])) if weights is not None and weights.any() else 1.0
        user_items = weighted_items(log, typical)
        return cls(
            log=log,
            items=Catalog.build(log.items, user_items, word_dimensions),
            locations=Catalog.build(divisions(log), visited_places(log)),
            typical_weight=typical,
            neighbour_count=neighbour_count,
            usual={name: UsualValues.measure(log, numbers) for name, numbers in event_numbers(log).items()},
            known_user_items=(log, user_items),
        )

    def adapt(self, log: Log) -> "BehaviourGraph":
        """A request for the users of another log."""
        used = np.zeros(len(log.items), bool)
        used[log.event_item] = True
        locations = self.locations.adapt(divisions(log), np.ones(len(log.locations), bool))
        items = self.items.adapt(log.items, used)
        return replace(self, log=log, items=items, locations=locations, adapted_to=self, known_neighbours=None)

    def of_users(self, users: np.ndarray) -> "BehaviourGraph":
        """A request for some of this graph's users, with their histories."""
        return self.of_spans(users, np.zeros(len(users), int), self.event_counts[users])

    def sample_users(self, users: np.ndarray, most: int, events: int, fewest: int = 60) -> np.ndarray:
        """A repeatable sample of these users, in ascending order: as many as have about that many `events`."""
        chosen = np.random.default_rng(0).permutation(np.sort(users))[:most]
        affordable = int(np.searchsorted(np.cumsum(self.event_counts[chosen]), events))
        return np.sort(chosen[: max(affordable, fewest)])

    def of_spans(self, users: np.ndarray, skipped: np.ndarray, lengths: np.ndarray) -> "BehaviourGraph":
        """A request with a user for each span of a history: `lengths` events, after the first `skipped`."""
        own = self.log.spans(users, skipped, lengths)
        if not self.adapted_to:  # the reference describes its items already
            own = replace(own, items=own.items.select(["item_id"]))
        request = self.reference.adapt(own)
        return request if self.log.links is None else replace(request, known_neighbours=self.neighbours.select(users))

    @property
    def reference(self) -> "BehaviourGraph":
        return self.adapted_to or self

    @cached_property
    def derived(self) -> dict[Hashable, Any]:
        """What has been computed from this graph, such as its heterographs, for as long as the graph lives."""
        return {}

    @cached_property
    def census(self) -> Census:
        """Of the reference."""
        return self.adapted_to.census if self.adapted_to else self.known_census or Census.of(self.log)

    @property
    def as_first_log(self) -> FirstLog:
        log = self.log
        return FirstLog(log.event_types, self.census.commonest_type, log.locations, log.as_of, self.user_numbers)

    def user_numbers(self, ids: pa.Array) -> np.ndarray:
        """-1 for a user that it does not have."""
        return find(ids, self.log.user_ids) if self.pseudonyms is None else self.pseudonyms.find(ids)

    @property
    def num_users(self) -> int:
        return len(self.log.user_ids)

    @cached_property
    def event_counts(self) -> np.ndarray:
        return np.diff(self.log.user_events)

    @cached_property
    def is_described(self) -> np.ndarray:
        """Whether each user has an event, a feature or a link."""
        described = (self.event_counts > 0) | self.features.has_user_feature
        return described | (self.neighbours.degrees > 0) if self.reference.log.links is not None else described

    @cached_property
    def features(self) -> FeatureValues:
        items = self.items.reference_numbers
        places = self.locations.reference_numbers
        return FeatureValues(self.log, self.reference.log, self.usual, items, places)

    @cached_property
    def reference_numbers(self) -> np.ndarray:
        """Each user's number among the reference users, or -1."""
        return self.reference.user_numbers(self.log.user_ids) if self.adapted_to else np.arange(self.num_users)

    @cached_property
    def event_types(self) -> np.ndarray:
        """Each event's type in the reference's numbers. A request holds no type that the reference lacks."""
        known = self.reference.log.event_types
        if self.log.event_types == known:
            return self.log.event_type
        return np.array([known.index(name) for name in self.log.event_types], np.int16)[self.log.event_type]

    def item_hashes(self, items: np.ndarray) -> np.ndarray:
        """For breaking ties."""
        positions, distinct = pd.factorize(items)
        return id_hashes(self.log.items["item_id"].take(distinct))[positions]

    @cached_property
    def user_items(self) -> Relation:
        """item -> user, over all event types. An edge weighs log2(1 + its events' weight), 1 for one event."""
        if self.known_user_items and self.known_user_items[0] is self.log:
            return self.known_user_items[1]
        return weighted_items(self.log, self.typical_weight)

    @cached_property
    def typed_user_items(self) -> list[Relation]:
        """item -> user, for each of the reference's event types."""
        types = len(self.reference.log.event_types)
        if types == 1:
            return [self.user_items]
        return [weighted_items(self.log, self.typical_weight, self.event_types == own) for own in range(types)]

    def pair_means(self, values: np.ndarray, event_type: int | None = None) -> np.ndarray:
        """The mean of the events' values on each edge of `user_items`, or of one of `typed_user_items`; 0 for none."""
        several_types = event_type is not None and len(self.reference.log.event_types) > 1
        chosen = self.event_types == event_type if several_types else None
        return item_means(self.log, self.typical_weight, values, chosen)

    @cached_property
    def has_known_item(self) -> np.ndarray:
        """For each user. Unknown items stay in the graph, since rare ones dilute a history in training too."""
        if not self.adapted_to:
            return self.user_items.degrees > 0
        return has_any(self.items.has_tokens()[self.user_items.sources], self.user_items.offsets)

    @cached_property
    def user_sessions(self) -> Relation:
        return Relation.of_ranges(self.log.user_sessions)

    @cached_property
    def timed_sessions(self) -> Relation:
        """session -> user, in time order, without the sessions of unknown time."""
        is_timed = ~np.isnat(self.log.session_time)
        return self.user_sessions if is_timed.all() else self.user_sessions.keep(is_timed)

    def events_of(self, sessions: np.ndarray, last: int | None = None) -> Relation:
        """event -> session."""
        return Relation(self.log.session_events, self.log.event_item, 0).edges_of(sessions, last=last)

    @cached_property
    def units(self) -> SessionUnits:
        """The sessions' hours, weeks, weekdays and places."""
        return SessionUnits(self.log, self.census, self.adapted_to.units if self.adapted_to else None)

    @cached_property
    def coordinates(self) -> np.ndarray:
        """Each location's latitude and longitude, standardised over the reference's; 0 where unknown."""
        return standardised_coordinates(self.log, self.reference.log, self.locations.reference_numbers)

    @cached_property
    def neighbours(self) -> Relation:
        """reference user -> user: the most similar users, nearest first, or the links in the order of their hashes."""
        reference = self.reference
        if self.known_neighbours is not None:
            return self.known_neighbours
        if reference.log.links is None:
            return Relation.stack(map(self._similar_users, group_ranges(self.user_items.degrees)))
        if self.log.links is None:
            stored = reference.neighbours.select(np.maximum(self.reference_numbers, 0))
            return stored.keep(self.reference_numbers[stored.destinations] >= 0)
        return linked_users(self.log, self.reference_numbers, reference.num_users)

    def _similar_users(self, users: slice) -> Relation:
        index = self.reference.similarity
        pairs = self.user_items.run(users)
        if index is None:
            return Relation.without_edges(pairs.num_destinations)
        pairs = pairs.renumber(self.items.reference_numbers[pairs.sources], len(self.reference.log.items))
        return index.neighbours(pairs, self.reference_numbers[users], self.neighbour_count)

    @cached_property
    def similarity(self) -> SimilarityIndex | None:
        """None in a stored run whose model reads no neighbours."""
        if self.pseudonyms is not None or self.known_similarity:
            return self.known_similarity
        return SimilarityIndex.build(self.user_items, self.items.id.users, self.log.user_ids)

    def state(self) -> State:
        return {
            "log": self.log.state(),
            "items": self.items.state(),
            "locations": self.locations.state(),
            "typical_weight": self.typical_weight,
            "neighbour_count": self.neighbour_count,
            "usual": {name: usual.state() for name, usual in self.usual.items()},
            "neighbours": self.known_neighbours and self.known_neighbours.state(),
            "summary_knots": self.known_knots,
            "similarity": self.known_similarity and self.known_similarity.state(),
            "census": self.known_census and self.known_census.state(),
            "pseudonyms": None if self.pseudonyms is None else self.pseudonyms.state(),
        }

    @classmethod
    def restore(cls, state: State) -> "BehaviourGraph":
        log = Log.restore(state["log"])
        return cls(
            log=log,
            items=Catalog.restore(state["items"], log.items),
            locations=Catalog.restore(state["locations"], log.locations),
            typical_weight=state["typical_weight"],
            neighbour_count=state["neighbour_count"],
            usual={name: UsualValues(**usual) for name, usual in state["usual"].items()},
            known_neighbours=state["neighbours"] and Relation.restore(state["neighbours"]),
            known_knots=state["summary_knots"],
            known_similarity=state["similarity"] and SimilarityIndex.restore(state["similarity"]),
            known_census=state["census"] and Census(**state["census"]),
            pseudonyms=state["pseudonyms"] and Pseudonyms(**state["pseudonyms"]),
        )
