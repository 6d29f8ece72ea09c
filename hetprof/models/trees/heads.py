"""How trees give one target's scores: for classes, for ordered bands, and for numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from hetprof.models.trees.boosting import Boosted, Setup
from hetprof.storage import State
from hetprof.threads import in_parallel
from hetprof.training.splits import inner_folds
from hetprof.training.targets import Target

_MOST_CLASSES = 12
"""With more, the trees predict the main directions in which classes differ, in place of each class."""
_LINEAR_PENALTY = 0.03
_FLOOR = 0.05
"""The quantile of a skewed amount that stands for none of it."""


@dataclass(frozen=True, eq=False)
class Head(ABC):
    """The trees of one target, and the arrays that turn their predictions into scores."""

    boosted: list[Boosted]
    arrays: dict[str, np.ndarray]

    @abstractmethod
    def scores(self, rows: np.ndarray) -> np.ndarray: ...

    def state(self) -> State:
        return {"kind": type(self).__name__, "boosted": [own.texts for own in self.boosted], "arrays": self.arrays}


def fit_head(
    target: Target, rows: np.ndarray, values: np.ndarray, totals: np.ndarray, setup: Setup
) -> tuple[Head, np.ndarray]:
    """With the rows' out-of-fold scores. `totals` are the columns that sum something over a user's history."""
    if not target.classes:
        return Numbers.fit(rows, values, totals if target.is_skewed else totals[:0], setup)
    if target.is_ordered and len(target.classes) > 2:
        return Contrasts.fit(target, rows, values, _polynomials(target), setup)
    if len(target.classes) > _MOST_CLASSES:
        return Contrasts.fit(target, rows, values, _main_directions(target, rows, values), setup)
    return Classes.fit(target, rows, values, setup)


def restore_head(state: State) -> Head:
    """The reverse of `Head.state`."""
    kind = {each.__name__: each for each in (Classes, Contrasts, Numbers)}[state["kind"]]
    return kind([Boosted(texts) for texts in state["boosted"]], state["arrays"])


class Classes(Head):
    """Trees for each class's logit."""

    @classmethod
    def fit(cls, target: Target, rows: np.ndarray, values: np.ndarray, setup: Setup) -> tuple[Head, np.ndarray]:
        boosted, raw = Boosted.fit(rows, values, len(target.classes), setup)
        head = cls([boosted], {"prior": np.array(target.prior)})
        return head, head._logits(raw)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self._logits(self.boosted[0].predict(rows))

    def _logits(self, raw: np.ndarray) -> np.ndarray:
        """Bounded, since a fold that lacks a rare class gives it a logit of about -35."""
        prior = self.arrays["prior"]
        logits = raw if raw.shape[1] > 1 else raw * [-0.5, 0.5] + prior.mean()
        return np.maximum(logits, prior - 8)


class Contrasts(Head):
    """Each class has a few coordinates, and trees predict those as numbers. Classes that lie near share evidence."""

    @classmethod
    def fit(
        cls, target: Target, rows: np.ndarray, values: np.ndarray, coordinates: np.ndarray, setup: Setup
    ) -> tuple[Head, np.ndarray]:
        """`coordinates` is (classes, few): uncorrelated over the users, each with mean 0 and variance 1."""
        fits = list(in_parallel(lambda own: Boosted.fit(rows, own[values.astype(int)], 0, setup), coordinates.T))
        predicted = np.hstack([out_of_fold for _, out_of_fold in fits])
        # Linear discriminant analysis of the predictions, whose variance is the share that they explain.
        explained = predicted.var(0).clip(max=0.95)
        weights = coordinates.T / (1 - explained)[:, None]
        bias = target.prior - (coordinates**2 * explained / (1 - explained)).sum(1) / 2
        return cls([boosted for boosted, _ in fits], {"weights": weights, "bias": bias}), predicted @ weights + bias

    def scores(self, rows: np.ndarray) -> np.ndarray:
        predicted = np.hstack([boosted.predict(rows) for boosted in self.boosted])
        return predicted @ self.arrays["weights"] + self.arrays["bias"]


