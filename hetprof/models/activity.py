"""Calibration by the amount of evidence, so that a probability is as true for one event as for a thousand.

At each of some numbers of events, the evidence has a slope and a shift. They come from longer histories that are cut
short, as far as the labelled users who really are that light do not speak against them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.shortened import Shortened
from hetprof.models.base import HeldOut
from hetprof.storage import State
from hetprof.training.activity_curves import Curve, RealUsers, Spans, follows_activity, interpolation, levels_of
from hetprof.training.job import Job
from hetprof.training.targets import Labels, Targets


@dataclass(frozen=True, eq=False)
class ActivityCalibration:
    """The stage of calibration that goes by a user's number of events."""

    curves: list[Curve]
    """One for each target; or none, which changes nothing."""

    @classmethod
    def fit(
        cls,
        targets: Targets,
        behaviour: BehaviourGraph,
        learned: Labels,
        held_out: HeldOut,
        score: Callable[[BehaviourGraph], np.ndarray],
        job: Job,
    ) -> "ActivityCalibration":
        """`score` gives a request's scores, on the scale of those in `held_out`."""
        users = held_out.labels.users
        evidence = targets.evidence(held_out.scores)
        counts = behaviour.event_counts[users]
        if not counts.any() or not np.ptp(evidence, axis=0).any():
            return cls([])
        levels = levels_of(counts)
        shortened = job.shared.get(
            (Shortened, users.tobytes()), lambda: Shortened.of(behaviour, users, levels, job.seed)
        )
        short = targets.evidence(score(shortened.request)) if len(shortened.origins) else evidence[:0]

        curves = []
        for number, (target, columns, rows, values) in enumerate(targets.labelled(held_out.labels.values)):
            active = counts[rows] > 0
            real = RealUsers(target, evidence[rows[active], columns], counts[rows[active]], values[active], len(levels))
            own = real.curve()
            whole = evidence[shortened.origins, columns]
            spans = Spans(target, short[:, columns], whole, shortened.request.event_counts)
            cut = spans.curve(own, real.noise)
            labelled = learned[~np.isnan(learned.values[:, number])]
            learned_counts = behaviour.event_counts[labelled.users]
            is_telling = follows_activity(target, learned_counts, labelled.values[:, number], len(levels))
            least = np.zeros(len(levels)) if is_telling else spans.least_trust(own, cut)
            curves.append(own.towards(cut, real.trust(own, cut, learned_counts, least)))
        return cls(curves)

    def __call__(self, targets: Targets, scores: np.ndarray, event_counts: np.ndarray) -> np.ndarray:
        if not self.curves:
            return scores
        evidence = targets.evidence(scores)
        parts = [curve(evidence[:, own], event_counts) for curve, own in zip(self.curves, targets.columns, strict=True)]
        return np.where(event_counts[:, None] > 0, targets.prior + np.hstack(parts), scores)

    def widening(self, target_number: int, event_counts: np.ndarray) -> np.ndarray:
        if not self.curves:
            return np.ones(len(event_counts))
        widenings = self.curves[target_number].widenings
        return interpolation(event_counts, len(widenings)) @ widenings

    def state(self) -> list[State]:
        return [{"slopes": own.slopes, "shifts": own.shifts, "widenings": own.widenings} for own in self.curves]

    @classmethod
    def restore(cls, state: list[State]) -> "ActivityCalibration":
        return cls([Curve(**curve) for curve in state])
