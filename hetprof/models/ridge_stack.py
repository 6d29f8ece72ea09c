"""One ridge regression per view, stacked on out-of-fold predictions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import block_diag

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.models.cross_validated import CrossValidated
from hetprof.models.linear import LinearModel, weights_by_view
from hetprof.models.registry import register
from hetprof.models.ridge import Design, ridge_path
from hetprof.models.view_matrices import basic_views, extra_views, fit_views, side_by_side
from hetprof.threads import in_parallel
from hetprof.training.calibration import MatrixScaling
from hetprof.training.job import Job
from hetprof.training.splits import inner_folds
from hetprof.training.targets import Labels, Targets

PENALTIES = (64, 16, 4, 1, 0.25)
"""In units of a row's variance."""
_STACKING_PENALTY = 20
_MIXING_SPREAD = 0.4
_JOINT = "all together"


class _Ridge(NamedTuple):
    """One view's regression."""

    out_of_fold: np.ndarray
    weights: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True, eq=False)
class _Problem:
    """The labels as a regression: each class's indicator less its share, or the standardised number."""

    targets: Targets
    labels: np.ndarray
    known: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(cls, targets: Targets, labels: Labels, seed: int) -> "_Problem":
        values = np.zeros((len(labels.users), len(targets.prior)), np.float32)
        known = np.zeros(values.shape, bool)
        for target, columns, rows, own in targets.labelled(labels.values):
            values[rows, columns] = -target.residuals(np.tile(target.prior, (len(rows), 1)), own)
            known[rows, columns] = True
        return cls(targets, values, known, inner_folds(labels.groups, 10 if len(values) < 3_000 else 5, seed))

    def best_ridge(self, features: sp.csr_array) -> _Ridge:
        """At each target's best penalty."""
        # A target's indicators add up to 1, so its last class follows from the others.
        completion = block_diag(*(_completion(len(target.classes)) for target in self.targets))
        solved = completion.argmax(1)
        design = Design(features)
        penalties = [penalty * design.row_variance for penalty in PENALTIES]
        out_of_fold = np.zeros_like(self.labels)
        dual = np.zeros_like(self.labels)
        least_errors = np.full(len(self.targets), np.inf)
        for solution in ridge_path(design, self.labels[:, solved], self.known[:, solved], self.folds, penalties):
            predicted = solution.out_of_fold @ completion
            squares = (np.square(predicted - self.labels) * self.known).sum(0)
            errors = np.array([squares[columns].sum() for columns in self.targets.columns])
            if (errors >= least_errors).all():
                break
            is_better = self.targets.per_output(errors < least_errors)
            out_of_fold[:, is_better] = predicted[:, is_better]
            dual[:, is_better] = (solution.dual @ completion)[:, is_better]
            least_errors = np.minimum(least_errors, errors)
        weights = design.weights_of(dual)
        return _Ridge(out_of_fold, weights, -design.mean @ weights)

    def stacking_weights(self, ridges: list[_Ridge]) -> np.ndarray:
        """(ridges, outputs): from their predictions to scores. A target's classes share a weight of 0 or more."""
        from scipy.optimize import nnls

        stacking = np.zeros((len(ridges), self.labels.shape[1]))
        for target, columns in zip(self.targets, self.targets.columns, strict=True):
            rows = self.known[:, columns.start]
            if not rows.any():
                continue
            predictions = np.stack([ridge.out_of_fold[rows, columns].ravel() for ridge in ridges], axis=1)
            labels = self.labels[rows, columns].ravel()
            penalty = np.sqrt(_STACKING_PENALTY * labels.var()) * np.eye(len(ridges))
            weights, _ = nnls(np.vstack([predictions, penalty]), np.append(labels, np.zeros(len(ridges))))
            stacking[:, columns] = weights[:, None]
            if target.classes:  # log(p + δ) ≈ log p + δ / p
                stacking[:, columns] /= np.maximum(np.exp(target.prior), 0.05 / len(target.classes))
        return stacking


def _completion(classes: int) -> np.ndarray:
    """From the outputs that are solved for to all of one target's."""
    if not classes:
        return np.ones((1, 1), np.float32)
    return np.column_stack([np.eye(classes - 1), -np.ones(classes - 1)]).astype(np.float32)


@register("ridge-stack")
class RidgeStack(LinearModel, CrossValidated):
    """Each view gets the penalty and the weight that it earns. The result is still one linear model."""

    def learn(self, behaviour: BehaviourGraph, labels: Labels, job: Job) -> np.ndarray:
        views, matrices = fit_views(basic_views(behaviour) + extra_views(behaviour), behaviour, labels.users, job)
        joined = [number for number, view in enumerate(views) if view.kind != "phrases"]
        joint_views = [views[number] for number in joined]
        joint_matrix = side_by_side(joint_views, [matrices[number] for number in joined], len(labels.users))

        problem = _Problem.of(self.targets, labels, job.seed)
        ridges = list(in_parallel(problem.best_ridge, [joint_matrix, *matrices]))
        stacking = problem.stacking_weights(ridges)
        weighted = [_Ridge(*(part * own for part in ridge)) for ridge, own in zip(ridges, stacking, strict=True)]
        stacked = self.targets.prior + sum(ridge.out_of_fold for ridge in weighted)
        mixing = MatrixScaling.fit(self.targets, stacked, labels.values, _MIXING_SPREAD)

        joint, *of_views = weighted
        weights = [ridge.weights for ridge in of_views]
        for number, share in zip(joined, weights_by_view(joint_views, joint.weights), strict=True):
            weights[number] = weights[number] + share
        useful = [number for number, own in enumerate(weights) if own.any()]
        self.views = [views[number] for number in useful]
        self.weights = [(weights[number] @ mixing.matrix).astype(np.float32) for number in useful]
        self.bias = mixing(self.targets.prior + sum(ridge.bias for ridge in weighted))
        names = [_JOINT, *(view.name for view in views)]
        self._shares = {name: float(own.out_of_fold.std(0).sum()) for name, own in zip(names, weighted, strict=True)}
        return mixing(stacked)

    def describe(self) -> str:
        total = sum(self._shares.values())
        ranked = sorted(self._shares.items(), key=lambda pair: -pair[1])
        shares = ", ".join(f"{name} {share / total:.0%}" for name, share in ranked if share > total / 100)
        return f"The views of {self.name} count as follows: {shares or 'none helps'}. {super().describe()}".strip()
