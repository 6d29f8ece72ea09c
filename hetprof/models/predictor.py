"""A trained model with its calibration: from users to probabilities, decisions and intervals."""

from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.activity import ActivityCalibration
from hetprof.models.base import HeldOut, Model
from hetprof.models.registry import restore_model, store_model
from hetprof.models.unfamiliar import UnfamiliarGaps
from hetprof.storage import State
from hetprof.training import distributed
from hetprof.training.assessment import Outcome
from hetprof.training.calibration import MatrixScaling, PiecewiseScaling, balancing_power, decide
from hetprof.training.intervals import IntervalEnd, fit_interval, out_to_bounds
from hetprof.training.job import Job
from hetprof.training.targets import Labels, Target, Targets


@dataclass(frozen=True, eq=False)
class Predictor:
    """A model, and the stages that its scores pass in turn: matrix, piecewise, activity and gaps."""

    model: Model
    matrix_scaling: MatrixScaling
    piecewise_scaling: PiecewiseScaling
    powers: dict[str, float]
    """Per class target, how far the decision leans towards rare classes."""
    intervals: dict[str, list[IntervalEnd]]
    """Per regression target, the interval around a standardised prediction."""
    activity: ActivityCalibration
    gaps: UnfamiliarGaps

    @classmethod
    def calibrate(
        cls, model: Model, behaviour: BehaviourGraph, labels: Labels, held_out: HeldOut, balanced: bool, job: Job
    ) -> "Predictor":
        """For a finished model, which learned from `labels`."""
        targets = model.targets
        values = held_out.labels.values
        matrix_scaling = MatrixScaling.fit(targets, held_out.scores, values)
        piecewise_scaling = PiecewiseScaling.fit(targets, matrix_scaling(held_out.scores), values)
        scores = piecewise_scaling(targets, matrix_scaling(held_out.scores))

        def rescaled_scores(request: BehaviourGraph) -> np.ndarray:
            return piecewise_scaling(targets, matrix_scaling(model.scores(request, np.arange(request.num_users))))

        activity = ActivityCalibration.fit(
            targets, behaviour, labels, HeldOut(held_out.labels, scores), rescaled_scores, job
        )
        scores = activity(targets, scores, behaviour.event_counts[held_out.labels.users])
        powers = {}
        intervals = {}
        for target, columns, rows, known in targets.labelled(values):
            if target.classes:
                powers[target.name] = balancing_power(target, scores[rows, columns], known) if balanced else 0.0
            else:
                intervals[target.name] = fit_interval(_within_bounds(target, scores[rows, columns.start]), known)
        return cls(
            model,
            matrix_scaling,
            piecewise_scaling,
            powers,
            intervals,
            activity,
            UnfamiliarGaps.among(behaviour, labels.users),
        )

    @classmethod
    def without_targets(cls, model: Model) -> "Predictor":
        """For a model that only embeds."""
        return cls(
            model,
            MatrixScaling(np.zeros((0, 0)), np.zeros(0)),
            PiecewiseScaling(np.zeros((2, 0))),
            {},
            {},
            ActivityCalibration([]),
            UnfamiliarGaps([], np.zeros(0, int)),
        )

    @property
    def targets(self) -> Targets:
        return self.model.targets

    def predict(self, behaviour: BehaviourGraph, users: np.ndarray) -> list[Outcome]:
        scores = distributed.sharded(partial(self.scores, behaviour), users)
        return self.outcomes(scores, behaviour.event_counts[users])

    def scores(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self.calibrated(self.model.scores(behaviour, users), behaviour, users)

    def calibrated(self, scores: np.ndarray, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """Exactly the prior where nothing is known."""
        scores = self._rescaled(scores, behaviour, users)
        scores = self.gaps.corrected(scores, behaviour, users, self.targets, self._plain_scores)
        return np.where(self.model.informed(behaviour, users)[:, None], scores, self.targets.prior)

    def _rescaled(self, scores: np.ndarray, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self.activity(
            self.targets,
            self.piecewise_scaling(self.targets, self.matrix_scaling(scores)),
            behaviour.event_counts[users],
        )

    def _plain_scores(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self._rescaled(self.model.scores(behaviour, users), behaviour, users)

    def outcomes(self, scores: np.ndarray, event_counts: np.ndarray) -> list[Outcome]:
        outcomes = []
        for number, (target, columns) in enumerate(zip(self.targets, self.targets.columns, strict=True)):
            own = scores[:, columns]
            if target.classes:
                outcomes.append(Outcome(target, decide(target, own, self.powers[target.name]), softmax(own, axis=1)))
            else:
                predicted = _within_bounds(target, own[:, 0])
                margins = np.column_stack([end(predicted) - predicted for end in self.intervals[target.name]])
                ends = predicted[:, None] + margins * self.activity.widening(number, event_counts)[:, None]
                predicted = _in_units(target, predicted)
                ends = _in_units(target, ends)
                outcomes.append(Outcome(target, predicted, out_to_bounds(predicted, ends, target.bounds)))
        return outcomes

    def state(self, reference: BehaviourGraph) -> State:
        self.gaps.measure(reference, self.targets, self._plain_scores)
        return {
            "model": store_model(self.model),
            "targets": [asdict(target) for target in self.targets],
            "matrix_scaling": {"matrix": self.matrix_scaling.matrix, "offset": self.matrix_scaling.offset},
            "piecewise_scaling": {"sharpnesses": self.piecewise_scaling.sharpnesses},
            "activity": self.activity.state(),
            "gaps": self.gaps.state(),
            "powers": self.powers,
            "intervals": {name: list(map(asdict, ends)) for name, ends in self.intervals.items()},
        }

    @classmethod
    def restore(cls, state: State, behaviour: BehaviourGraph) -> "Predictor":
        model = restore_model(state["model"], Targets(Target(**target) for target in state["targets"]), behaviour)
        gaps = UnfamiliarGaps.restore(state["gaps"])
        intervals = {name: [IntervalEnd(**end) for end in ends] for name, ends in state["intervals"].items()}
        activity = ActivityCalibration.restore(state["activity"])
        matrix_scaling = MatrixScaling(**state["matrix_scaling"])
        return cls(
            model,
            matrix_scaling,
            PiecewiseScaling(**state["piecewise_scaling"]),
            state["powers"],
            intervals,
            activity,
            gaps,
        )


def _within_bounds(target: Target, standardised: np.ndarray) -> np.ndarray:
    if target.bounds is None:
        return standardised
    return standardised.clip(*((np.array(target.bounds) - target.mean) / target.scale))


def _in_units(target: Target, standardised: np.ndarray) -> np.ndarray:
    numbers = standardised * target.scale + target.mean
    return numbers if target.bounds is None else numbers.clip(*target.bounds)
