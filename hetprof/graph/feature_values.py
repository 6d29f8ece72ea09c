"""A log's features, in the terms of the reference log: its categories, and what is usual there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hetprof.batching import group_ranges
from hetprof.graph.groups import has_any
from hetprof.graph.names import find
from hetprof.graph.usual_values import EventValues, UsualValues, event_numbers
from hetprof.scratch import ArrayBuilder, spilled
from hetprof.tables.features import Feature
from hetprof.tables.log import Log


@dataclass(frozen=True, eq=False)
class FeatureValues:
    """The features as models read them, each worked out on first use."""

    log: Log
    reference: Log
    usual: dict[str, UsualValues]
    known_items: np.ndarray
    known_places: np.ndarray
    """The numbers of the log's items and locations in the reference, or -1."""

    @cached_property
    def of_users(self) -> dict[str, np.ndarray]:
        """Numbers, or categories in the reference's numbers."""
        stored = self.reference.user_features
        return {name: _numbered_as(self.log.user_features[name], stored[name]) for name in stored}

    @cached_property
    def event_categories(self) -> dict[str, np.ndarray]:
        """In the reference's numbers; -1 for none or an unseen one."""
        return {
            name: _numbered_as(self.log.event_features[name], stored)
            for name, stored in self.reference.event_features.items()
            if stored.kind == "category"
        }

    @cached_property
    def event_values(self) -> dict[str, EventValues]:
        """The weight, and the event features that are numbers."""
        numbers = event_numbers(self.log)
        if "weight" in self.usual and "weight" not in numbers:
            numbers["weight"] = np.ones(len(self.log.event_item), np.float32)
        return {name: self._compared(numbers[name], usual) for name, usual in self.usual.items()}

    def _compared(self, numbers: np.ndarray, usual: UsualValues) -> EventValues:
        log = self.log
        known_places = np.append(self.known_places, -1)
        sizes = np.diff(log.session_events)
        scaled = ArrayBuilder()
        relative = ArrayBuilder()
        for sessions in group_ranges(sizes):
            events = slice(log.session_events[sessions.start], log.session_events[sessions.stop])
            places = np.repeat(known_places[log.session_location[sessions]], sizes[sessions])
            values = usual.compare(numbers[events], self.known_items[log.event_item[events]], places)
            scaled.append(values.scaled)
            relative.append(values.relative)
        return EventValues(numbers, scaled.finish(), relative.finish())

    @cached_property
    def has_user_feature(self) -> np.ndarray:
        known = np.zeros(len(self.log.user_ids), bool)
        for values in self.of_users.values():
            known |= ~np.isnan(values) if values.dtype.kind == "f" else values >= 0
        return known

    @cached_property
    def has_event_feature(self) -> dict[str, np.ndarray]:
        """For each feature: whether some event of each user has a value that can be read."""
        has_some = {}
        for name, feature in self.log.event_features.items():
            known = feature.is_known if feature.kind == "number" else self.event_categories[name] >= 0
            has_some[name] = has_any(known, self.log.user_events)
        return has_some


def _numbered_as(own: Feature, stored: Feature) -> np.ndarray:
    if own.names is None or own.names is stored.names:
        return own.values
    return spilled(np.append(find(own.names, stored.names), -1).astype(np.int32)[own.values])
