"""Scores for a user who lacks something, such as times, that nearly all the labelled users had.

A model has never seen such a user, and may read the gap as a strong sign of one class. So the part is taken from some
labelled users too, and whatever that does to their scores on the whole is undone for this user.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.omissions import EVENTS, USER_FEATURES, omissions, without
from hetprof.storage import State
from hetprof.training.targets import Targets

_FAMILIAR_SHARE = 0.1
_FAMILIAR_USERS = 30
"""A gap is familiar if this share of the labelled users have it, and at least this many."""
_PROBE_USERS = 300
_PROBE_EVENTS = 30_000
_CENTRING_STEPS = 20

Scorer = Callable[[BehaviourGraph, np.ndarray], np.ndarray]


class Line(NamedTuple):
    """evidence' = (evidence - centre) × slopes + level. Each has an entry for each output."""

    centre: np.ndarray
    slopes: np.ndarray
    level: np.ndarray


@dataclass(frozen=True, eq=False)
class UnfamiliarGaps:
    """The stage of calibration that goes by what a user lacks."""

    parts: list[str]
    probe: np.ndarray
    """Labelled users of the reference. A stored run has every line in their place."""
    lines: dict[tuple[str, ...], Line] = field(default_factory=dict)
    """For nothing lacking, for each part alone, and for all the columns of the events together."""

    @classmethod
    def among(cls, behaviour: BehaviourGraph, labelled: np.ndarray) -> "UnfamiliarGaps":
        familiar = max(_FAMILIAR_SHARE * len(labelled), min(_FAMILIAR_USERS, len(labelled) / 2))
        parts = [part for part, lacking in omissions(behaviour).items() if lacking[labelled].sum() < familiar]
        return cls(parts, behaviour.sample_users(labelled, _PROBE_USERS, _PROBE_EVENTS))

    def corrected(
        self, scores: np.ndarray, behaviour: BehaviourGraph, users: np.ndarray, targets: Targets, score: Scorer
    ) -> np.ndarray:
        """`score` is what gave `scores`."""
        if not self.parts:
            return scores
        lacking = np.stack([omissions(behaviour)[part][users] for part in self.parts], axis=1)
        if not lacking.any():
            return scores
        self.measure(behaviour.reference, targets, score)
        scores = scores.copy()
        for pattern in np.unique(lacking[lacking.any(1)], axis=0):
            centre, slopes, level = self._line(tuple(np.array(self.parts)[pattern].tolist()))
            rows = (lacking == pattern).all(1)
            scores[rows] = targets.prior + (targets.evidence(scores[rows]) - centre) * slopes + level
        return scores

    def measure(self, reference: BehaviourGraph, targets: Targets, score: Scorer) -> None:
        """Fill `lines`, once."""
        if self.lines or not self.parts:
            return
        columns = tuple(part for part in self.parts if part not in (EVENTS, USER_FEATURES))
        patterns = dict.fromkeys([(), *((part,) for part in self.parts), columns])
        requests = (_probe_without(reference, self.probe, pattern) for pattern in patterns)
        evidence = [targets.evidence(score(request, np.arange(len(self.probe)))) for request in requests]
        self.lines.update(
            {own: _fit_line(targets, evidence[0], left) for own, left in zip(patterns, evidence, strict=True)}
        )

    def _line(self, parts: tuple[str, ...]) -> Line:
        """Where these parts were not measured together, their effects add up."""
        if parts in self.lines:
            return self.lines[parts]
        whole = self.lines[()]
        each = [self.lines[part,] for part in parts]
        centre = whole.centre + sum(line.centre - whole.centre for line in each)
        slopes = np.prod([line.slopes for line in each], axis=0)
        return Line(centre, slopes, min(each, key=lambda line: line.slopes.sum()).level)

    def state(self) -> State:
        lines = [{"lacking": list(parts), "line": np.stack(line)} for parts, line in self.lines.items()]
        return {"parts": self.parts, "lines": lines}

    @classmethod
    def restore(cls, state: State) -> "UnfamiliarGaps":
        lines = {tuple(own["lacking"]): Line(*own["line"]) for own in state["lines"]}
        return cls(state["parts"], np.zeros(0, int), lines)


def _probe_without(reference: BehaviourGraph, probe: np.ndarray, parts: tuple[str, ...]) -> BehaviourGraph:
    """A model and its baselines share these requests, and what is computed on them."""
    key = ("probe", probe.tobytes(), parts)
    if key not in reference.derived:
        whole = _probe_without(reference, probe, ()) if parts else reference.of_users(probe)
        reference.derived[key] = without(whole, parts)
    return reference.derived[key]


def _fit_line(targets: Targets, whole: np.ndarray, left: np.ndarray) -> Line:
    """It brings what is left of the probe's evidence back to its mean outcome.

    The slope is that of the regression of the whole on what is left, and at most 1.
    """
    centred = left - left.mean(0)
    ratios = [(whole * centred)[:, own].sum() / (np.square(centred[:, own]).sum() + 1e-9) for own in targets.columns]
    slopes = targets.per_output(np.clip(ratios, 0, 1))
    level = np.zeros(len(slopes))
    wanted = _mean_outcome(targets, whole)
    for _ in range(_CENTRING_STEPS):
        level += wanted - _mean_outcome(targets, centred * slopes + level)
    return Line(left.mean(0), slopes, level)


def _mean_outcome(targets: Targets, evidence: np.ndarray) -> np.ndarray:
    """The logarithm of each class's mean probability, or the mean number."""
    scores = targets.prior + evidence
    means = [
        np.log(softmax(scores[:, own], axis=1).mean(0) + 1e-12) if target.classes else scores[:, own].mean(0)
        for target, own in zip(targets, targets.columns, strict=True)
    ]
    return np.concatenate(means)
