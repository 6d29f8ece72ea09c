"""90% intervals around predicted numbers, by split conformal prediction."""

from dataclasses import dataclass

import numpy as np

COVERAGE = 0.9
_TAIL = (1 - COVERAGE) / 2
_NORMAL_END = 1.645
_FEWEST_TO_WIDEN = 100
_CLEARLY_BETTER = 0.98


@dataclass(frozen=True)
class Interval:
    """Each end is the prediction plus a margin × (1 + (prediction − floor) / reach) ^ power, in standardised units.

    So where errors grow with the amount, as they do for spending, the interval grows too.
    """

    low: float
    high: float
    floor: float = 0.0
    reach: float = 1.0
    power: float = 0.0

    @classmethod
    def fit(cls, predictions: np.ndarray, values: np.ndarray) -> "Interval":
        """From held-out users. The width stays the same for all unless widening scores clearly better."""
        if not len(values):
            return cls(-_NORMAL_END, _NORMAL_END)
        constant = cls(0, 0)._with_margins(predictions, values)
        floor, middle, top = np.quantile(predictions, [0.02, 0.5, 0.9])
        if len(values) < _FEWEST_TO_WIDEN or top <= floor:
            return constant
        reaches = max(middle - floor, (top - floor) / 20) * np.array([0.25, 1, 4, 16])
        shapes = [cls(0, 0, float(floor), float(reach), power) for reach in reaches for power in (0.5, 0.75, 1.0)]
        # Each user's score counts in units of their likely error, or the few largest would decide alone.
        weights = 1 / cls(0, 0, floor, reaches[2], 1)._widths(predictions)
        candidates = [shape._with_margins(predictions, values) for shape in shapes]
        best = min(candidates, key=lambda candidate: weights @ candidate._scores(predictions, values))
        gain = weights @ best._scores(predictions, values) / max(weights @ constant._scores(predictions, values), 1e-12)
        return best if gain < _CLEARLY_BETTER else constant

    def ends(self, predictions: np.ndarray) -> np.ndarray:
        """(users, 2)"""
        return predictions[:, None] + self._widths(predictions)[:, None] * [self.low, self.high]

    def _widths(self, predictions: np.ndarray) -> np.ndarray:
        return (1 + np.maximum(predictions - self.floor, 0) / self.reach) ** self.power

    def _with_margins(self, predictions: np.ndarray, values: np.ndarray) -> "Interval":
        errors = (values - predictions) / self._widths(predictions)
        low, high = np.quantile(errors, [_TAIL, 1 - _TAIL], method="weibull")
        return Interval(min(float(low), 0.0), max(float(high), 0.0), self.floor, self.reach, self.power)

    def _scores(self, predictions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Winkler's: the width, and a penalty for a miss."""
        low, high = self.ends(predictions).T
        return high - low + (np.maximum(low - values, 0) + np.maximum(values - high, 0)) / _TAIL
