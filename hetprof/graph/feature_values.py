"""A log's features, in the terms of the reference log: its categories, and what is usual there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hetprof.graph.names import find
from hetprof.graph.relation import offsets_of
from hetprof.graph.usual_values import EventValues, UsualValues, event_numbers
from hetprof.tables.features import Feature
from hetprof.tables.log import Log


@dataclass(frozen=True, eq=False)
class FeatureValues:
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
        if not self.usual:
            return {}
        log = self.log
        items = self.known_items[log.event_item]
        places = np.repeat(np.append(self.known_places, -1)[log.session_location], np.diff(log.session_events))
        numbers = {"weight": np.ones(len(items), np.float32)} | event_numbers(log)
        return {name: usual.compare(numbers[name], items, places) for name, usual in self.usual.items()}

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
            has_some[name] = np.diff(offsets_of(known)[self.log.user_events]) > 0
        return has_some


def _numbered_as(own: Feature, stored: Feature) -> np.ndarray:
    if own.names is None or own.names is stored.names:
        return own.values
    return np.append(find(own.names, stored.names), -1).astype(np.int32)[own.values]
