"""Tables of scores, with 95% intervals."""

import warnings
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from hetprof.training.assessment import Evaluation, Outcome
from hetprof.training.auc import MacroAUC, scored_classes
from hetprof.training.targets import Target
from hetprof.training.uncertainty import UNKNOWN, Estimate, Interval, Sampling

BASELINES = ("majority", "linear", "trees")
CLASS_COLUMNS = ["target", "label", "users", "true_share", "true_share_low", "true_share_high"]
CLASS_COLUMNS += ["predicted_share", "labelled_share", "ece", "auc"]
_BINS = 10


def headline(target: Target) -> str:
    """The metric that verdicts rest on."""
    return "auc" if target.classes else "r2"


def score_table(evaluations: Iterable[Evaluation]) -> pd.DataFrame:
    """A row per target and model. Each `lead_over_…` is paired: it compares two models user by user."""
    rows = [row for evaluation in evaluations for row in _rows(evaluation)]
    return pd.DataFrame(rows) if rows else pd.DataFrame({"target": [], "model": []}, dtype=str)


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
                    **_columns("true_share", evaluation.sampling.of_share(is_member)),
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


def _rows(evaluation: Evaluation) -> list[dict[str, object]]:
    truth, sampling = evaluation.truth, evaluation.sampling
    interval_of: Callable[[Estimate], Interval]
    lead_of: Callable[[Estimate, Estimate], Interval]
    if evaluation.target.classes:
        auc = MacroAUC(truth, scored_classes(truth), evaluation.folds, sampling)
        estimates = {model: auc.estimate(outcome.spread) for model, outcome in evaluation.outcomes.items()}
        interval_of, lead_of, others_of = auc.interval, auc.lead, _class_metrics
    else:
        r2 = _R2(truth, sampling)
        estimates = {model: r2.estimate(outcome.predicted) for model, outcome in evaluation.outcomes.items()}
        interval_of, lead_of, others_of = r2.interval, r2.lead, _number_metrics

    rows = []
    for model, outcome in evaluation.outcomes.items():
        row: dict[str, object] = {"target": evaluation.target.name, "model": model, "users": len(truth)}
        value, low, high = interval_of(estimates[model])
        high = np.minimum(value + sampling.headroom * (high - value), 1)
        row |= _columns(headline(evaluation.target), Interval(value, low, high))
        with warnings.catch_warnings(action="ignore"):  # a figure that is undefined for these users is NaN or 0
            row |= others_of(outcome, truth, sampling)
        for baseline in BASELINES:
            if baseline in estimates and baseline != model:
                row |= _columns(f"lead_over_{baseline}", lead_of(estimates[model], estimates[baseline]))
        rows.append(row)
    return rows


def _columns(metric: str, interval: Interval) -> dict[str, float]:
    return {metric: interval.value, f"{metric}_low": interval.low, f"{metric}_high": interval.high}


class _R2:
    def __init__(self, truth: np.ndarray, sampling: Sampling) -> None:
        self.truth = truth
        self.sampling = sampling

    def estimate(self, predicted: np.ndarray) -> Estimate:
        count = len(self.truth)
        if not np.ptp(self.truth):
            return Estimate(np.nan, np.full(count, np.nan))
        errors = np.square(predicted - self.truth)
        deviations = np.square(self.truth - self.truth.mean())
        unexplained = errors.sum() / deviations.sum()
        # Where all the others have one value, a user's influence has no bound.
        remaining = np.maximum(deviations.sum() - deviations * count / (count - 1), 1e-9 * deviations.sum())
        return Estimate(1 - unexplained, (errors.sum() - errors) / remaining - unexplained)

    def interval(self, estimate: Estimate) -> Interval:
        if np.isnan(estimate.value):
            return UNKNOWN
        _, low, high = self.sampling.of_positive(Estimate(1 - estimate.value, -estimate.influence))
        return Interval(estimate.value, 1 - high, 1 - low)

    def lead(self, ours: Estimate, theirs: Estimate) -> Interval:
        return self.sampling.around(ours.minus(theirs))


def _class_metrics(outcome: Outcome, truth: np.ndarray, sampling: Sampling) -> dict[str, float]:
    from sklearn import metrics

    target, predicted, probabilities = outcome
    figures = _columns("accuracy", sampling.of_share(predicted == truth))
    if target.is_ordered:
        bands_off = Estimate.mean_of(np.abs(predicted - truth).astype(float))
        value, low, high = sampling.around(bands_off, least_error=1 / sampling.count())
        figures |= _columns("band_mae", Interval(value, max(low, 0), min(high, len(target.classes) - 1)))
    scored = scored_classes(truth).tolist()
    is_binary = len(target.classes) == 2
    # With two classes, PR AUC and F1 are the rarer one's.
    wanted = [int(np.argmin(target.prior))] if is_binary else scored
    precisions = [metrics.average_precision_score(truth == own, probabilities[:, own]) for own in wanted]
    return figures | {
        "pr_auc": np.mean(precisions) if scored else np.nan,
        "f1": metrics.f1_score(truth, predicted, labels=wanted, average="macro") if is_binary else np.nan,
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        "micro_f1": metrics.f1_score(truth, predicted, average="micro"),
        "mcc": metrics.matthews_corrcoef(truth, predicted),
        "kappa": metrics.cohen_kappa_score(truth, predicted),
        "log_loss": metrics.log_loss(truth, probabilities, labels=np.arange(len(target.classes))),
        "ece": calibration_error(probabilities, truth),
        "classes_left_out": len(target.classes) - len(scored),
    }


def _number_metrics(outcome: Outcome, truth: np.ndarray, sampling: Sampling) -> dict[str, float]:
    _, predicted, ends = outcome
    errors = np.abs(predicted - truth)
    return _columns("mae", sampling.of_positive(Estimate.mean_of(errors))) | {
        "rmse": np.sqrt(np.square(errors).mean()),
        "pearson_r": np.corrcoef(truth, predicted)[0, 1] if np.ptp(predicted) else np.nan,
        "coverage": np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])),
    }
