"""Predictions for labelled users, by models that had not learned from those labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hetprof.storage import State
from hetprof.training.targets import Target, Targets
from hetprof.training.uncertainty import Sampling

TEST = "test"
VALIDATION = "validation"
CROSS_VALIDATED = "cross-validated"
_DEPENDENT_INFLATION = 2.0
"""Where each user's label has shaped the others' predictions, a chance likeness of two users counts twice."""
_HEADROOM = 1.25
"""The model itself learns from a quarter more labels than those of the folds did, so it is more often the better."""


class Outcome(NamedTuple):
    """One target's predictions for some users."""

    target: Target
    predicted: np.ndarray
    """Class numbers, or values in the labels' units."""
    spread: np.ndarray
    """(users, classes) probabilities, or (users, 2) ends of the 90% interval."""

    def select(self, rows: np.ndarray) -> "Outcome":
        return Outcome(self.target, self.predicted[rows], self.spread[rows])

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each user's predicted class."""
        return self.spread[np.arange(len(self.spread)), self.predicted]

    @staticmethod
    def join(parts: Sequence["Outcome"]) -> "Outcome":
        predicted = np.concatenate([part.predicted for part in parts])
        return Outcome(parts[0].target, predicted, np.concatenate([part.spread for part in parts]))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One target's labels and predictions, for the users who have that label."""

    target: Target
    users: np.ndarray
    truth: np.ndarray
    """Class numbers, or values in the labels' units."""
    outcomes: dict[str, Outcome]
    """The model's first, then the baselines'."""
    folds: np.ndarray
    sampling: Sampling

    @property
    def outcome(self) -> Outcome:
        return next(iter(self.outcomes.values()))

    def select(self, rows: np.ndarray) -> "Evaluation":
        return Evaluation(
            target=self.target,
            users=self.users[rows],
            truth=self.truth[rows],
            outcomes={name: outcome.select(rows) for name, outcome in self.outcomes.items()},
            folds=self.folds[rows],
            sampling=replace(self.sampling, groups=self.sampling.groups[rows]),
        )


@dataclass(frozen=True, eq=False)
class Assessment:
    """Several models' predictions for the same users, with the users' labels."""

    split: str
    """Who the users are: test, validation or cross-validated ones."""
    users: np.ndarray
    values: np.ndarray
    """(users, targets), as `Target.encode` gives them."""
    groups: np.ndarray
    folds: np.ndarray
    """For each user, which of several fits made the predictions."""
    outcomes: Mapping[str, list[Outcome]]
    """For each model, one for each target."""

    @classmethod
    def of_nobody(cls) -> "Assessment":
        nobody = np.zeros(0, int)
        return cls(VALIDATION, nobody, np.zeros((0, 0)), nobody, nobody, {})

    @classmethod
    def of_folds(cls, folds: Sequence["Assessment"]) -> "Assessment":
        outcomes = {
            name: [Outcome.join(parts) for parts in zip(*(fold.outcomes[name] for fold in folds), strict=True)]
            for name in folds[0].outcomes
        }
        return cls(
            split=CROSS_VALIDATED,
            users=np.concatenate([fold.users for fold in folds]),
            values=np.concatenate([fold.values for fold in folds]),
            groups=np.concatenate([fold.groups * len(folds) + number for number, fold in enumerate(folds)]),
            folds=np.repeat(np.arange(len(folds)), [len(fold.users) for fold in folds]),
            outcomes=outcomes,
        )

    def of_target(self, number: int) -> Evaluation:
        outcomes = {name: own[number] for name, own in self.outcomes.items()}
        target = next(iter(outcomes.values())).target
        values = self.values[:, number]
        truth = target.decode(values)
        sampling = Sampling(self.groups, 1.0 if self.split == TEST else _DEPENDENT_INFLATION)
        if self.split == CROSS_VALIDATED:
            sampling = replace(sampling, headroom=_HEADROOM)
        return Evaluation(target, self.users, truth, outcomes, self.folds, sampling).select(~np.isnan(values))

    def evaluations(self) -> Iterator[Evaluation]:
        """Of the targets that some of the users have a label for."""
        for number in np.flatnonzero(~np.isnan(self.values).all(0)):
            yield self.of_target(int(number))

    def select(self, rows: np.ndarray) -> "Assessment":
        outcomes = {name: [outcome.select(rows) for outcome in own] for name, own in self.outcomes.items()}
        return Assessment(
            self.split, self.users[rows], self.values[rows], self.groups[rows], self.folds[rows], outcomes
        )

    def state(self) -> State:
        """Without the users' numbers and labels."""
        return {
            "split": self.split,
            "groups": self.groups,
            "folds": self.folds,
            "outcomes": {
                name: [{"predicted": outcome.predicted, "spread": outcome.spread} for outcome in own]
                for name, own in self.outcomes.items()
            },
        }

    @classmethod
    def restore(cls, state: State, targets: Targets) -> "Assessment":
        outcomes = {
            name: [Outcome(target, **arrays) for target, arrays in zip(targets, own, strict=True)]
            for name, own in state["outcomes"].items()
        }
        count = len(state["folds"])
        return cls(
            state["split"],
            np.full(count, -1),
            np.full((count, len(targets)), np.nan),
            state["groups"],
            state["folds"],
            outcomes,
        )
