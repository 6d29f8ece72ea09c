"""A slope and a shift for the evidence at each level of activity, from real users and from shortened histories."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from hetprof.training.minimising import minimum
from hetprof.training.targets import Target

_STEP = 3
"""Each level has this many times the events of the one below."""
_SLOPE_SPREAD = 0.15
_TRUST_SPREAD = 0.3
"""The priors' standard deviations: for a slope from one level to the next, and for the trust in shortened histories."""
_SLOPES = (0.05, 1.5)
_CAUTION = 0.8
"""A factor on the slopes of shortened histories, which share some of the model's errors with the whole ones."""
_FAMILIAR_USERS = 10
_TELLING_ACTIVITY = 0.1
"""Nats per user by which the labels at some level differ from everyone's, where a label follows activity."""
_KEPT_GAIN = 0.5


@dataclass(frozen=True, eq=False)
class Curve:
    """One target's calibration at each level. Between levels it is linear in the logarithm of the events."""

    slopes: np.ndarray
    shifts: np.ndarray
    """(levels, outputs)"""
    widenings: np.ndarray
    """Factors on the width of a number's interval."""

    @classmethod
    def of_slopes(cls, target: Target, slopes: np.ndarray) -> "Curve":
        return cls(slopes.copy(), np.zeros((len(slopes), len(target.prior))), np.ones(len(slopes)))

    def __call__(self, evidence: np.ndarray, event_counts: np.ndarray) -> np.ndarray:
        weights = interpolation(event_counts, len(self.slopes))
        return (weights @ self.slopes)[:, None] * evidence + weights @ self.shifts

    def towards(self, other: "Curve", trust: np.ndarray) -> "Curve":
        return Curve(
            self.slopes + trust * (other.slopes - self.slopes),
            self.shifts + trust[:, None] * (other.shifts - self.shifts),
            self.widenings + trust * (other.widenings - self.widenings),
        )


