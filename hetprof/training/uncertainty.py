"""95% intervals that hold at small counts, and where users come in groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

NORMAL_END = 1.959964
_PRIOR_USERS = 10
"""A variance from a formula counts as much as one that is measured on this many users."""


class Interval(NamedTuple):
    """A figure with the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def columns(self, metric: str) -> dict[str, float]:
        """As tables of scores name them."""
        return {metric: self.value, f"{metric}_low": self.low, f"{metric}_high": self.high}


UNKNOWN = Interval(np.nan, np.nan, np.nan)


class Estimate(NamedTuple):
    """A figure, with what its jackknife interval needs."""

    value: float
    influence: np.ndarray
    """For each user: the figure, less what it would be without them."""

    @classmethod
    def mean_of(cls, values: np.ndarray) -> "Estimate":
        return cls(values.mean(), (values - values.mean()) / max(len(values) - 1, 1))

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)


@dataclass(frozen=True, eq=False)
class Sampling:
    """How some scored users came to be a sample."""

    groups: np.ndarray
    """A number for each user. Users of one group were drawn together."""
    inflation: float = 1.0
    """A factor on every variance, for scores that depend on each other's labels."""
    headroom: float = 1.0
    """A factor on how far the headline's interval reaches upwards."""

    def count(self, rows: np.ndarray | slice = slice(None)) -> int:
        """Of the independent draws among these users."""
        return len(np.unique(self.groups[rows]))

    def variance(self, influence: np.ndarray) -> tuple[float, float]:
        """The jackknife's variance, and its degrees of freedom, which are few where a few users decide."""
        _, group_of = np.unique(self.groups, return_inverse=True)
        squares = np.square(np.bincount(group_of, influence - influence.mean()))
        if not squares.any():
            return 0.0, len(squares) - 1
        shares = squares / squares.sum()
        return self.inflation * squares.sum(), min(2 / np.square(shares).sum(), len(squares) - 1)

    def around(self, estimate: Estimate, least_error: float = 0.0) -> Interval:
        """Student's interval. `least_error` stands for differences that a small sample may happen not to show."""
        if self.count() < 2 or not np.isfinite(estimate.influence).all():
            return Interval(estimate.value, np.nan, np.nan)
        variance, freedom = self.variance(estimate.influence)
        reach = stdtrit(freedom, 0.975) * np.sqrt(variance + least_error**2)
        return Interval(estimate.value, estimate.value - reach, estimate.value + reach)

    def of_positive(self, estimate: Estimate) -> Interval:
        """Student's interval for the logarithm, since a sum of errors is skewed."""
        if estimate.value <= 0:
            return Interval(0.0, 0.0, 0.0 if self.count() > 1 else np.nan)
        without_each = np.maximum(estimate.value - estimate.influence, 1e-9 * estimate.value)
        logarithm = Estimate(np.log(estimate.value), np.log(estimate.value / without_each))
        _, low, high = np.exp(np.minimum(self.around(logarithm), 700))
        return Interval(estimate.value, low, high)

    def of_share(self, hits: np.ndarray) -> Interval:
        """Wilson's interval, in which a group counts for as many users as its members differ."""
        count = self.count()
        return self.of_bounded(Estimate.mean_of(hits.astype(float)), lambda share: share * (1 - share) / count, count)

    def of_bounded(self, estimate: Estimate, formula: Callable[[float], float], fewest: int) -> Interval:
        """The values from 0 to 1 whose own standard error would explain the estimate. It has a width even at the ends.

        `formula` gives the variance at each value. It is scaled towards the measured one, as far as `fewest` users
        can measure a variance.
        """
        from scipy.optimize import brentq

        value = float(np.clip(estimate.value, 0, 1))
        scale = self.inflation
        if formula(value) > 1e-12:
            measured = self.variance(estimate.influence)[0] / formula(value)
            scale = (fewest * measured + _PRIOR_USERS * scale) / (fewest + _PRIOR_USERS)

        def excess(other: float) -> float:
            return (other - value) ** 2 - NORMAL_END**2 * scale * formula(other)

        inside = float(np.clip(value, 1e-12, 1 - 1e-12))
        return Interval(
            value, brentq(excess, 0, inside) if value else 0.0, brentq(excess, inside, 1) if value < 1 else 1.0
        )


def is_clearly_positive(values: np.ndarray, standard_errors: float) -> bool:
    """Whether their mean lies this many standard errors above 0."""
    return len(values) > 0 and bool(values.mean() > standard_errors * values.std() / np.sqrt(len(values)))
