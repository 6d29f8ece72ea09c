"""The share of a class in a population, from its users' probabilities.

The mean probability is right if the population is like the labelled users, given how each one behaves. But a class may
be commoner there than behaviour shows, and then the mean falls short. So one unknown, the tilt, multiplies the odds
of the class. It is inferred from how the population's probabilities differ from those of equally active held-out users.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from hetprof.storage import State
from hetprof.training.uncertainty import Interval

TILTS = np.sinh(np.linspace(-3.4, 3.4, 161)) / 2
"""Logarithms of the factor on the odds, finest near 0."""
_PRIOR = ((0.35, 0.0), (0.35, 1.0), (0.3, 2.0))
"""Weights and standard deviations: the population is like the labelled users, a little unlike them, or very."""
_USERS_PER_STRATUM = 60
_MOST_STRATA = 4
_BINS = 500
_UNEVENNESS = 0.1
"""How far the tilt among a segment's labelled users may be from that among its others."""
_DRAWS = 4_000


@dataclass(frozen=True, eq=False)
class Scored:
    """Some users' probabilities of one class."""

    probabilities: np.ndarray
    event_counts: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Scored":
        return Scored(self.probabilities[rows], self.event_counts[rows])

    def __len__(self) -> int:
        return len(self.probabilities)


@dataclass(frozen=True, eq=False)
class ShareEstimator:
    """For one class. It holds sums over the held-out users, by level of activity and by whether they are members."""

    borders: np.ndarray
    """The fewest events at each level."""
    sizes: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    """(levels, 2): of the members' probabilities, and of the others'."""
    calibration_variance: float
    """Of the log-odds of the class among the labels that the model had."""

    @classmethod
    def fit(cls, held_out: Scored, is_member: np.ndarray, labels: int, share: float) -> "ShareEstimator":
        """The model had this many `labels`, with this `share` of the class."""
        counts = held_out.event_counts
        probabilities = held_out.probabilities
        levels = int(np.clip(len(counts) // _USERS_PER_STRATUM, 1, _MOST_STRATA))
        borders = np.unique(np.quantile(counts, np.arange(levels) / levels, method="lower")) if len(counts) else counts
        cells = 2 * (np.searchsorted(borders, counts, "right") - 1) + ~is_member

        def sums(values: np.ndarray) -> np.ndarray:
            return np.bincount(cells, values, 2 * len(borders)).reshape(-1, 2)

        sizes = sums(np.ones(len(cells)))
        of_level = sums(probabilities).sum(1, keepdims=True) / sizes.sum(1, keepdims=True)
        means = np.where(sizes > 0, sums(probabilities) / np.maximum(sizes, 1), of_level)
        # With the pooled variance as two more users, a side of one or two is not taken to be exact.
        pooled = probabilities.var() if len(counts) else 0
        variances = (sums(np.square(probabilities - means.ravel()[cells])) + 2 * pooled) / (sizes + 2)
        return cls(borders, sizes, means, variances, 1 / (labels * share * (1 - share)))

    def state(self) -> State:
        """As lists, since there is one of these for every class."""
        arrays = {"borders": self.borders, "sizes": self.sizes, "means": self.means, "variances": self.variances}
        return {name: own.tolist() for name, own in arrays.items()} | {"calibration": self.calibration_variance}

    @classmethod
    def restore(cls, state: State) -> "ShareEstimator":
        borders, sizes, means, variances = (np.array(state[key]) for key in ("borders", "sizes", "means", "variances"))
        return cls(borders, sizes, means, variances, state["calibration"])

    def tilt(self, population: Scored) -> np.ndarray:
        """The probability of each of `TILTS`, for users that the model did not learn from."""
        prior = sum(weight * _normal(TILTS, spread**2 + self.calibration_variance) for weight, spread in _PRIOR)
        return softmax(np.log(prior * np.gradient(TILTS) + 1e-300) + self._log_likelihood(population))

    def tilt_of_segment(self, segment: Scored, overall: np.ndarray, hint: float, hint_variance: float) -> np.ndarray:
        """`overall` is the whole population's tilt. The segment's labelled users `hint` at how its own differs."""
        steps = _normal(TILTS[:, None] - TILTS - hint, hint_variance + _UNEVENNESS**2)
        prior = steps @ overall * np.gradient(TILTS)
        return softmax(np.log(prior + 1e-300) + self._log_likelihood(segment))

    def _log_likelihood(self, population: Scored) -> np.ndarray:
        """That its mean probability is what it is, with users compared at their own level of activity."""
        # Users who are lighter than any held-out one have probabilities that cannot be compared.
        levels = np.searchsorted(self.borders, population.event_counts, "right") - 1
        population = population[levels >= 0]
        sizes = np.bincount(levels[levels >= 0])
        if not len(population):
            return np.zeros(len(TILTS))
        expected = np.zeros(len(TILTS))
        variance = np.full(len(TILTS), 1e-12)
        for level in np.flatnonzero(sizes):
            mean, spread, error = self._tilted(int(level))
            weight = sizes[level] / len(population)
            expected += weight * mean
            variance += weight**2 * (error + spread / sizes[level])
        return -np.square(population.probabilities.mean() - expected) / variance / 2 - np.log(variance) / 2

    def _tilted(self, level: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each tilt: these users' mean probability, its variance among them, and the variance of that mean."""
        sizes = self.sizes[level]
        means = self.means[level]
        variances = self.variances[level]
        share = expit(logit((sizes[0] + 0.5) / (sizes.sum() + 1)) + TILTS)
        weights = np.stack([share, 1 - share], axis=1)
        between = share * (1 - share) * (means[0] - means[1]) ** 2
        error = (
            weights**2 @ (variances / np.maximum(sizes, 1)) + between * share * (1 - share) * (1 / (sizes + 0.5)).sum()
        )
        return weights @ means, weights @ variances + between, error


def members(probabilities: np.ndarray, tilt: np.ndarray) -> Interval:
    """How many of these users are in the class. The interval reaches the sum of their probabilities too."""
    if not len(probabilities):
        return Interval(0.0, 0.0, 0.0)
    bins = np.array_split(np.sort(probabilities), min(_BINS, len(probabilities)))
    sizes = np.array([len(own) for own in bins])
    tilted = expit(logit(np.clip([own.mean() for own in bins], 1e-6, 1 - 1e-6)) + TILTS[:, None])
    expected = tilted @ sizes
    variances = (tilted * (1 - tilted)) @ sizes

    rng = np.random.default_rng(0)
    drawn = rng.choice(len(TILTS), _DRAWS, p=tilt)
    low, high = np.quantile(rng.normal(expected[drawn], np.sqrt(variances[drawn])), [0.025, 0.975])
    plain = probabilities.sum()
    low = np.floor(max(min(low, plain), 0))
    high = np.ceil(min(max(high, plain), len(probabilities)))
    return Interval(float(np.median(expected[drawn])), low, high)


def _normal(values: np.ndarray, variance: float) -> np.ndarray:
    return np.exp(-np.square(values) / variance / 2) / np.sqrt(variance)
