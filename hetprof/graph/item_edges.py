"""From a user's events to one edge for each of their items."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hetprof.batching import group_ranges
from hetprof.graph.relation import Relation
from hetprof.scratch import concatenated
from hetprof.tables.log import Log
from hetprof.threads import in_parallel

_EVENTS_AT_ONCE = 500_000


def weighted_items(log: Log, typical_weight: float, chosen: np.ndarray | None = None) -> Relation:
    """item -> user, from the `chosen` events or all. An edge weighs log2(1 + its events' weight / the typical one).

    An item whose events weigh nothing has no edge.
    """

    def edges(events: _SomeEvents) -> Relation:
        pairs = events.weighted(typical_weight)
        is_telling = pairs.edge_weights > 0
        return pairs if is_telling.all() else pairs.keep(is_telling)

    return Relation.stack(in_parallel(edges, _pieces(log, chosen)))


def item_means(log: Log, typical_weight: float, values: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
    """For each edge of `weighted_items`, the mean of its events' `values`, or 0 where none has one."""

    def means(events: _SomeEvents) -> np.ndarray:
        own = values[events.rows]
        is_known = ~np.isnan(own)
        sums = events.summed(np.where(is_known, own, 0)).edge_weights
        counts = events.summed(is_known.astype(np.float32)).edge_weights
        of_pairs = sums / np.maximum(counts, 1)
        return of_pairs if log.event_weight is None else of_pairs[events.weighted(typical_weight).edge_weights > 0]

    return concatenated(in_parallel(means, _pieces(log, chosen)))


class _SomeEvents:
    """Those of consecutive users."""

    def __init__(self, log: Log, offsets: np.ndarray, chosen: np.ndarray | None) -> None:
        self.rows = slice(offsets[0], offsets[-1])
        self.items = Relation(offsets - offsets[0], log.event_item[self.rows], len(log.items))
        self.weights = None if log.event_weight is None else log.event_weight[self.rows]
        self.chosen = None if chosen is None else chosen[self.rows]

    def summed(self, values: np.ndarray | None) -> Relation:
        events = replace(self.items, weights=values)
        return (events if self.chosen is None else events.keep(self.chosen)).summed()

    def weighted(self, typical_weight: float) -> Relation:
        pairs = self.summed(self.weights)
        return replace(pairs, weights=np.log2(1 + pairs.edge_weights / np.float32(typical_weight)))


def _pieces(log: Log, chosen: np.ndarray | None) -> Iterator[_SomeEvents]:
    offsets = log.user_events
    for users in group_ranges(np.diff(offsets), _EVENTS_AT_ONCE):
        yield _SomeEvents(log, offsets[users.start : users.stop + 1], chosen)
