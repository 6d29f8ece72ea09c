"""What every model offers, and the registry of models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch

from hetprof.errors import InputError, unknown
from hetprof.graph.anonymous import Memory
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.storage import State
from hetprof.training.loop import Job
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
        return HeldOut(self.labels.validation, self.scores[self.labels.held_out])


class Model(ABC):
    """Scores are (users, outputs), laid out as `Targets` says. Calibration and explanations work on them alone."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings

    def __init__(self, settings: Any, targets: Targets) -> None:
        self.settings, self.targets = settings, targets
        self.history: list[State] = []
        self.fitted_members: dict[str, tuple[Model, HeldOut]] = {}
        """Of an ensemble, after `fit`: a baseline that is among them need not be fitted again."""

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

    def to(self, device: torch.device) -> None:  # noqa: B027
        """Predict on this device from now on."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State, graph: BehaviourGraph) -> None: ...


MODELS: dict[str, type[Model]] = {}
M = TypeVar("M", bound=type[Model])


def register(name: str) -> Callable[[M], M]:
    """Make a model available by name to `Profiler` and `compare`."""

    def add(model: M) -> M:
        model.name = name
        MODELS[name] = model
        return model

    return add


def get_model(name: str) -> type[Model]:
    if name not in MODELS:
        advice = "For a model of your own, import the module that registers it, or name that with --module."
        raise InputError(f"{unknown('model', name, sorted(MODELS))} {advice}")
    return MODELS[name]


def store_model(model: Model) -> State:
    """With every setting, so that a later change of defaults cannot alter a stored model."""
    return {"name": model.name, "settings": model.settings.model_dump(), "state": model.state()}


def restore_model(saved: State, targets: Targets, graph: BehaviourGraph) -> Model:
    kind = get_model(saved["name"])
    model = kind(kind.settings_type(**saved["settings"]), targets)
    model.restore(saved["state"], graph)
    return model
