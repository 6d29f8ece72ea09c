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
    """Scores of users whose labels the model had not learned from when it scored them.

    Parameters
    ----------
    labels : Labels
    scores : array of shape (users, outputs)
    """

    labels: Labels
    scores: np.ndarray

    @property
    def validation(self) -> "HeldOut":
        return HeldOut(self.labels.validation, self.scores[self.labels.validates])


class Model(ABC):
    """The base of every model. It gives scores; calibration, metrics, explanations and the report come with them.

    A subclass writes `fit`, `scores`, `state` and `restore`. Scores have the shape (users, outputs), with a logit for
    each class and one standardised value for a number. `targets.prior` is the row of a user who is not known at all.

    Parameters
    ----------
    settings : Settings
        An instance of the class's `settings_type`.
    targets : Targets

    Examples
    --------
    >>> from hetprof.models import HeldOut, Model, register
    >>> @register("guess")
    ... class Guess(Model):
    ...     def fit(self, behaviour, labels, job):
    ...         return HeldOut(labels.validation, self.scores(behaviour, labels.validation.users))
    ...
    ...     def scores(self, behaviour, users):
    ...         return np.tile(self.targets.prior, (len(users), 1))
    ...
    ...     def state(self):
    ...         return {}
    ...
    ...     def restore(self, state, behaviour):
    ...         pass
    >>> float(hetprof.Profiler("guess", "group", test_size=0.25).fit(data).metrics_.auc[0])
    0.5
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings

    def __init__(self, settings: Any, targets: Targets) -> None:
        self.settings = settings
        self.targets = targets
        self.history: list[State] = []

    def check(self, behaviour: BehaviourGraph) -> None:  # noqa: B027
        """Raise InputError if the model cannot work with this data or request."""

    @abstractmethod
    def fit(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        """Learn from the training split, choose what is left to choose on the validation split, and score it.

        Parameters
        ----------
        behaviour : BehaviourGraph
            The reference: every user's events, and no labels.
        labels : Labels
            With `training` and `validation` parts, each of which has `users` and (users, targets) `values`.
        job : Job
            The seed and the device.

        Returns
        -------
        HeldOut
            Scores of users whose labels it had not learned from, which calibration is fitted to.
        """

    def finish(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> None:  # noqa: B027
        """Get ready to predict; with the setting `refit`, by learning from the validation users too."""

    @abstractmethod
    def scores(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """The users' scores. A user's must not depend on who else is asked about.

        Parameters
        ----------
        behaviour : BehaviourGraph
            The reference, or a request that is adapted to it.
        users : array of shape (users,)
            Their numbers in it.

        Returns
        -------
        array of shape (users, outputs)
        """

    def embed(self, behaviour: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        """The user vector under "user", and any patterns under their names."""
        return {"user": self.scores(behaviour, users)}

    def attention(self, behaviour: BehaviourGraph, user: int) -> Attention:
        return {}

    def informed(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """Whether the model has anything to go on for each user. The others get the prior."""
        return behaviour.has_known_item[users]

    def informed_by_summary(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """For a model that reads users' summaries: whether there is a known item, a time, a value or a feature."""
        informed = behaviour.has_known_item[users] | behaviour.features.has_user_feature[users]
        for has_value in behaviour.features.has_event_feature.values():
            informed |= has_value[users]
        if behaviour.census.has_times:
            informed |= behaviour.timed_sessions.degrees[users] > 0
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
    def state(self) -> State:
        """What is stored of the model.

        Returns
        -------
        dict
            Nested dicts and lists of JSON values and NumPy arrays, with no user's id or label.
        """

    @abstractmethod
    def restore(self, state: State, behaviour: BehaviourGraph) -> None:
        """Take up what `state` gave, in a model that was built with the same settings and targets.

        Parameters
        ----------
        state : dict
        behaviour : BehaviourGraph
            The reference, perhaps without its users.
        """
