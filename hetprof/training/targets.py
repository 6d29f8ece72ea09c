"""What is predicted: each target's kind, classes and scale, and its labels as numbers."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hetprof.errors import InputError, unknown
from hetprof.tables.label_values import label_key
from hetprof.training.bands import are_ranges, natural_order

MAX_NUMERIC_CLASSES = 20
MAX_CLASSES = 250
MAX_DEFAULT_TARGETS = 5
MIN_LABELS = 8
_SKEWED = 6
"""Standard deviations above the mean that the largest label of a skewed amount lies."""
_KIND = re.compile(r"(.+?):(classes|regression|ordered(?:=.+)?)", re.DOTALL)


@dataclass(frozen=True)
class Target:
    """Scores are one logit per class, or for regression one standardised value."""

    name: str
    classes: list[str]
    """Empty for regression."""
    prior: list[float]
    """The scores of a user about whom nothing is known."""
    mean: float = 0.0
    scale: float = 1.0
    is_ordered: bool = False
    """Whether the classes are bands, from the lowest to the highest."""
    bounds: list[float] | None = None
    """About the smallest and the largest label, which predicted numbers stay within."""

    @property
    def is_skewed(self) -> bool:
        return self.bounds is not None and self.bounds[1] > self.mean + _SKEWED * self.scale

    @classmethod
    def infer(cls, name: str, kind: str | None, labels: pd.Series) -> "Target":
        labels = labels.dropna()
        if len(labels) < MIN_LABELS:
            raise InputError(f"Target {name!r} has {len(labels)} labelled users to train on; {MIN_LABELS} are needed.")
        numbers = _as_numbers(labels)
        text = labels[np.isnan(numbers)]
        many_numbers = len(np.unique(numbers[~np.isnan(numbers)])) > MAX_NUMERIC_CLASSES
        if kind == "regression" or (kind is None and many_numbers and len(text) < len(labels) / 2):
            if len(text):
                raise InputError(
                    f"Target {name!r} is numeric, but user {text.index[0]!r} has {text.iloc[0]!r}. If that means no "
                    "label, give it to --missing; if the values are classes, say "
                    f"--target {shlex.quote(name + ':classes')}."
                )
            if not numbers.std():
                raise InputError(f"Target {name!r} is {labels.iloc[0]} for every user, so there is nothing to learn.")
            return cls(
                name,
                [],
                [0.0],
                float(numbers.mean()),
                float(numbers.std()),
                bounds=_rounded_inwards(float(numbers.min()), float(numbers.max())),
            )
        spellings = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        groups = pd.DataFrame({"name": spellings.index, "n": spellings.to_numpy()}).groupby(_fold(spellings.index))
        counts = groups.agg({"name": "first", "n": "sum"}).set_index("name").n
        counts = counts.sort_index(key=None if len(text) else lambda names: pd.Index(_as_numbers(names.to_series())))
        if len(counts) == 1:
            raise InputError(f"Target {name!r} has one class, {counts.index[0]!r}, so there is nothing to learn.")
        if len(counts) > MAX_CLASSES:
            raise InputError(
                f"Target {name!r} has {len(counts):,} classes, and the limit is {MAX_CLASSES}. "
                "Merge rare classes, or choose other columns with --target."
            )
        is_ordered = kind.startswith("ordered") if kind else are_ranges(list(counts.index))
        if is_ordered:
            counts = counts[_in_order(name, list(counts.index), (kind or "").partition("=")[2])]
        return cls(name, list(counts.index), np.log(counts / counts.sum()).tolist(), is_ordered=is_ordered)

    def encode(self, labels: pd.Series) -> np.ndarray:
        """Class numbers or standardised values; NaN for no label, or for one that this target cannot hold."""
        if not self.classes:
            return (_as_numbers(labels) - self.mean) / self.scale
        by_key = {label_key(name): number for number, name in enumerate(self.classes)}
        by_name = {name: number for number, name in enumerate(self.classes)}
        codes, names = pd.factorize(labels.astype("string"))
        return np.array([*(by_name.get(name, by_key.get(label_key(name), np.nan)) for name in names), np.nan])[codes]

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Class numbers as integers, or values in the labels' units."""
        return np.nan_to_num(values).astype(int) if self.classes else values * self.scale + self.mean

    def losses(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Cross-entropy, or half the squared error, for each labelled user."""
        return self.losses_and_residuals(scores, values)[0]

    def residuals(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The gradient of `losses` with respect to the scores."""
        return self.losses_and_residuals(scores, values)[1]

    def losses_and_residuals(self, scores: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.classes:
            errors = scores - values[:, None]
            return errors[:, 0] ** 2 / 2, errors
        # With a row for each class: NumPy is slow to reduce many short rows.
        logits = np.array(scores.T, np.float64, order="C")
        logits -= logits.max(0)
        odds = np.exp(logits)
        totals = odds.sum(0)
        truth = (values.astype(int), np.arange(len(values)))
        residuals = odds / totals
        residuals[truth] -= 1
        return np.log(totals) - logits[truth], residuals.T


class Labelled(NamedTuple):
    """The part of a matrix of labels that one target has."""

    target: Target
    columns: slice
    """Of its scores."""
    rows: np.ndarray
    """Those that have its label."""
    values: np.ndarray


class Targets(tuple[Target, ...]):
    """Several targets, whose scores stand side by side in one matrix."""

    @classmethod
    def infer(cls, chosen: Sequence[str] | None, labels: pd.DataFrame) -> "Targets":
        """`chosen` holds column names, each with an optional ":classes", ":ordered" or ":regression"."""
        return cls(Target.infer(name, kind, labels[name]) for name, kind in choose(chosen, labels.columns).items())

    @property
    def prior(self) -> np.ndarray:
        return np.array([score for target in self for score in target.prior])

    @property
    def columns(self) -> list[slice]:
        stops = np.cumsum([len(target.prior) for target in self]).tolist()
        return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]

    @cached_property
    def centring(self) -> np.ndarray:
        """The matrix that takes each target's mean logit away, since logits are defined up to a constant."""
        centring = np.eye(len(self.prior))
        for target, columns in zip(self, self.columns, strict=True):
            if target.classes:
                centring[columns, columns] -= 1 / len(target.classes)
        return centring

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        """How far scores lie from the prior."""
        return (scores - self.prior) @ self.centring

    def per_output(self, per_target: np.ndarray) -> np.ndarray:
        return np.repeat(per_target, [len(target.prior) for target in self], axis=-1)

    def encode(self, labels: pd.DataFrame) -> np.ndarray:
        absent = np.full(len(labels), np.nan)
        return np.stack([t.encode(labels[t.name]) if t.name in labels else absent for t in self], axis=1)

    def labelled(self, values: np.ndarray) -> Iterator[Labelled]:
        """Each target's part of these (users, targets) labels."""
        for target, columns, column in zip(self, self.columns, values.T, strict=True):
            rows = np.flatnonzero(~np.isnan(column))
            yield Labelled(target, columns, rows, column[rows])


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels that a model may learn from. Test users are not here."""

    users: np.ndarray
    values: np.ndarray
    """(users, targets), as `Target.encode` gives them."""
    validates: np.ndarray
    """Which users form the validation split."""
    groups: np.ndarray
    """A number for each user. Those with the same one stay on one side of every split."""

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        return Labels(self.users[rows], self.values[rows], self.validates[rows], self.groups[rows])

    @property
    def training(self) -> "Labels":
        return self[~self.validates]

    @property
    def validation(self) -> "Labels":
        return self[self.validates]


def learnable(labels: pd.DataFrame) -> dict[str, InputError | None]:
    """For each column, why it cannot be a target, as a column of names or of one value cannot."""
    reasons: dict[str, InputError | None] = {}
    for name, column in labels.items():
        try:
            Target.infer(name, None, column)
            reasons[name] = None
        except InputError as error:
            reasons[name] = error
    return reasons


def choose(chosen: Sequence[str] | None, columns: Sequence[str]) -> dict[str, str | None]:
    """The label columns to learn, each with the kind that the user asked for."""
    if not len(columns):
        raise InputError("There are no labels. Give a users table with a label column to prepare, or to fit --users.")
    if not chosen and len(columns) > MAX_DEFAULT_TARGETS:
        raise InputError(f"There are {len(columns)} label columns: {', '.join(columns)}. Choose some with --target.")
    by_fold = {column.casefold(): column for column in columns}
    kinds: dict[str, str | None] = {}
    for given in chosen or columns:
        match = None if given in columns else _KIND.fullmatch(given)
        name, kind = match.groups() if match else (given, "")
        if name not in columns and name.casefold() not in by_fold:
            raise unknown("label column", name, columns)
        column = name if name in columns else by_fold[name.casefold()]
        if kind and kinds.get(column) not in (None, kind):
            raise InputError(f"--target names {column!r} both as {kinds[column]} and as {kind}. Keep one.")
        kinds[column] = kind or kinds.get(column)
    return kinds


def _in_order(name: str, classes: list[str], given: str) -> list[str]:
    """`given` lists them from lowest to highest, with commas between; without it their names must show the order."""
    if not given:
        if order := natural_order(classes):
            return order
        raise InputError(
            f"The names of {name!r}'s classes do not show their order. List them from lowest to highest, "
            f"as in --target {shlex.quote(f'{name}:ordered=' + ','.join(classes))}."
        )
    ranks = [label_key(part) for part in given.split(",")]
    for own in classes:
        if label_key(own) not in ranks:
            raise InputError(f"--target {name}:ordered={given} leaves out the class {own!r}.")
    return sorted(classes, key=lambda own: ranks.index(label_key(own)))


def _rounded_inwards(smallest: float, largest: float) -> list[float]:
    """To three digits, since a run holds no user's label."""

    def rounded(value: float, direction: str) -> float:
        size = min(abs(value), largest - smallest) or 1
        return float(Decimal(repr(value)).quantize(Decimal(1).scaleb(Decimal(repr(size)).adjusted() - 2), direction))

    return [rounded(smallest, ROUND_CEILING), rounded(largest, ROUND_FLOOR)]


def _as_numbers(labels: pd.Series) -> np.ndarray:
    plain = labels.astype("string").str.replace(r"^(-?\d+)[.,]?(\d*)\s*%$", r"\1.\2e-2", regex=True)
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _fold(names: pd.Index) -> pd.Index:
    codes, distinct = pd.factorize(names)
    return pd.Index([label_key(name) for name in distinct], dtype=object)[codes]
