"""The baselines: the majority class, and scikit-learn's linear models on TF-IDF."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cholesky, solve_triangular

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.base import HeldOut, Model, register
from hetprof.models.linear import LinearModel
from hetprof.models.view_matrices import basic_views, fit_views, side_by_side
from hetprof.storage import State
from hetprof.training.loop import Job
from hetprof.training.targets import Labels, Target

_MAX_KERNEL_USERS = 3_000
_UNSEEN_CLASS_GAP = 3.0


@register("majority")
class Majority(Model):
    """The class shares, or the mean, for everyone."""

    def fit(self, graph: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        return HeldOut(labels.validation, self.scores(graph, labels.validation.users))

    def scores(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return np.tile(self.targets.prior, (len(users), 1))

    def informed(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return np.zeros(len(users), bool)

    def state(self) -> State:
        return {}

    def restore(self, state: State, graph: BehaviourGraph) -> None:
        pass


@register("linear")
class Linear(LinearModel):
    """Logistic or ridge regression on all views at once, with the penalty chosen on the validation users."""

    strengths: tuple[float, ...] = (0.1, 0.3, 1, 3, 10, 30, 100)
    """scikit-learn's C, tried in turn until the validation loss rises."""

    def classifier(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=300, warm_start=True)

    def fit(self, graph: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        self._labels = self.affordable(graph, labels, job.seed)
        self.views, matrices = fit_views(basic_views(graph), graph, self._labels.users, job)
        self._design = _Design(side_by_side(self.views, matrices, len(self._labels.users)))
        self._chosen, fits = [], []
        for target, _, rows, values in self.targets.labelled(self._labels.values):
            strength, best = self._tune(target, self._design.rows[rows], values, self._labels.held_out[rows])
            self._chosen.append(strength)
            fits.append(best)
        self._adopt(fits)
        return HeldOut(labels.validation, self.scores(graph, labels.validation.users))

    def finish(self, graph: BehaviourGraph, labels: Labels, job: Job) -> None:
        if self.settings.refit:
            tasks = zip(self.targets.labelled(self._labels.values), self._chosen, strict=True)
            self._adopt([self._solve(self.classifier(), c, t, self._design.rows[r], y) for (t, _, r, y), c in tasks])
        del self._design

    def _tune(self, target: Target, x: Any, y: np.ndarray, held_out: np.ndarray) -> tuple[float, np.ndarray]:
        estimator, tried = self.classifier(), []
        for strength in self.strengths:
            weights = self._solve(estimator, strength, target, x[~held_out], y[~held_out])
            tried.append((self._loss(target, x[held_out] @ weights[:-1] + weights[-1], y[held_out]), strength, weights))
            if len(tried) > 1 and tried[-1][0] >= tried[-2][0]:
                break
        return min(tried, key=lambda trial: trial[0])[1:]

    def _loss(self, target: Target, scores: np.ndarray, values: np.ndarray) -> float:
        return float(target.losses(scores, values).sum())

    def _solve(self, classifier: Any, strength: float, target: Target, x: Any, y: np.ndarray) -> np.ndarray:
        """(features + 1, outputs), with the bias last."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import Ridge

        weights = np.zeros((x.shape[1] + 1, len(target.prior)))
        seen = np.unique(y).astype(int)
        if len(np.unique(y)) < 2:
            weights[-1] = target.prior
        elif not target.classes:
            ridge = Ridge(alpha=1 / strength).fit(x, y)
            weights[:, 0] = np.append(ridge.coef_, ridge.intercept_)
        else:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                classifier.set_params(C=strength).fit(x, y)
            learned = np.vstack([classifier.coef_.T, classifier.intercept_])
            weights[-1] = classifier.intercept_.min(initial=0) - _UNSEEN_CLASS_GAP
            weights[:, seen] = learned if len(seen) > 2 else learned * [-0.5, 0.5]
        return weights

    def _adopt(self, fits: list[np.ndarray]) -> None:
        weights = np.hstack(fits)
        self.weights, self.bias = self.unstack(self._design.feature_weights(weights[:-1])), weights[-1]


@register("svm")
class SVM(Linear):
    """A linear support vector machine, the HGAT paper's other baseline. Regression is by ridge."""

    strengths = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)

    def classifier(self) -> Any:
        from sklearn.svm import LinearSVC

        return LinearSVC(dual=False, random_state=0)  # without a seed it draws on the caller's

    def _loss(self, target: Target, scores: np.ndarray, values: np.ndarray) -> float:
        """Margins are not logits, so they are judged at their best scale."""
        return min(Linear._loss(self, target, scores * s, values) for s in ((1, 2, 3, 5) if target.classes else (1,)))


class _Design:
    """The users' rows. Few users span few dimensions, where the same L2-penalised model is fitted much sooner."""

    def __init__(self, features: sp.csr_array) -> None:
        self.features, self.rows, count = features, features, features.shape[0]
        if count <= _MAX_KERNEL_USERS and features.nnz > count**2 / 4:
            self.rows = cholesky(_gram(features) + 1e-4 * np.eye(count), lower=True)

    def feature_weights(self, weights: np.ndarray) -> np.ndarray:
        if self.rows is self.features:
            return weights
        return self.features.T @ solve_triangular(self.rows.T, weights)


def _gram(features: sp.csr_array) -> np.ndarray:
    """X Xᵀ. The common features go through a dense product, which is far quicker for them."""
    common = np.bincount(features.indices, minlength=features.shape[1]) > features.shape[0] / 20
    dense, sparse = features[:, common].toarray().astype(np.float64), features[:, ~common].astype(np.float64)
    return dense @ dense.T + (sparse @ sparse.T).toarray()
