"""A trained model with its calibration: from users to probabilities, decisions and intervals."""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import softmax

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.base import HeldOut, Model, restore_model, store_model
from hetprof.models.unfamiliar import UnfamiliarGaps
from hetprof.storage import State
from hetprof.training.calibration import Bend, Rescaling, balancing_power, decide
from hetprof.training.intervals import IntervalEnd, fit_interval, out_to_bounds
from hetprof.training.metrics import Outcome
from hetprof.training.targets import Target, Targets


@dataclass(frozen=True, eq=False)
class Predictor:
    model: Model
    rescaling: Rescaling
    bend: Bend
    powers: dict[str, float]
    """Per class target, how far the decision leans towards rare classes."""
    intervals: dict[str, list[IntervalEnd]]
    """Per regression target, the interval around a standardised prediction."""
    gaps: UnfamiliarGaps

    @classmethod
    def calibrate(cls, model: Model, held_out: HeldOut, balanced: bool, gaps: UnfamiliarGaps) -> "Predictor":
        rescaling = Rescaling.fit(model.targets, held_out.scores, held_out.labels.values)
        bend = Bend.fit(model.targets, rescaling(held_out.scores), held_out.labels.values)
        scores = bend(model.targets, rescaling(held_out.scores))
        powers = {}
        intervals = {}
        for target, columns, rows, values in model.targets.labelled(held_out.labels.values):
            if target.classes:
                powers[target.name] = balancing_power(target, scores[rows, columns], values) if balanced else 0.0
            else:
                intervals[target.name] = fit_interval(_within_bounds(target, scores[rows, columns.start]), values)
        return cls(model, rescaling, bend, powers, intervals, gaps)

    @classmethod
    def without_targets(cls, model: Model) -> "Predictor":
        """For a model that only embeds."""
        return cls(
            model,
            Rescaling(np.zeros((0, 0)), np.zeros(0)),
            Bend(np.zeros((2, 0))),
            {},
            {},
            UnfamiliarGaps([], np.zeros(0, int)),
        )

    @property
    def targets(self) -> Targets:
        return self.model.targets

    def scores(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self.calibrated(self.model.scores(graph, users), graph, users)

    def calibrated(self, scores: np.ndarray, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """Exactly the prior where nothing is known."""
        scores = self.gaps.corrected(self._rescaled(scores), graph, users, self.targets, self._plain_scores)
        return np.where(self.model.informed(graph, users)[:, None], scores, self.targets.prior)

    def _rescaled(self, scores: np.ndarray) -> np.ndarray:
        return self.bend(self.targets, self.rescaling(scores))

    def _plain_scores(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self._rescaled(self.model.scores(graph, users))

    def outcomes(self, scores: np.ndarray) -> list[Outcome]:
        outcomes = []
        for target, columns in zip(self.targets, self.targets.columns, strict=True):
            own = scores[:, columns]
            if target.classes:
                outcomes.append(Outcome(target, decide(target, own, self.powers[target.name]), softmax(own, axis=1)))
            else:
                predicted = _within_bounds(target, own[:, 0])
                ends = np.column_stack([end(predicted) for end in self.intervals[target.name]])
                predicted, ends = _in_units(target, predicted), _in_units(target, ends)
                outcomes.append(Outcome(target, predicted, out_to_bounds(predicted, ends, target.bounds)))
        return outcomes

    def state(self) -> State:
        return {
            "model": store_model(self.model),
            "targets": [asdict(target) for target in self.targets],
            "rescaling": {"matrix": self.rescaling.matrix, "offset": self.rescaling.offset},
            "bend": {"sharpnesses": self.bend.sharpnesses},
            "gaps": self.gaps.state(),
            "powers": self.powers,
            "intervals": {name: list(map(asdict, ends)) for name, ends in self.intervals.items()},
        }

    @classmethod
    def restore(cls, state: State, graph: BehaviourGraph) -> "Predictor":
        model = restore_model(state["model"], Targets(Target(**target) for target in state["targets"]), graph)
        gaps = UnfamiliarGaps(**state["gaps"])
        intervals = {name: [IntervalEnd(**end) for end in ends] for name, ends in state["intervals"].items()}
        return cls(model, Rescaling(**state["rescaling"]), Bend(**state["bend"]), state["powers"], intervals, gaps)


def _within_bounds(target: Target, standardised: np.ndarray) -> np.ndarray:
    if target.bounds is None:
        return standardised
    return standardised.clip(*((np.array(target.bounds) - target.mean) / target.scale))


def _in_units(target: Target, standardised: np.ndarray) -> np.ndarray:
    numbers = standardised * target.scale + target.mean
    return numbers if target.bounds is None else numbers.clip(*target.bounds)
