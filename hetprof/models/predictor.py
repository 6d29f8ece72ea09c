"""A trained model with its calibration: from users to probabilities, decisions and intervals."""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import softmax

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.base import HeldOut, Model, restore_model, store_model
from hetprof.storage import State
from hetprof.training.calibration import Bend, Rescaling, balancing_power, decide, interval_margins
from hetprof.training.metrics import Outcome
from hetprof.training.targets import Target, Targets


@dataclass(frozen=True, eq=False)
class Predictor:
    model: Model
    rescaling: Rescaling
    bend: Bend
    powers: dict[str, float]
    """Per class target, how far the decision leans towards rare classes."""
    margins: dict[str, list[float]]
    """Per regression target, the interval around a standardised prediction."""

    @classmethod
    def calibrate(cls, model: Model, held_out: HeldOut, balanced: bool) -> "Predictor":
        rescaling = Rescaling.fit(model.targets, held_out.scores, held_out.labels.values)
        bend = Bend.fit(model.targets, rescaling(held_out.scores), held_out.labels.values)
        scores, powers, margins = bend(model.targets, rescaling(held_out.scores)), {}, {}
        for target, columns, rows, values in model.targets.labelled(held_out.labels.values):
            if target.classes:
                powers[target.name] = balancing_power(target, scores[rows, columns], values) if balanced else 0.0
            else:
                margins[target.name] = interval_margins(values - scores[rows, columns.start])
        return cls(model, rescaling, bend, powers, margins)

    @property
    def targets(self) -> Targets:
        return self.model.targets

    def scores(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return self.calibrated(self.model.scores(graph, users), graph, users)

    def calibrated(self, scores: np.ndarray, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """Exactly the prior where nothing is known."""
        scores = self.bend(self.targets, self.rescaling(scores))
        return np.where(self.model.informed(graph, users)[:, None], scores, self.targets.prior)

    def outcomes(self, scores: np.ndarray) -> list[Outcome]:
        outcomes = []
        for target, columns in zip(self.targets, self.targets.columns, strict=True):
            own = scores[:, columns]
            if target.classes:
                outcomes.append(Outcome(target, decide(target, own, self.powers[target.name]), softmax(own, axis=1)))
            else:
                value, ends = (x * target.scale + target.mean for x in (own[:, 0], own + self.margins[target.name]))
                outcomes.append(Outcome(target, value, ends))
        return outcomes

    def state(self) -> State:
        return {
            "model": store_model(self.model),
            "targets": [asdict(target) for target in self.targets],
            "rescaling": {"matrix": self.rescaling.matrix, "offset": self.rescaling.offset},
            "bend": {"sharpnesses": self.bend.sharpnesses},
            "powers": self.powers,
            "margins": self.margins,
        }

    @classmethod
    def restore(cls, state: State, graph: BehaviourGraph) -> "Predictor":
        model = restore_model(state["model"], Targets(Target(**target) for target in state["targets"]), graph)
        return cls(model, Rescaling(**state["rescaling"]), Bend(**state["bend"]), state["powers"], state["margins"])