@dataclass(frozen=True, eq=False)
class RealUsers:
    """The held-out users who have events and one target's label."""

    target: Target
    evidence: np.ndarray
    counts: np.ndarray
    values: np.ndarray
    levels: int

    @property
    def noise(self) -> float:
        """What divides a loss to make it a log-likelihood: for a number, the mean squared error."""
        if self.target.classes or not len(self.values):
            return 1.0
        return max(float(np.square(self.evidence[:, 0] - self.values).mean()), 1e-6)

    def curve(self) -> Curve:
        """Slopes that change slowly from level to level. A few users would decide a skewed amount's alone."""
        ones = np.ones(self.levels)
        if self.target.is_skewed:
            return Curve.of_slopes(self.target, ones)
        weights = interpolation(self.counts, self.levels)

        def objective(slopes: np.ndarray) -> tuple[float, np.ndarray]:
            loss, residuals = self._loss((weights @ slopes)[:, None] * self.evidence)
            steps = np.diff(slopes) / _SLOPE_SPREAD
            gradient = weights.T @ (residuals * self.evidence).sum(1)
            gradient += slopes - 1 - np.diff(steps, prepend=0, append=0) / _SLOPE_SPREAD
            return loss + (steps @ steps + np.square(slopes - 1).sum()) / 2, gradient

        return Curve.of_slopes(self.target, minimum(objective, ones, [_SLOPES] * self.levels))

    def trust(self, own: Curve, cut: Curve, learned_counts: np.ndarray, least: np.ndarray) -> np.ndarray:
        """For each level, from 0 for `own` to 1 for `cut`. These users speak for all who were learned from."""
        if self.target.is_skewed:
            as_light = interpolation(learned_counts[learned_counts > 0], self.levels).sum(0).cumsum()
            return np.maximum(1 - as_light / _FAMILIAR_USERS, 0)
        weights = interpolation(self.counts, self.levels)
        votes = len(learned_counts) / max(len(self.counts), 1)

        def objective(trust: np.ndarray) -> tuple[float, np.ndarray]:
            loss, residuals = self._loss(own.towards(cut, trust)(self.evidence, self.counts))
            gradient = weights.T @ (residuals * self.evidence).sum(1) * (cut.slopes - own.slopes)
            gradient += (weights.T @ residuals * (cut.shifts - own.shifts)).sum(1)
            doubt = (trust - 1) / _TRUST_SPREAD
            return votes * loss + doubt @ doubt / 2, votes * gradient + doubt / _TRUST_SPREAD

        return minimum(objective, np.ones(self.levels), [(low, 1) for low in least])

    def _loss(self, evidence: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient."""
        losses, residuals = self.target.losses_and_residuals(self.target.prior + evidence, self.values)
        return losses.sum() / self.noise, residuals / self.noise


def levels_of(event_counts: np.ndarray) -> np.ndarray:
    """From one event up to what the most active users have."""
    most = max(np.quantile(event_counts, 0.95), _STEP)
    return _STEP ** np.arange(int(np.ceil(np.log(most) / np.log(_STEP))) + 1)


def interpolation(event_counts: np.ndarray, levels: int) -> np.ndarray:
    """(users, levels): each user's weights on the two nearest levels."""
    positions = np.minimum(np.log(np.maximum(event_counts, 1)) / np.log(_STEP), levels - 1)
    return np.maximum(1 - np.abs(positions[:, None] - np.arange(levels)), 0)


def follows_activity(target: Target, counts: np.ndarray, values: np.ndarray, levels: int) -> bool:
    """Whether the number of events itself tells much, as it does of churn. A cut history then stands for nobody."""
    weights = interpolation(counts[counts > 0], levels)
    sizes = np.maximum(weights.sum(0), 1)
    residuals = target.residuals(np.tile(target.prior, (len(weights), 1)), values[counts > 0])
    variances = np.exp(target.prior) if target.classes else 1.0
    divergences = (np.square(weights.T @ residuals / sizes[:, None]) / variances).sum(1) / 2
    by_chance = (len(target.prior) + 4) / sizes
    return bool((divergences > _TELLING_ACTIVITY + by_chance).any())


@dataclass(frozen=True, eq=False)
class Spans:
    """Shortened histories, for one target.

    Their goal is the whole history's held-out prediction, and not the label. The model has learned these users'
    labels, so it could recall one from a rare item.
    """

    target: Target
    evidence: np.ndarray
    whole_evidence: np.ndarray
    counts: np.ndarray

    def curve(self, own: Curve, noise: float) -> Curve:
        """`own`, but at the levels that histories were cut to. `noise` is the whole histories' squared error."""
        curve = Curve.of_slopes(self.target, own.slopes)
        for level, spans in self._by_level(len(own.slopes)):
            curve.slopes[level], curve.shifts[level] = spans._line()
            if not self.target.classes:
                lost, _ = spans._loss(curve(spans.evidence, spans.counts))
                curve.widenings[level] = np.sqrt(1 + 2 * lost / len(spans.counts) / noise)
        return curve

    def least_trust(self, own: Curve, cut: Curve) -> np.ndarray:
        """For each level, what it takes to keep these histories well ahead of the class shares."""
        least = np.zeros(len(own.slopes))
        trials = np.linspace(0, 1, 11)
        for level, spans in self._by_level(len(least)):
            curves = [own.towards(cut, np.full(len(least), trust)) for trust in trials]
            losses = np.array([spans._loss(curve(spans.evidence, spans.counts))[0] for curve in curves])
            gains = spans._loss(np.zeros_like(spans.evidence))[0] - losses
            least[level] = trials[gains >= min(_KEPT_GAIN * gains[-1], gains[-1])][0]
        return least

    def _by_level(self, levels: int) -> Iterator[tuple[int, "Spans"]]:
        for level in range(levels):
            if (rows := self.counts == _STEP**level).any():
                yield level, Spans(self.target, self.evidence[rows], self.whole_evidence[rows], self.counts[rows])

    def _line(self) -> tuple[float, np.ndarray]:
        """The slope and the shift that bring the evidence nearest to the whole histories'."""
        centre = self.evidence.mean(0)
        centred = self.evidence - centre

        def objective(line: np.ndarray) -> tuple[float, np.ndarray]:
            loss, residuals = self._loss(line[0] * centred + line[1:])
            return loss, np.append((residuals * centred).sum(), residuals.sum(0))

        free = [(-np.inf, np.inf)] * len(centre)
        line = minimum(objective, np.zeros(1 + len(centre)), [_SLOPES, *free])
        slope = _CAUTION * line[0]
        line = minimum(objective, line, [(slope, slope), *free])
        return slope, line[1:] - slope * centre

    def _loss(self, evidence: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient."""
        if not self.target.classes:
            return np.square(evidence - self.whole_evidence).sum() / 2, evidence - self.whole_evidence
        goals = softmax(self.target.prior + self.whole_evidence, axis=1)
        logarithms = log_softmax(self.target.prior + evidence, axis=1)
        return -(goals * logarithms).sum(), np.exp(logarithms) - goals
