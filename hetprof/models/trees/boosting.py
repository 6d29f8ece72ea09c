"""LightGBM, fitted once for each fold. The folds choose the number of trees together, and predict as their mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.threads import thread_count
from hetprof.training.splits import inner_folds

_MOST_TREES = 600
_PATIENCE = 20
_LEAST_GAIN = 0.5
"""In nats, over all the rows together."""
_MANY_ROWS = 20_000
_PARAMETERS = {
    "learning_rate": 0.1,
    "num_leaves": 12,
    "extra_trees": True,  # random thresholds overfit less where labels are few
    "feature_fraction": 0.5,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def lightgbm() -> Any:
    """The library, which is imported on first use."""
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            f"LightGBM needs OpenMP: run `brew install libomp` on a Mac, or install libgomp1 on Linux. {error}"
        ) from None
    return lightgbm


class Setup(NamedTuple):
    """What all the boosters of one target share."""

    seed: int
    column_weights: list[float]
    """Factors on the gain of a split, for the first so many columns."""
    groups: np.ndarray
    """A number for each row. Rows with the same one share a fold."""


@dataclass(frozen=True, eq=False)
class Boosted:
    """Boosted trees for one output, or for one target's classes."""

    texts: pa.Array
    """Each fold's trees, in LightGBM's own format."""

    @classmethod
    def fit(cls, rows: np.ndarray, values: np.ndarray, classes: int, setup: Setup) -> tuple["Boosted", np.ndarray]:
        """With the rows' out-of-fold predictions. `classes` is 0 for numbers, which should be standardised."""
        fold_of = inner_folds(setup.groups, 5 if len(rows) < _MANY_ROWS else 3, setup.seed, along=values)
        folds = [fold_of == fold for fold in range(fold_of.max() + 1)]
        parameters = _parameters(rows, classes, setup)
        result = lightgbm().cv(
            parameters,
            lightgbm().Dataset(rows, values, params=parameters),
            _MOST_TREES,
            folds=[(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)) for is_held_out in folds],
            callbacks=[lightgbm().early_stopping(_PATIENCE, verbose=False, min_delta=_LEAST_GAIN / len(rows))],
            return_cvbooster=True,
        )["cvbooster"]
        boosters = result.boosters
        trees = result.best_iteration
        out_of_fold = np.empty((len(rows), classes if classes > 2 else 1))
        for booster, is_held_out in zip(boosters, folds, strict=True):
            out_of_fold[is_held_out] = _raw_scores(booster, rows[is_held_out], trees)
        texts = [booster.model_to_string(num_iteration=trees) for booster in boosters]
        return cls(pa.array(texts, pa.large_string())), out_of_fold

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """(rows, 1) numbers or log-odds, or (rows, classes) logits."""
        return np.mean([_raw_scores(booster, rows) for booster in self._boosters], axis=0)

    @cached_property
    def _boosters(self) -> list[Any]:
        """On first use, since a run's baselines seldom predict."""
        return [lightgbm().Booster(model_str=text) for text in self.texts.to_pylist()]


def _parameters(rows: np.ndarray, classes: int, setup: Setup) -> dict[str, Any]:
    parameters = _PARAMETERS | _objective(classes) | {"seed": setup.seed % 2**31, "num_threads": thread_count()}
    parameters["feature_contri"] = [*setup.column_weights, *[1.0] * (rows.shape[1] - len(setup.column_weights))]
    parameters["min_data_in_leaf"] = int(np.clip(len(rows) // 15, 3, 30))
    parameters["lambda_l2"] *= min(len(rows) / 500, 1)
    return parameters


def _objective(classes: int) -> dict[str, Any]:
    """The penalty is in units of the loss's curvature, which is a quarter for classes."""
    if not classes:
        return {"objective": "l2", "lambda_l2": 80}
    kind: dict[str, Any] = (
        {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    )
    return kind | {"lambda_l2": 20}


def _raw_scores(booster: Any, rows: np.ndarray, trees: int | None = None) -> np.ndarray:
    scores = booster.predict(rows, num_iteration=trees, raw_score=True, num_threads=thread_count())
    return scores.reshape(len(rows), -1)
