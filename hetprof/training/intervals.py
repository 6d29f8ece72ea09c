"""90% intervals around predicted numbers, by split conformal prediction. All figures are in standardised units."""

from dataclasses import dataclass, replace

import numpy as np

COVERAGE = 0.9
_LEVELS = ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
_NORMAL_END = 1.645
_FEWEST_TO_WIDEN = 100
_CLEARLY_BETTER = 0.98
_NEARLY = 0.1


@dataclass(frozen=True)
class IntervalEnd:
    """It lies at prediction + margin × (1 + (prediction − floor) / reach) ^ power.

    So where errors grow with the amount, as they do for spending, the interval grows too.
    """

    margin: float
    floor: float = 0.0
    reach: float = 1.0
    power: float = 0.0

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return predictions + self.margin * self.widths(predictions)

    def widths(self, predictions: np.ndarray) -> np.ndarray:
        return (1 + np.maximum(predictions - self.floor, 0) / self.reach) ** self.power


def fit_interval(predictions: np.ndarray, values: np.ndarray) -> list[IntervalEnd]:
    """The low end and the high end, from held-out users."""
    if not len(values):
        return [IntervalEnd(-_NORMAL_END), IntervalEnd(_NORMAL_END)]
    return [_fit_end(predictions, values, level) for level in _LEVELS]


def out_to_bounds(predictions: np.ndarray, ends: np.ndarray, bounds: list[float] | None) -> np.ndarray:
    """An end that nearly reaches the smallest or largest label goes there. Many users spend exactly nothing."""
    if bounds is None:
        return ends
    is_near = np.abs(ends - bounds) < _NEARLY * np.abs(predictions[:, None] - bounds)
    return np.where(is_near, bounds, ends)


def _fit_end(predictions: np.ndarray, values: np.ndarray, level: float) -> IntervalEnd:
    """Its distance is the same for all users, unless one that grows is clearly better."""

    def with_margin(shape: IntervalEnd) -> IntervalEnd:
        margin = float(np.quantile((values - predictions) / shape.widths(predictions), level, method="weibull"))
        return replace(shape, margin=min(margin, 0.0) if level < 0.5 else max(margin, 0.0))

    constant = with_margin(IntervalEnd(0))
    floor, middle, top = np.quantile(predictions, [0.02, 0.5, 0.9]).tolist()
    if len(values) < _FEWEST_TO_WIDEN or top <= floor:
        return constant
    typical = max(middle - floor, (top - floor) / 20)
    # Errors count relative to the amount, or the few largest users would decide alone.
    weights = 1 / IntervalEnd(0, floor, 4 * typical, 1).widths(predictions)

    def pinball_loss(end: IntervalEnd) -> float:
        misses = values - end(predictions).clip(values.min(), values.max())
        return float(weights @ np.maximum(level * misses, (level - 1) * misses))

    reaches = [typical * factor for factor in (1 / 16, 1 / 4, 1, 4, 16)]
    shapes = [IntervalEnd(0, floor, reach, power) for reach in reaches for power in (0.5, 0.75, 1.0)]
    best = min(map(with_margin, shapes), key=pinball_loss)
    return best if pinball_loss(best) < _CLEARLY_BETTER * pinball_loss(constant) else constant
