"""How well each class's probabilities hold."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from hetprof.training.assessment import Evaluation
from hetprof.training.auc import MacroAUC, scored_classes

CLASS_COLUMNS = ["target", "label", "users", "true_share", "true_share_low", "true_share_high"]
CLASS_COLUMNS += ["predicted_share", "labelled_share", "ece", "auc"]
_BINS = 10


def class_table(evaluations: Iterable[Evaluation]) -> pd.DataFrame:
    """The first model's calibration, with a row per class.

    `predicted_share` is the mean probability, and `labelled_share` is how often the class is the predicted label.
    """
    rows = []
    for evaluation in evaluations:
        target, predicted, probabilities = evaluation.outcome
        scored = scored_classes(evaluation.truth) if target.classes else np.zeros(0)
        for number, label in enumerate(target.classes):
            is_member = evaluation.truth == number
            auc = MacroAUC(evaluation.truth, scored[scored == number], evaluation.folds, evaluation.sampling)
            rows.append(
                {
                    "target": target.name,
                    "label": label,
                    "users": int(is_member.sum()),
                    **evaluation.sampling.of_share(is_member).columns("true_share"),
                    "predicted_share": probabilities[:, number].mean(),
                    "labelled_share": np.mean(predicted == number),
                    "ece": _binned_error(probabilities[:, number], is_member),
                    "auc": auc.estimate(probabilities).value,
                }
            )
    return pd.DataFrame(rows, columns=CLASS_COLUMNS)


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Ten-bin expected calibration error: the largest of the likeliest class's and of each class's own.

    In the likeliest class's alone, too much of one class and too little of another cancel.
    """
    errors = [_binned_error(own, truth == number) for number, own in enumerate(probabilities.T)]
    return max(_binned_error(probabilities.max(1), probabilities.argmax(1) == truth), *errors)


def _binned_error(probabilities: np.ndarray, happened: np.ndarray) -> float:
    gaps = np.bincount((probabilities * _BINS).astype(int), happened - probabilities)
    return float(np.abs(gaps).sum() / len(happened))
