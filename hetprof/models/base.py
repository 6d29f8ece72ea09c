"""What every model offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.storage import State
from hetprof.training.job import Job
from hetprof.training.settings import Settings
from hetprof.training.targets import Labels, Targets

Attention = dict[tuple[str, int], float]
"""One user's attention weights, by item field and token, or by unit and key. For the id field it is the log's item."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Scores of users whose labels the model had not learned from when it scored them."""

    labels: Labels
    scores: np.ndarray

    @property
    def validation(self) -> "HeldOut":
        return HeldOut(self.labels.validation, self.scores[self.labels.validates])


class Model(ABC):
    """Scores are (users, outputs), laid out as `Targets` says. Calibration and explanations work on them alone."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings

    def __init__(self, settings: Any, targets: Targets) -> None:
        self.settings = settings
        self.targets = targets
        self.history: list[State] = []

    def check(self, graph: BehaviourGraph) -> None:  # noqa: B027
        """Raise InputError if the model cannot work with this data or request."""

    @abstractmethod
    def fit(self, graph: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        """Learn from the training split, choose what is left to choose on the validation split, and score it."""

    def finish(self, graph: BehaviourGraph, labels: Labels, job: Job) -> None:  # noqa: B027
        """Get ready to predict; with the setting `refit`, by learning from the validation users too."""

    @abstractmethod
    def scores(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray: ...

    def embed(self, graph: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        """The user vector under "user", and any patterns under their names."""
        return {"user": self.scores(graph, users)}

    def attention(self, graph: BehaviourGraph, user: int) -> Attention:
        return {}

    def informed(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """Whether the model has anything to go on for each user. The others get the prior."""
        return graph.has_known_item[users]

    def informed_by_summary(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """For a model that reads users' summaries: whether there is a known item, a time, a value or a feature."""
        informed = graph.has_known_item[users] | graph.features.has_user_feature[users]
        for has_value in graph.features.has_event_feature.values():
            informed |= has_value[users]
        if graph.census.has_times:
            informed |= graph.timed_sessions.degrees[users] > 0
        return informed

    def memory(self) -> Memory:
        """What it needs of the reference users, in order to predict for others."""
        return Memory.NOTHING

    def forget(self, users: np.ndarray) -> None:  # noqa: B027
        """Drop whatever it keeps for each of these reference users."""

    def describe(self) -> str:
        """What the model chose for itself, in a sentence or two."""
        return ""

    def use_device(self, name: str) -> None:  # noqa: B027
        """Predict on this device from now on: "auto", "cpu" or a GPU."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State, graph: BehaviourGraph) -> None: ...
