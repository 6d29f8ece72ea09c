"""What the training loop minimises: the error on labels, or without labels, that on a user's own behaviour."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hetprof.training.targets import Targets

_SHARPNESSES = np.geomspace(0.25, 2, 10)


class Objective(Protocol):
    """Both are summed over users. `evidence` is a network's output, and `values` is what it should predict."""

    def loss(self, evidence: Tensor, values: np.ndarray) -> Tensor: ...

    def validation_loss(self, evidence: np.ndarray, values: np.ndarray) -> float: ...


@dataclass(frozen=True)
class LabelLoss:
    """Cross-entropy and squared error, over the known labels (CalendarGNN's equations 11 and 12)."""

    targets: Targets

    def loss(self, evidence: Tensor, values: np.ndarray) -> Tensor:
        scores = evidence + evidence.new_tensor(self.targets.prior)
        loss = evidence.new_zeros(())
        for target, columns, column in zip(self.targets, self.targets.columns, values.T, strict=True):
            truth = evidence.new_tensor(column)
            if target.classes:
                classes = truth.nan_to_num(-1).long()
                loss = loss + F.cross_entropy(scores[:, columns], classes, ignore_index=-1, reduction="sum")
            else:
                loss = loss + ((scores[:, columns.start] - truth.nan_to_num()) * ~truth.isnan()).square().sum() / 2
        return loss

    def validation_loss(self, evidence: np.ndarray, values: np.ndarray) -> float:
        """At each target's best sharpness: calibration will mend overconfidence, so that is no reason to stop."""
        total = 0.0
        for target, columns, rows, labels in self.targets.labelled(values):
            total += min(target.losses(target.prior + s * evidence[rows, columns], labels).sum() for s in _SHARPNESSES)
        return float(total)


class DirectionLoss:
    """One minus the cosine between the output and a vector for each user."""

    def loss(self, evidence: Tensor, values: np.ndarray) -> Tensor:
        # A network that starts at zero has no direction, so its length is taken to be at least a little.
        lengths = (evidence.square().sum(1) + 0.01).sqrt()
        return (1 - torch.linalg.vecdot(evidence, F.normalize(evidence.new_tensor(values))) / lengths).sum()

    def validation_loss(self, evidence: np.ndarray, values: np.ndarray) -> float:
        return float(self.loss(torch.from_numpy(evidence), values))
