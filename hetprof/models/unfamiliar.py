"""Scores for a user who lacks something, such as times, that nearly all the labelled users had.

A model has never seen such a user, and may read the gap as a strong sign of one class. So the part is taken from some
labelled users too, and whatever that does to their scores on the whole is undone for this user.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.omissions import omissions, without
from hetprof.storage import State
from hetprof.training.targets import Targets

_FAMILIAR_SHARE, _FAMILIAR_USERS = 0.1, 30
"""A gap is familiar if this share of the labelled users have it, and at least this many."""
_PROBE_USERS = 300
_CENTRING_STEPS = 20

Scorer = Callable[[BehaviourGraph, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class UnfamiliarGaps:
    parts: list[str]
    probe: np.ndarray
    """Labelled users, in ascending order."""
    _lines: dict[tuple[str, ...], tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def among(cls, graph: BehaviourGraph, labelled: np.ndarray) -> "UnfamiliarGaps":
        familiar = max(_FAMILIAR_SHARE * len(labelled), min(_FAMILIAR_USERS, len(labelled) / 2))
        parts = [part for part, lacking in omissions(graph).items() if lacking[labelled].sum() < familiar]
        return cls(parts, np.sort(labelled)[:: len(labelled) // _PROBE_USERS + 1])

    def corrected(
        self, scores: np.ndarray, graph: BehaviourGraph, users: np.ndarray, targets: Targets, score: Scorer
    ) -> np.ndarray:
        """`score` is what gave `scores`."""
        if not self.parts:
            return scores
        lacking = np.stack([omissions(graph)[part][users] for part in self.parts], axis=1)
        scores = scores.copy()
        for pattern in np.unique(lacking[lacking.any(1)], axis=0):
            parts = tuple(part for part, is_lacking in zip(self.parts, pattern, strict=True) if is_lacking)
            if parts not in self._lines:
                self._lines[parts] = self._line(graph.reference, parts, targets, score)
            slopes, intercepts = self._lines[parts]
            rows = (lacking == pattern).all(1)
            scores[rows] = targets.prior + targets.evidence(scores[rows]) * slopes + intercepts
        return scores

    def _line(
        self, reference: BehaviourGraph, parts: tuple[str, ...], targets: Targets, score: Scorer
    ) -> tuple[np.ndarray, np.ndarray]:
        """Slopes and intercepts that bring what is left of the probe's evidence back to its mean outcome.

        The slope is that of the regression of the whole on what is left, and at most 1.
        """
        whole = targets.evidence(score(reference, self.probe))
        left = targets.evidence(score(without(reference.of_users(self.probe), parts), np.arange(len(self.probe))))
        centred = left - left.mean(0)
        ratios = [
            (whole * centred)[:, own].sum() / (np.square(centred[:, own]).sum() + 1e-9) for own in targets.columns
        ]
        slopes = targets.per_output(np.clip(ratios, 0, 1))
        intercepts = -slopes * left.mean(0)
        wanted = _mean_outcome(targets, whole)
        for _ in range(_CENTRING_STEPS):
            intercepts += wanted - _mean_outcome(targets, left * slopes + intercepts)
        return slopes, intercepts

    def state(self) -> State:
        return {"parts": self.parts, "probe": self.probe}


def _mean_outcome(targets: Targets, evidence: np.ndarray) -> np.ndarray:
    """The logarithm of each class's mean probability, or the mean number."""
    scores = targets.prior + evidence
    means = [
        np.log(softmax(scores[:, own], axis=1).mean(0) + 1e-12) if target.classes else scores[:, own].mean(0)
        for target, own in zip(targets, targets.columns, strict=True)
    ]
    return np.concatenate(means)
