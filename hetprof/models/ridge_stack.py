"""One ridge regression per view, stacked on out-of-fold predictions."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import nnls

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.relation import Relation
from hetprof.models.base import register
from hetprof.models.cross_validated import CrossValidated
from hetprof.models.linear import LinearModel
from hetprof.models.view_matrices import basic_views, extra_views, fit_views, side_by_side
from hetprof.nn.primitives import neighbour_sum
from hetprof.training.calibration import Rescaling
from hetprof.training.loop import Job
from hetprof.training.splits import inner_folds
from hetprof.training.targets import Labels

PENALTIES = (64, 16, 4, 1, 0.25)
"""In units of a row's variance."""
_STACKING_PENALTY = 20
_MIXING_SPREAD = 0.4
_MAX_COLUMNS = 256
"""Ridge problems solved at once."""


@register("ridge-stack")
class RidgeStack(LinearModel, CrossValidated):
    """Each view gets the penalty and the say that it earns. The result is still one linear model."""

    def learn(self, graph: BehaviourGraph, labels: Labels, job: Job) -> np.ndarray:
        self.views, matrices = fit_views(basic_views(graph) + extra_views(graph), graph, labels.users, job)
        joint = side_by_side(
            self.views,
            [m * (v.kind != "phrases") for v, m in zip(self.views, matrices, strict=True)],
            len(labels.users),
        )
        joint.eliminate_zeros()
        truth, known, to_scores = self._regression_targets(labels)
        folds = inner_folds(labels.groups, 10 if len(truth) < 5_000 else 5, job.seed)
        fits = [self._best_ridge(matrix, truth, known, folds) for matrix in (*matrices, joint)]
        say = self._stack([predicted for predicted, _, _ in fits], truth, known) * to_scores
        stacked = self.targets.prior + sum(predicted * s for (predicted, _, _), s in zip(fits, say, strict=True))
        rescaling = Rescaling.fit(self.targets, stacked, labels.values, _MIXING_SPREAD)

        shared = self.unstack(fits[-1][1] * say[-1])
        weights = [
            (own * s + w * (v.kind != "phrases"))
            for (_, own, _), s, w, v in zip(fits, say, shared, self.views, strict=False)
        ]
        self.bias = rescaling(self.targets.prior + sum(bias * s for (_, _, bias), s in zip(fits, say, strict=True)))
        self._shares = {
            name: float((p * s).std(0).sum())
            for name, (p, _, _), s in zip([*(v.name for v in self.views), "all together"], fits, say, strict=True)
        }
        useful = [n for n, w in enumerate(weights) if w.any()]
        self.views = [self.views[n] for n in useful]
        self.weights = [(weights[n] @ rescaling.matrix).astype(np.float32) for n in useful]
        return rescaling(stacked)

    def _regression_targets(self, labels: Labels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Centred one-hot labels, where they are known, and the factor that turns their estimates into scores."""
        truth = np.zeros((len(labels.users), len(self.targets.prior)), np.float32)
        known, to_scores = np.zeros(truth.shape, bool), np.ones(truth.shape[1])
        for target, columns, rows, values in self.targets.labelled(labels.values):
            truth[rows, columns] = -target.residuals(np.tile(target.prior, (len(rows), 1)), values)
            known[rows, columns] = True
            if target.classes:  # log(p + δ) ≈ log p + δ / p
                to_scores[columns] = 1 / np.maximum(np.exp(target.prior), 0.05 / len(target.classes))
        return truth, known, to_scores

    def _best_ridge(
        self, features: sp.csr_array, truth: np.ndarray, known: np.ndarray, folds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Out-of-fold predictions, and the weights and bias from all users, at each target's best penalty."""
        predicted, weights = np.zeros_like(truth), np.zeros((features.shape[1], truth.shape[1]), np.float32)
        best = np.full(len(self.targets), np.inf)
        for trial_predicted, trial_weights in _ridge_path(features, truth, known, folds):
            errors = ((trial_predicted - truth) ** 2 * known).sum(0)
            improved = False
            for n, columns in enumerate(self.targets.columns):
                if errors[columns].sum() < best[n]:
                    best[n], improved = errors[columns].sum(), True
                    predicted[:, columns], weights[:, columns] = trial_predicted[:, columns], trial_weights[:, columns]
            if not improved:
                break
        return predicted, weights, -features.mean(0) @ weights

    def _stack(self, predictions: list[np.ndarray], truth: np.ndarray, known: np.ndarray) -> np.ndarray:
        """(views, outputs): weights of 0 or more, shared by a target's classes."""
        say = np.zeros((len(predictions), truth.shape[1]))
        for columns in self.targets.columns:
            rows = known[:, columns.start]
            x, y = np.stack([p[rows, columns].ravel() for p in predictions], axis=1), truth[rows, columns].ravel()
            if len(y):
                penalty = np.sqrt(_STACKING_PENALTY * y.var()) * np.eye(len(say))
                say[:, columns] = nnls(np.vstack([x, penalty]), np.append(y, np.zeros(len(say))))[0][:, None]
        return say

    def describe(self) -> str:
        total = sum(self._shares.values())
        ranked = sorted(self._shares.items(), key=lambda pair: -pair[1])
        shares = ", ".join(f"{name} {share / total:.0%}" for name, share in ranked if share > total / 100)
        return f"The views of {self.name} count as follows: {shares or 'none helps'}. {super().describe()}".strip()


def _ridge_path(
    features: sp.csr_array, truth: np.ndarray, known: np.ndarray, folds: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each penalty in turn, out-of-fold predictions and the weights from all users.

    All folds and outputs are columns of one dual problem, (K + λ) a = y, solved by conjugate gradients.
    """
    count, outputs = truth.shape
    by_user, by_feature = Relation.of_matrix(features), Relation.of_matrix(features.T.tocsr())
    mean = torch.from_numpy(features.mean(0).astype(np.float32))
    variance = max(float((features.data.astype(np.float64) ** 2).sum() / count - mean @ mean), 1e-3)

    def primal(dual: torch.Tensor) -> torch.Tensor:
        return neighbour_sum(by_feature, dual, by_feature.weights).addr_(mean, dual.sum(0), alpha=-1)

    def kernel(dual: torch.Tensor) -> torch.Tensor:
        parts = map(primal, dual.split(_MAX_COLUMNS, 1))
        return torch.cat([neighbour_sum(by_user, part, by_user.weights).sub_(mean @ part) for part in parts], 1)

    in_fold = folds[:, None] != np.arange(folds.max() + 2)  # the last "fold" leaves nobody out
    mask = torch.from_numpy(in_fold[:, :, None] & known[:, None, :]).flatten(1).float()
    goal = torch.from_numpy(truth).repeat(1, in_fold.shape[1]) * mask
    goal = (goal - goal.sum(0) / mask.sum(0).clamp(min=1)) * mask
    dual, fitted, tolerance = torch.zeros_like(goal), torch.zeros_like(goal), goal.square().sum(0) * 1e-4
    for penalty in np.array(PENALTIES) * variance:
        residual = goal - mask * fitted - penalty * dual
        direction, size = residual.clone(), residual.square().sum(0)
        for _ in range(40):
            if (size <= tolerance).all():
                break
            moved = kernel(direction)
            change = torch.addcmul(penalty * direction, mask, moved)
            step = size / ((direction * change).sum(0) + 1e-20)
            dual.addcmul_(direction, step)
            fitted.addcmul_(moved, step)
            earlier, size = size, residual.addcmul_(change, step, value=-1).square().sum(0)
            direction = torch.addcmul(residual, direction, size / (earlier + 1e-20))
        yield fitted.view(count, -1, outputs).numpy()[np.arange(count), folds], primal(dual[:, -outputs:]).numpy()
