"""Counts over all the reference users, which a run keeps in the place of their histories."""

from dataclasses import dataclass, field

import numpy as np

from hetprof.batching import value_counts
from hetprof.storage import State
from hetprof.tables.features import Feature
from hetprof.tables.log import Log


@dataclass(frozen=True, eq=False)
class Census:
    """What prediction needs to know of the reference users as a whole."""

    has_times: bool
    commonest_type: int
    event_categories: dict[str, np.ndarray]
    user_categories: dict[str, np.ndarray]
    """For each feature, how often each of its categories occurs."""
    typical_users: dict[str, float]
    """For each user feature, its median or its commonest category."""
    varies: dict[str, bool] = field(default_factory=dict)
    unit_sessions: dict[str, np.ndarray] = field(default_factory=dict)
    """For each unit: whether it tells sessions apart, and the sessions with each token. They fill when needed."""

    @classmethod
    def of(cls, log: Log) -> "Census":
        return cls(
            has_times=not np.isnat(log.session_time).all(),
            commonest_type=int(value_counts(log.event_type, len(log.event_types)).argmax()),
            event_categories=_category_counts(log.event_features),
            user_categories=_category_counts(log.user_features),
            typical_users={name: _typical(feature) for name, feature in log.user_features.items()},
        )

    def state(self) -> State:
        return {
            "has_times": self.has_times,
            "commonest_type": self.commonest_type,
            "event_categories": self.event_categories,
            "user_categories": self.user_categories,
            "typical_users": self.typical_users,
            "varies": self.varies,
            "unit_sessions": self.unit_sessions,
        }


def _category_counts(features: dict[str, Feature]) -> dict[str, np.ndarray]:
    return {
        name: value_counts(feature.values, len(feature.names))
        for name, feature in features.items()
        if feature.names is not None
    }


def _typical(feature: Feature) -> float:
    values = feature.values[feature.is_known]
    if not len(values):
        return float(Feature.empty(feature.kind, 1).values[0])
    return float(np.median(values) if feature.kind == "number" else np.bincount(values).argmax())
