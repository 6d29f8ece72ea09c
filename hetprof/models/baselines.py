"""The baselines: the majority class, and scikit-learn's linear models on TF-IDF."""

import warnings
from contextlib import AbstractContextManager
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cholesky, solve_triangular

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.base import HeldOut, Model
from hetprof.models.linear import LinearModel, weights_by_view
from hetprof.models.registry import register
from hetprof.models.ridge import Design
from hetprof.models.view_matrices import basic_views, fit_views, side_by_side
from hetprof.storage import State
from hetprof.threads import in_parallel
from hetprof.training.job import Job
from hetprof.training.targets import Labelled, Labels, Target

_MAX_KERNEL_USERS = 3_000
_UNSEEN_CLASS_GAP = 3.0


@register("majority")
class Majority(Model):
    """The class shares, or the mean, for everyone."""

    def fit(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        return HeldOut(labels.validation, self.scores(behaviour, labels.validation.users))

    def scores(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return np.tile(self.targets.prior, (len(users), 1))

    def informed(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return np.zeros(len(users), bool)

    def state(self) -> State:
        return {}

    def restore(self, state: State, behaviour: BehaviourGraph) -> None:
        pass


class _Trial(NamedTuple):
    strength: float
    loss: float
    weights: np.ndarray
    classifier: Any
    """As it was then, for the refit to go on from."""


@register("linear")
class Linear(LinearModel):
    """Logistic or ridge regression on all views at once, with the penalty chosen on the validation users."""

    strengths: tuple[float, ...] = (0.1, 0.3, 1, 3, 10, 30, 100)
    """scikit-learn's C, tried in turn until the validation loss rises."""

    def classifier(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=300, tol=3e-4, warm_start=True)

    def fit(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> HeldOut:
        self._labels = self.affordable(behaviour, labels, job.seed)
        self.views, matrices = fit_views(basic_views(behaviour), behaviour, self._labels.users, job)
        self._rows = _Rows(side_by_side(self.views, matrices, len(self._labels.users)))
        with _without_convergence_warnings():
            self._trials = list(in_parallel(self._tune, self.targets.labelled(self._labels.values)))
        self._adopt([trial.weights for trial in self._trials])
        return HeldOut(labels.validation, self.scores(behaviour, labels.validation.users))

    def finish(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> None:
        def refit(task: tuple[Labelled, _Trial]) -> np.ndarray:
            (target, _, rows, values), trial = task
            is_complete = len(np.unique(values)) == len(getattr(trial.classifier, "classes_", ()))
            classifier = trial.classifier if is_complete else self.classifier()
            return _solve(classifier, trial.strength, target, self._rows.matrix[rows], values)

        if self.settings.refit:
            tasks = zip(self.targets.labelled(self._labels.values), self._trials, strict=True)
            with _without_convergence_warnings():
                self._adopt(list(in_parallel(refit, tasks)))
        del self._rows, self._trials, self._labels

    def _tune(self, labelled: Labelled) -> _Trial:
        target, _, rows, values = labelled
        validates = self._labels.validates[rows]
        training = self._rows.matrix[rows[~validates]]
        validation = self._rows.matrix[rows[validates]]
        classifier = self.classifier()
        trials: list[_Trial] = []
        for strength in self.strengths:
            weights = _solve(classifier, strength, target, training, values[~validates])
            loss = self._loss(target, validation @ weights[:-1] + weights[-1], values[validates])
            if trials and loss >= trials[-1].loss:
                break
            trials.append(_Trial(strength, loss, weights, deepcopy(classifier)))
        return trials[-1]

    def _loss(self, target: Target, scores: np.ndarray, values: np.ndarray) -> float:
        return float(target.losses(scores, values).sum())

    def _adopt(self, fits: list[np.ndarray]) -> None:
        weights = np.hstack(fits)
        self.weights = weights_by_view(self.views, self._rows.feature_weights(weights[:-1]))
        self.bias = weights[-1]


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


def _solve(classifier: Any, strength: float, target: Target, rows: Any, values: np.ndarray) -> np.ndarray:
    """(features + 1, outputs), with the bias last."""
    from sklearn.linear_model import Ridge

    weights = np.zeros((rows.shape[1] + 1, len(target.prior)))
    if len(np.unique(values)) < 2:
        weights[-1] = target.prior
    elif not target.classes:
        ridge = Ridge(alpha=1 / strength).fit(rows, values)
        weights[:, 0] = np.append(ridge.coef_, ridge.intercept_)
    else:
        classifier.set_params(C=strength).fit(rows, values)
        seen = classifier.classes_.astype(int)
        learned = np.vstack([classifier.coef_.T, classifier.intercept_])
        weights[-1] = classifier.intercept_.min(initial=0) - _UNSEEN_CLASS_GAP
        weights[:, seen] = learned if len(seen) > 2 else learned * [-0.5, 0.5]
    return weights


def _without_convergence_warnings() -> AbstractContextManager[None]:
    from sklearn.exceptions import ConvergenceWarning

    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


class _Rows:
    """The users' rows. Few users span few dimensions, where the same L2-penalised model is fitted much sooner."""

    def __init__(self, features: sp.csr_array) -> None:
        self.features = features
        self.matrix = features
        users = features.shape[0]
        if users <= _MAX_KERNEL_USERS and features.nnz > users**2 / 4:
            products = Design(features.astype(np.float64)).inner_products()
            self.matrix = cholesky(products + 1e-4 * np.eye(users), lower=True).astype(np.float32)

    def feature_weights(self, weights: np.ndarray) -> np.ndarray:
        if self.matrix is self.features:
            return weights
        return self.features.T @ solve_triangular(self.matrix.T, weights)
