"""Tables of scores, with 95% intervals."""

import warnings
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from hetprof.training.assessment import Evaluation, Outcome
from hetprof.training.auc import MacroAUC, scored_classes
from hetprof.training.class_scores import calibration_error
from hetprof.training.r2 import R2
from hetprof.training.targets import Target
from hetprof.training.uncertainty import Estimate, Interval, Sampling

BASELINES = ("majority", "linear", "trees")


def headline(target: Target) -> str:
    """The metric that verdicts rest on."""
    return "auc" if target.classes else "r2"


def score_table(evaluations: Iterable[Evaluation]) -> pd.DataFrame:
    """A row per target and model. Each `lead_over_…` is paired: it compares two models user by user."""
    rows = [row for evaluation in evaluations for row in _rows(evaluation)]
    return pd.DataFrame(rows) if rows else pd.DataFrame({"target": [], "model": []}, dtype=str)


def _rows(evaluation: Evaluation) -> list[dict[str, object]]:
    truth = evaluation.truth
    sampling = evaluation.sampling
    interval_of: Callable[[Estimate], Interval]
    lead_of: Callable[[Estimate, Estimate], Interval]
    if evaluation.target.classes:
        auc = MacroAUC(truth, scored_classes(truth), evaluation.folds, sampling)
        estimates = {model: auc.estimate(outcome.spread) for model, outcome in evaluation.outcomes.items()}
        interval_of = auc.interval
        lead_of = auc.lead
        others_of = _class_metrics
    else:
        r2 = R2(truth, sampling)
        estimates = {model: r2.estimate(outcome.predicted) for model, outcome in evaluation.outcomes.items()}
        interval_of = r2.interval
        lead_of = r2.lead
        others_of = _number_metrics

    rows = []
    for model, outcome in evaluation.outcomes.items():
        row: dict[str, object] = {"target": evaluation.target.name, "model": model, "users": len(truth)}
        value, low, high = interval_of(estimates[model])
        high = np.minimum(value + sampling.headroom * (high - value), 1)
        row |= Interval(value, low, high).columns(headline(evaluation.target))
        with warnings.catch_warnings(action="ignore"):  # a figure that is undefined for these users is NaN or 0
            row |= others_of(outcome, truth, sampling)
        for baseline in BASELINES:
            if baseline in estimates and baseline != model:
                row |= lead_of(estimates[model], estimates[baseline]).columns(f"lead_over_{baseline}")
        rows.append(row)
    return rows


def _class_metrics(outcome: Outcome, truth: np.ndarray, sampling: Sampling) -> dict[str, float]:
    from sklearn import metrics

    target, predicted, probabilities = outcome
    figures = sampling.of_share(predicted == truth).columns("accuracy")
    if target.is_ordered:
        bands_off = Estimate.mean_of(np.abs(predicted - truth).astype(float))
        value, low, high = sampling.around(bands_off, least_error=1 / sampling.count())
        figures |= Interval(value, max(low, 0), min(high, len(target.classes) - 1)).columns("band_mae")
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
    return sampling.of_positive(Estimate.mean_of(errors)).columns("mae") | {
        "rmse": np.sqrt(np.square(errors).mean()),
        "pearson_r": np.corrcoef(truth, predicted)[0, 1] if np.ptp(predicted) else np.nan,
        "coverage": np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])),
    }
