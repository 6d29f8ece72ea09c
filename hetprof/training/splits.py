"""Which users test, validate and train.

A hash of the seed and the user's id or group decides, so row order and the labels of others cannot.
"""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import pandas as pd

from hetprof.errors import InputError
from hetprof.training.assessment import TEST, VALIDATION
from hetprof.training.targets import Labels, Targets

TEST_SIZE = 0.125
TRAIN = "train"
MAX_VALIDATION_USERS = 5_000
FEWEST_GROUPS = 4
_GROUP = "\x1f"
"""In front of a group's name, so that it cannot pass for a user's id."""
_ROLES = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "valid", "val", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}


def hashed_uniform(keys: Iterable[str], seed: int, purpose: str) -> np.ndarray:
    """A number in [0, 1) for each key."""
    digests = b"".join(blake2b(f"{purpose}/{seed}/{key}".encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(digests, "<u8") / 2.0**64


def is_test(keys: Iterable[str], seed: int, size: float) -> np.ndarray:
    """Whether each user or group is in a test split of about this share."""
    return hashed_uniform(keys, seed, "test") < size


def is_validation(keys: Iterable[str], strata: np.ndarray, seed: int, size: float) -> np.ndarray:
    """Every so-many-th along the labels, so that each class is represented in proportion."""
    order = np.lexsort((hashed_uniform(keys, seed, "validation"), *strata.T[::-1]))
    size = max(size, 1 / len(order))
    chosen = np.empty(len(order), bool)
    chosen[order] = np.diff(np.floor(np.arange(len(order) + 1) * size + 0.5)) > 0
    return chosen


def read_roles(column: pd.Series) -> pd.Series:
    """From the cells of a --split column to train, validation or test; NA where it is empty."""
    roles = column.str.casefold().map(_ROLES)
    for user, cell in column[column.notna() & roles.isna()].head(1).items():
        raise InputError(
            f"--split {column.name} must hold train, validation or test, and user {user!r} has {cell!r}. "
            f"To keep the users of one value together, use --group {shlex.quote(column.name)}."
        )
    return roles


@dataclass(frozen=True, eq=False)
class Cohort:
    """Labelled users, with what decides their side of a split."""

    users: np.ndarray
    labels: pd.DataFrame
    keys: np.ndarray
    """The user's id, or one name for all the members of a group."""
    roles: np.ndarray | None = None
    """Where the splits are given."""

    @classmethod
    def of(
        cls, users: np.ndarray, labels: pd.DataFrame, group: pd.Series | None = None, roles: pd.Series | None = None
    ) -> "Cohort":
        """`group` and `roles` are indexed by `user_id`. A user without a group is one on their own."""
        keys = labels.index.to_numpy(object).copy()
        if group is not None:
            names = group.reindex(labels.index)
            keys[names.notna().to_numpy()] = [_GROUP + name for name in names.dropna()]
        if roles is None:
            return cls(users, labels, keys)
        given = roles.reindex(labels.index)
        cohort = cls(users, labels, keys, given.to_numpy(object))[given.notna().to_numpy()]
        sides = pd.Series(cohort.roles).groupby(cohort.keys).unique()
        for key, own in sides[sides.map(len) > 1].head(1).items():
            raise InputError(
                f"--split puts the group {key.removeprefix(_GROUP)!r} in both {own[0]} and {own[1]}. It must be in one."
            )
        return cohort

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: np.ndarray) -> "Cohort":
        roles = None if self.roles is None else self.roles[rows]
        return Cohort(self.users[rows], self.labels[rows], self.keys[rows], roles)

    @property
    def groups(self) -> np.ndarray:
        """Numbered from 0 as they appear."""
        return pd.factorize(self.keys)[0]

    def is_test(self, seed: int, size: float) -> np.ndarray:
        return is_test(self.keys, seed, size) if self.roles is None else self.roles == TEST

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Each user's fold. Groups are dealt out in turn, the largest first."""
        groups, keys = pd.factorize(self.keys)
        if len(keys) < count:
            raise InputError(f"{count} folds need as many labelled users or groups, and there are {len(keys)}.")
        order = np.lexsort((hashed_uniform(keys, seed, "fold"), -np.bincount(groups)))
        return np.argsort(order)[groups] % count

    def learning(self, targets: Targets, seed: int, size: float) -> Labels:
        """These users' labels. Unless the split says who validates, a share of `size` does."""
        values = targets.encode(self.labels)
        groups, keys = pd.factorize(self.keys)
        if len(keys) < FEWEST_GROUPS:
            raise InputError(
                f"The users to learn from are in {len(keys)} groups, and {FEWEST_GROUPS} are needed, so that "
                "some can be held out. Choose a finer --group."
            )
        if self.roles is not None and VALIDATION in self.roles:
            return Labels(self.users, values, self.roles == VALIDATION, groups)
        # Regression labels are not stratified: conformal intervals need a plain random sample.
        strata = np.where([bool(target.classes) for target in targets], values, values * 0)
        _, first_members = np.unique(groups, return_index=True)
        validates = is_validation(keys, strata[first_members], seed, min(size, MAX_VALIDATION_USERS / len(self)))
        return Labels(self.users, values, validates[groups], groups)


def inner_folds(groups: np.ndarray, count: int, seed: int, along: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold, for a model that cross-validates itself. With `along`, each fold has its share of each value."""
    _, first_members, group_of = np.unique(groups, return_index=True, return_inverse=True)
    rng = np.random.default_rng(seed)
    if along is None:
        return rng.permutation(len(first_members))[group_of] % count
    order = np.lexsort((rng.random(len(first_members)), along[first_members]))
    return np.argsort(order)[group_of] % count
