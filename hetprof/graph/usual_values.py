"""What is usual for an event's item and place, so that each number can be read relative to that.

A trip's duration says little. That it is short for its route says how fast someone rides.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hetprof.storage import State
from hetprof.tables.log import Log

_SAMPLE_EVENTS = 3_000_000
_FEWEST_USERS = 3
"""With fewer, what is usual would mostly be a user's own value."""
_SHRINKAGE = 1
"""Each item or place counts as if this many more users had no deviation there."""
_LIMIT = 6.0


class EventValues(NamedTuple):
    """One column of numbers. NaN where an event has none."""

    raw: np.ndarray
    scaled: np.ndarray
    """Logarithmic in both directions, and standardised."""
    relative: np.ndarray
    """`scaled`, less what is usual for the event's item and place, and standardised again."""


def event_numbers(log: Log) -> dict[str, np.ndarray]:
    """The weight and the numeric features, each with a value for every event."""
    numbers = {} if log.event_weight is None else {"weight": log.event_weight}
    return numbers | {name: feature.values for name, feature in log.event_features.items() if feature.kind == "number"}


@dataclass(frozen=True, eq=False)
class UsualValues:
    """Medians over users, in three steps: by item, what is left by place, and what is then left by the two together."""

    unit: float
    """Numbers well above this are read as logarithms, and those below it as they are."""
    centre: float
    spread: float
    by_item: np.ndarray
    by_place: np.ndarray
    """Each with a last 0, for an unknown one."""
    pairs: np.ndarray
    by_pair: np.ndarray
    relative_spread: float

    @classmethod
    def measure(cls, log: Log, numbers: np.ndarray) -> "UsualValues":
        events = np.flatnonzero(~np.isnan(numbers))
        events = events[:: len(events) // _SAMPLE_EVENTS + 1]
        sizes = np.abs(numbers[events])
        unit = float(np.median(sizes[sizes > 0])) / 10 if sizes.any() else 1.0
        logarithms = np.arcsinh(numbers[events].astype(np.float64) / unit)
        centre = float(np.median(logarithms)) if len(events) else 0.0
        spread = _spread(logarithms - centre)
        residuals = (logarithms - centre) / spread

        users = np.searchsorted(log.user_events, events, side="right") - 1
        items = log.event_item[events]
        places = log.session_location[np.searchsorted(log.session_events, events, side="right") - 1]
        by_item = _dense(_medians(items, users, residuals), len(log.items))
        residuals -= by_item[items]
        by_place = _dense(_medians(places, users, residuals), len(log.locations))
        residuals -= by_place[places]
        pairs = _pair_keys(items, places, len(by_place))
        by_pair = _medians(pairs, users, residuals)
        residuals -= by_pair.reindex(pairs, fill_value=0).to_numpy()
        known_pairs = by_pair.index.to_numpy(np.int64)
        return cls(
            unit, centre, spread, by_item, by_place, known_pairs, by_pair.to_numpy(np.float32), _spread(residuals)
        )

    def compare(self, numbers: np.ndarray, items: np.ndarray, places: np.ndarray) -> EventValues:
        """`items` and `places` are in the reference's numbers, and -1 where it does not know them."""
        scaled = (np.arcsinh(numbers.astype(np.float64) / self.unit) - self.centre) / self.spread
        usual = self.by_item[items] + self.by_place[places]
        if len(self.pairs):
            pairs = _pair_keys(items, places, len(self.by_place))
            positions = np.searchsorted(self.pairs, pairs).clip(max=len(self.pairs) - 1)
            usual += np.where(self.pairs[positions] == pairs, self.by_pair[positions], 0)
        relative = (scaled - usual) / self.relative_spread
        return EventValues(numbers, *(own.clip(-_LIMIT, _LIMIT).astype(np.float32) for own in (scaled, relative)))

    def state(self) -> State:
        return {
            "unit": self.unit,
            "centre": self.centre,
            "spread": self.spread,
            "by_item": self.by_item,
            "by_place": self.by_place,
            "pairs": self.pairs,
            "by_pair": self.by_pair,
            "relative_spread": self.relative_spread,
        }


def _spread(deviations: np.ndarray) -> float:
    return max(float(np.sqrt(np.square(deviations).sum() / max(len(deviations), 1))), 1e-6)


def _medians(keys: np.ndarray, users: np.ndarray, values: np.ndarray) -> pd.Series:
    """By key, from 0 up. Each user has one vote, so that a commuter does not define their own route."""
    rows = pd.DataFrame({"key": keys, "user": users, "value": values})[keys >= 0]
    votes = rows.groupby(["key", "user"], sort=False).value.median().groupby("key").agg(["median", "size"])
    votes = votes[votes["size"] >= _FEWEST_USERS]
    return votes["median"] * votes["size"] / (votes["size"] + _SHRINKAGE)


def _dense(medians: pd.Series, count: int) -> np.ndarray:
    return medians.reindex(range(count + 1), fill_value=0).to_numpy(np.float32)


def _pair_keys(items: np.ndarray, places: np.ndarray, num_places: int) -> np.ndarray:
    return np.where((items >= 0) & (places >= 0), items.astype(np.int64) * num_places + places, -1)