class Numbers(Head):
    """Trees cannot reach beyond their leaves, and a few users hold most of a skewed amount.

    So such an amount starts from a linear fit to the users' totals, and the trees learn its relative error.
    """

    @classmethod
    def fit(cls, rows: np.ndarray, values: np.ndarray, totals: np.ndarray, setup: Setup) -> tuple[Head, np.ndarray]:
        inputs = np.nan_to_num(rows[:, totals].astype(np.float64))
        start = np.zeros(len(rows))
        fold_of = inner_folds(setup.groups, 10, setup.seed)
        for fold in np.unique(fold_of):
            line = _rising_line(inputs[fold_of != fold], values[fold_of != fold])
            start[fold_of == fold] = inputs[fold_of == fold] @ line[:-1] + line[-1]
        floor = np.quantile(values, _FLOOR)
        arrays = {"totals": totals, "line": _rising_line(inputs, values)}
        arrays["size"] = np.array([floor, max(np.abs(values - floor).mean(), 1e-9)])
        sizes = _sizes(start, arrays)
        boosted, errors = Boosted.fit(np.column_stack([rows, start]), (values - start) / sizes, 0, setup)
        return cls([boosted], arrays), start[:, None] + sizes[:, None] * errors

    def scores(self, rows: np.ndarray) -> np.ndarray:
        line = self.arrays["line"]
        start = np.nan_to_num(rows[:, self.arrays["totals"]].astype(np.float64)) @ line[:-1] + line[-1]
        errors = self.boosted[0].predict(np.column_stack([rows, start]))
        return start[:, None] + _sizes(start, self.arrays)[:, None] * errors


def _sizes(start: np.ndarray, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Of the errors to expect."""
    floor, typical = arrays["size"]
    return np.abs(start - floor) + typical if len(arrays["totals"]) else np.ones(len(start))


def _rising_line(inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Slopes of 0 or more, and last the intercept: halfway between the best single input and a fit to all.

    It starts from a low label, and not through the means, which the largest users would tilt until it gave light
    users less than anyone has.
    """
    from scipy.optimize import nnls

    if not inputs.shape[1]:
        return np.zeros(1)
    floor = np.quantile(values, _FLOOR)
    lowest = np.quantile(inputs, _FLOOR, axis=0)
    spreads = np.sqrt(np.square(inputs - lowest).mean(0)) + 1e-12
    scaled = (inputs - lowest) / spreads
    penalty = np.sqrt(_LINEAR_PENALTY * len(values)) * np.eye(len(spreads))
    slopes, _ = nnls(np.vstack([scaled, penalty]), np.append(values - floor, np.zeros(len(spreads))))
    alone = np.maximum((values - floor) @ scaled / len(values), 0)
    slopes[alone.argmax()] += alone.max()
    slopes /= 2 * spreads
    return np.append(slopes, floor - lowest @ slopes)


def _standardised(target: Target, coordinates: np.ndarray) -> np.ndarray:
    roots = np.exp(np.array(target.prior) / 2)[:, None]
    basis, _ = np.linalg.qr(np.column_stack([np.ones(len(roots)), coordinates]) * roots)
    return (basis / roots)[:, 1:]


def _polynomials(target: Target) -> np.ndarray:
    """A band's rank, and its square: high against low, and the middle against both ends."""
    ranks = np.arange(len(target.classes), dtype=float)
    return _standardised(target, np.column_stack([ranks, ranks**2]))


def _main_directions(target: Target, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Those in which the classes' mean rows differ most."""
    from scipy.stats import rankdata

    ranks = rankdata(np.nan_to_num(rows), axis=0) / len(rows) - 0.5
    members = values[:, None] == np.arange(len(target.classes))
    counts = np.maximum(members.sum(0), 1)[:, None]
    directions, _, _ = np.linalg.svd(members.T @ ranks / np.sqrt(counts), full_matrices=False)
    return _standardised(target, directions[:, : _MOST_CLASSES - 1] / np.sqrt(counts))
