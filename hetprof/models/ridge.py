"""Ridge regression for many folds, outputs and penalties at once.

Each fold and output is one column of the dual problem (K + λI) a = y, where K holds the inner products of the users'
centred rows. All columns are solved together by conjugate gradients, and each penalty starts from the last solution.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

_DENSE_SHARE = 0.06
"""BLAS multiplies a column sooner than SciPy does, once this share of the users have it."""
_MOST_KERNEL_USERS = 4_000
_MOST_ITERATIONS = 40
_TOLERANCE = 1e-3
"""Of the squared residual, relative to the squared labels."""
_COLUMNS_AT_ONCE = 256


class Design:
    """A (users, features) matrix, in the form that is quickest to multiply by."""

    def __init__(self, features: sp.csr_array) -> None:
        self.shape = features.shape
        self.mean = (features.T @ np.ones(self.shape[0]) / self.shape[0]).astype(np.float32)
        squares = np.square(features.data, dtype=np.float64).sum() / self.shape[0]
        self.row_variance = max(float(squares - self.mean @ self.mean), 1e-3)
        holders = np.bincount(features.indices, minlength=self.shape[1])
        self._is_dense = holders > _DENSE_SHARE * self.shape[0]
        self._dense = features[:, self._is_dense].toarray()
        self._sparse = features[:, ~self._is_dense]

    @property
    def has_small_kernel(self) -> bool:
        """Whether the users are so few that their inner products are less work than their features."""
        entries = self._dense.size + (self._sparse.nnz + self._sparse.shape[1]) / _DENSE_SHARE
        return self.shape[0] <= _MOST_KERNEL_USERS and self.shape[0] ** 2 < entries

    def inner_products(self) -> np.ndarray:
        """X Xᵀ, of the rows as they are."""
        return self._dense @ self._dense.T + (self._sparse @ self._sparse.T).toarray()

    def times(self, weights: np.ndarray) -> np.ndarray:
        """(features, outputs) -> (users, outputs), by the centred rows."""
        products = self._dense @ weights[self._is_dense]
        if self._sparse.nnz:
            products += self._sparse @ weights[~self._is_dense]
        products -= self.mean @ weights
        return products

    def weights_of(self, dual: np.ndarray) -> np.ndarray:
        """(users, outputs) -> (features, outputs), by the centred rows."""
        centred = dual - dual.mean(0)
        weights = np.empty((self.shape[1], dual.shape[1]), dual.dtype)
        weights[self._is_dense] = self._dense.T @ centred
        weights[~self._is_dense] = self._sparse.T @ centred
        return weights


class Solution(NamedTuple):
    """At one penalty."""

    out_of_fold: np.ndarray
    """(users, outputs): each user's prediction by the fit that left their fold out."""
    dual: np.ndarray
    """(users, outputs), of the fit to all users. `Design.weights_of` gives its weights."""


def ridge_path(
    design: Design, labels: np.ndarray, known: np.ndarray, folds: np.ndarray, penalties: Sequence[float]
) -> Iterator[Solution]:
    """A solution for each penalty in turn. Predictions are relative to the mean of the labels that a fit had.

    Parameters
    ----------
    design : Design
    labels, known : arrays of shape (users, outputs)
        Only the labels that are known count.
    folds : array of shape (users,)
    penalties : list of float
        Largest first.
    """
    users, outputs = labels.shape
    fits = folds.max() + 2  # one for each fold, and last one that leaves nobody out
    learns = (folds[:, None] != np.arange(fits))[:, :, None] & known[:, None, :]
    mask = learns.reshape(users, fits * outputs).astype(np.float32)
    goals = np.tile(labels, fits) * mask
    goals = (goals - goals.sum(0) / np.maximum(mask.sum(0), 1)) * mask
    solver = _ConjugateGradients(_Kernel(design), mask, goals)
    for penalty in penalties:
        solver.solve(np.float32(penalty))
        by_fit = solver.predictions.reshape(users, fits, outputs)
        yield Solution(by_fit[np.arange(users), folds], solver.dual[:, -outputs:].copy())


class _Kernel:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.matrix = None
        if design.has_small_kernel:
            self.matrix = design.inner_products()
            self.matrix -= self.matrix.mean(0)
            self.matrix -= self.matrix.mean(1, keepdims=True)

    def times(self, dual: np.ndarray) -> np.ndarray:
        if self.matrix is not None:
            return self.matrix @ dual
        if dual.shape[1] > _COLUMNS_AT_ONCE:  # the weights of them all might not fit in memory
            return np.hstack([self.times(half) for half in np.array_split(dual, 2, axis=1)])
        return self.design.times(self.design.weights_of(dual))


class _ConjugateGradients:
    """For each column, the `dual` that makes mask × (K dual) + penalty × dual equal to the goal."""

    def __init__(self, kernel: _Kernel, mask: np.ndarray, goals: np.ndarray) -> None:
        self.kernel = kernel
        self.mask = mask
        self.goals = goals
        self.dual = np.zeros_like(goals)
        self.predictions = np.zeros_like(goals)
        """K dual, for the users who were masked too."""

    def solve(self, penalty: np.float32) -> None:
        tolerance = _TOLERANCE * _column_products(self.goals, self.goals)
        residual = self.goals - self.mask * self.predictions - penalty * self.dual
        direction = residual.copy()
        error = _column_products(residual, residual)
        for _ in range(_MOST_ITERATIONS):
            if (error <= tolerance).all():
                break
            moved = self.kernel.times(direction)
            change = self.mask * moved + penalty * direction
            step = error / (_column_products(direction, change) + 1e-20)
            self.dual += step * direction
            self.predictions += step * moved
            residual -= step * change
            last_error = error
            error = _column_products(residual, residual)
            direction *= error / (last_error + 1e-20)
            direction += residual


def _column_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("uc,uc->c", first, second)
