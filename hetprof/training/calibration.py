"""From a model's scores to probabilities that hold on held-out users."""

from dataclasses import dataclass

import numpy as np

from hetprof.training.minimising import minimum
from hetprof.training.targets import Target, Targets

MIXING_SPREAD = 0.1
"""The prior's standard deviation for how much one class's score says about another class."""
_SHARPNESS_SPREAD = 0.5
_SHIFT_SPREAD = 1.0
_MIN_SHARPNESS = 0.02
_BEND_SPREAD = 0.3


@dataclass(frozen=True, eq=False)
class MatrixScaling:
    """scores' = prior + (scores − prior) M + shift, with M drawn towards a multiple of the identity.

    The rest of M lets related classes, such as neighbouring age bands, and related targets share evidence.
    """

    matrix: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(
        cls, targets: Targets, scores: np.ndarray, values: np.ndarray, spread: float = MIXING_SPREAD
    ) -> "MatrixScaling":
        evidence = targets.evidence(scores)
        parts = [_fit_target(t, evidence[rows], columns, y, spread) for t, columns, rows, y in targets.labelled(values)]
        matrix = targets.centring @ np.hstack([part[0] for part in parts])
        shift = np.hstack([part[1] for part in parts])
        return cls(matrix, targets.prior + shift - targets.prior @ matrix)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return scores @ self.matrix + self.offset


def _fit_target(
    target: Target, evidence: np.ndarray, columns: slice, values: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    own = np.eye(evidence.shape[1])[:, columns]
    if target.is_skewed:  # a few users would decide alone
        return own, np.zeros(1)
    spreads = np.where(own.any(1, keepdims=True), spread, spread / 2) / np.sqrt(own.shape[1] / 6 + 0.5)

    def unpack(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each entry of z has a standard normal prior."""
        mixing = z[1 : 1 + own.size].reshape(own.shape) * spreads
        return (1 + z[0] * _SHARPNESS_SPREAD) * own + mixing, z[1 + own.size :] * _SHIFT_SPREAD

    def objective(z: np.ndarray) -> tuple[float, np.ndarray]:
        matrix, shift = unpack(z)
        scores = target.prior + evidence @ matrix + shift
        losses, residuals = target.losses_and_residuals(scores, values)
        slope = evidence.T @ residuals
        parts = [(slope * own).sum() * _SHARPNESS_SPREAD], (slope * spreads).ravel(), residuals.sum(0) * _SHIFT_SPREAD
        return losses.sum() + z @ z / 2, np.concatenate(parts) + z

    start = np.zeros(1 + own.size + own.shape[1])
    bounds = [((_MIN_SHARPNESS - 1) / _SHARPNESS_SPREAD, np.inf)] + [(-np.inf, np.inf)] * (len(start) - 1)
    return unpack(minimum(objective, start, bounds, iterations=100))


@dataclass(frozen=True, eq=False)
class PiecewiseScaling:
    """Separate sharpnesses for weak and for strong evidence. One alone cannot fit a mix of sure and unsure users."""

    sharpnesses: np.ndarray
    """(2, outputs)"""

    @classmethod
    def fit(cls, targets: Targets, scores: np.ndarray, values: np.ndarray) -> "PiecewiseScaling":
        parts = cls._parts(targets, scores)
        fits = [
            np.ones(2) if target.is_skewed else weigh(target, parts[:, rows, own], labels, np.ones(2), _BEND_SPREAD)
            for target, own, rows, labels in targets.labelled(values)
        ]
        return cls(targets.per_output(np.maximum(np.stack(fits, axis=1), _MIN_SHARPNESS)))

    def __call__(self, targets: Targets, scores: np.ndarray) -> np.ndarray:
        return targets.prior + (self._parts(targets, scores) * self.sharpnesses[:, None]).sum(0)

    @staticmethod
    def _parts(targets: Targets, scores: np.ndarray) -> np.ndarray:
        evidence = targets.evidence(scores)
        return np.stack([np.tanh(evidence), evidence - np.tanh(evidence)])


def weigh(target: Target, evidence: np.ndarray, values: np.ndarray, start: np.ndarray, spread: float) -> np.ndarray:
    """Weights of 0 or more for parts of evidence, shape (parts, users, outputs), under a normal prior."""

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, residuals = target.losses_and_residuals(target.prior + np.tensordot(weights, evidence, 1), values)
        z = (weights - start) / spread
        return losses.sum() + z @ z / 2, np.tensordot(evidence, residuals, 2) + z / spread

    return minimum(objective, start, [(0, np.inf)] * len(start))


def balancing_power(target: Target, scores: np.ndarray, values: np.ndarray) -> float:
    """The τ for which choosing the largest probability / prior^τ gives the best macro-F1."""
    from sklearn.metrics import f1_score

    def macro_f1(power: float) -> float:
        return f1_score(values, decide(target, scores, power), average="macro", zero_division=0)

    return max(np.linspace(0, 1, 21).tolist(), key=macro_f1) if len(values) else 0.5


def decide(target: Target, scores: np.ndarray, power: float) -> np.ndarray:
    """Each user's class: that of the largest probability / prior^power."""
    return (scores - power * np.array(target.prior)).argmax(1)
