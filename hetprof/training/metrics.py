"""Scores of predictions, their 95% intervals, and what they say beside the baselines."""

import warnings
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from hetprof.training.targets import Target

BASELINES = ("majority", "linear", "trees")
RIVALS = {"linear": "the linear baseline", "trees": "the trees baseline"}
"""A verdict is against the better of these."""
FEWEST_TO_JUDGE = 10
"""Resampling fewer users gives intervals that are far too narrow."""
_RESAMPLES, _FEWEST_RESAMPLES, _RESAMPLING_BUDGET = 1_000, 200, 20_000_000

Statistic = Callable[[np.ndarray], np.ndarray]
"""From (resamples, users) counts to one figure per resample."""


class Outcome(NamedTuple):
    """One target's predictions for some users."""

    target: Target
    predicted: np.ndarray
    """Class numbers, or values in the labels' units."""
    spread: np.ndarray
    """(users, classes) probabilities, or (users, 2) ends of the 90% interval."""

    def select(self, rows: np.ndarray) -> "Outcome":
        return Outcome(self.target, self.predicted[rows], self.spread[rows])


def headline(target: Target) -> str:
    """The metric that verdicts rest on."""
    return "auc" if target.classes else "r2"


def score_table(outcomes: Mapping[str, list[Outcome]], values: np.ndarray) -> pd.DataFrame:
    """A row per target and model. `values` are encoded labels, (users, targets).

    Intervals come from resampling users. All models share the resamples, so each `lead_over_…` is paired.
    """
    rows = []
    for n, column in enumerate(values.T):
        known = np.flatnonzero(~np.isnan(column))
        if not len(known):
            continue
        own = {model: results[n].select(known) for model, results in outcomes.items()}
        target = next(iter(own.values())).target
        truth = column[known].astype(int) if target.classes else column[known] * target.scale + target.mean
        draws = _resample({model: _statistics(outcome, truth) for model, outcome in own.items()}, target, len(truth))
        for model, outcome in own.items():
            row = {"target": target.name, "model": model, "users": len(truth)}
            main = draws[model][headline(target)]
            leads = {f"lead_over_{b}": main - draws[b][headline(target)] for b in BASELINES if b in own and b != model}
            for metric, figures in (draws[model] | leads).items():
                valid = figures[1:][np.isfinite(figures[1:])]
                low, high = np.quantile(valid, [0.025, 0.975]) if len(valid) else (np.nan, np.nan)
                row |= {metric: figures[0], f"{metric}_low": low, f"{metric}_high": high}
            rows.append(row | _other_metrics(outcome, truth))
    return pd.DataFrame(rows)


def verdicts(table: pd.DataFrame, model: str | None) -> list[str]:
    """The model's rows of `score_table` in plain words."""
    return [_verdict(row) for _, row in table.iterrows() if row.model == model]


def best_rival(row: pd.Series) -> str:
    """The baseline that this row's model leads by least; empty if there is none."""
    leads = {name: row.get(f"lead_over_{name}") for name in RIVALS}
    return min((name for name in leads if pd.notna(leads[name])), key=lambda name: leads[name], default="")


def _verdict(row: pd.Series) -> str:
    metric, label = ("auc", "AUC") if pd.notna(row.get("accuracy")) else ("r2", "R²")
    if pd.isna(row[metric]) or row.users < FEWEST_TO_JUDGE:
        return f"{row.target}: too few held-out users ({row.users}) to tell how good {row.model} is."
    text = f"{row.target}: {row.model} reaches {label} {interval(row, metric)} on {row.users:,} held-out users."
    rival = best_rival(row)
    for baseline, name in (("majority", "guessing"), (rival, RIVALS.get(rival, ""))):
        lead = f"lead_over_{baseline}"
        if pd.notna(row.get(lead)):
            if row[f"{lead}_low"] > 0:
                finding = "beats"
            else:
                finding = "is ahead of, but does not clearly beat," if row[lead] > 0 else "does not beat"
            text += f" It {finding} {name}: {interval(row, lead, '+.3f')}."
    return text


def interval(row: pd.Series, metric: str, style: str = ".3f") -> str:
    return f"{row[metric]:{style}} ({row[f'{metric}_low']:{style}} to {row[f'{metric}_high']:{style}})"


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Ten-bin expected calibration error of the likeliest class."""
    confidence = probabilities.max(1)
    gaps = np.bincount((confidence * 10).astype(int), (probabilities.argmax(1) == truth) - confidence)
    return float(np.abs(gaps).sum() / len(truth))


def _resample(
    statistics: Mapping[str, dict[str, Statistic]], target: Target, users: int
) -> dict[str, dict[str, np.ndarray]]:
    """Each statistic on the users as they are, and then on each resample."""
    total = int(np.clip(_RESAMPLING_BUDGET // (users * len(target.prior)), _FEWEST_RESAMPLES, _RESAMPLES))
    rng, at_once = np.random.default_rng(0), max(1, 1_000_000 // users)
    parts: dict[str, dict[str, list[np.ndarray]]] = {model: {name: [] for name in s} for model, s in statistics.items()}
    for size in [0] + [min(at_once, total - done) for done in range(0, total, at_once)]:
        counts = rng.poisson(size=(size, users)).astype(float) if size else np.ones((1, users))
        with np.errstate(divide="ignore", invalid="ignore"):
            for model, own in statistics.items():
                for name, statistic in own.items():
                    figures = statistic(counts)
                    parts[model][name].append(np.where(np.isfinite(figures), figures, np.nan))
    return {model: {name: np.concatenate(p) for name, p in own.items()} for model, own in parts.items()}


def _statistics(outcome: Outcome, truth: np.ndarray) -> dict[str, Statistic]:
    def mean(values: np.ndarray) -> Statistic:
        return lambda counts: counts @ values / counts.sum(1)

    if outcome.target.classes:
        bands = {"band_mae": mean(np.abs(outcome.predicted - truth))} if outcome.target.is_ordered else {}
        return {"auc": _macro_auc(outcome.spread, truth), "accuracy": mean(outcome.predicted == truth)} | bands
    errors, centred = outcome.predicted - truth, truth - truth.mean()

    def r2(counts: np.ndarray) -> np.ndarray:
        return 1 - mean(errors**2)(counts) / (mean(centred**2)(counts) - mean(centred)(counts) ** 2)

    return {"r2": r2, "mae": mean(np.abs(errors))}


def _macro_auc(probabilities: np.ndarray, truth: np.ndarray) -> Statistic:
    """One-vs-rest ROC AUC, averaged over the classes present. Users are sorted once, for all resamples."""
    classes = []
    for present in np.unique(truth)[: 1 if probabilities.shape[1] == 2 else None]:
        own, members, others = probabilities[:, present], truth == present, np.flatnonzero(truth != present)
        others = others[np.argsort(own[others])]
        classes.append((members, others, *(np.searchsorted(own[others], own[members], s) for s in ("left", "right"))))

    def auc(counts: np.ndarray) -> np.ndarray:
        figures = []
        for members, others, below, up_to in classes:
            passed, weights = np.pad(counts[:, others].cumsum(1), ((0, 0), (1, 0))), counts[:, members]
            figures.append(
                (weights * (passed[:, below] + passed[:, up_to])).sum(1) / 2 / weights.sum(1) / passed[:, -1]
            )
        return np.nansum(figures, axis=0) / np.isfinite(figures).sum(0)

    return auc


def _other_metrics(outcome: Outcome, truth: np.ndarray) -> dict[str, float]:
    from sklearn import metrics

    target, predicted, spread = outcome
    with warnings.catch_warnings(action="ignore"):  # a figure that is undefined for these users is NaN or 0
        if not target.classes:
            return {
                "rmse": metrics.root_mean_squared_error(truth, predicted),
                "pearson_r": np.corrcoef(truth, predicted)[0, 1] if np.ptp(predicted) else np.nan,
                "coverage": np.mean((spread[:, 0] <= truth) & (truth <= spread[:, 1])),
            }
        # With two classes, PR AUC and F1 are the rarer one's.
        scored = [int(np.argmin(target.prior))] if len(target.classes) == 2 else np.unique(truth).tolist()
        return {
            "pr_auc": np.mean([metrics.average_precision_score(truth == c, spread[:, c]) for c in scored]),
            "f1": metrics.f1_score(truth, predicted, labels=scored, average="macro") if len(scored) == 1 else np.nan,
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
            "micro_f1": metrics.f1_score(truth, predicted, average="micro"),
            "mcc": metrics.matthews_corrcoef(truth, predicted),
            "kappa": metrics.cohen_kappa_score(truth, predicted),
            "log_loss": metrics.log_loss(truth, spread, labels=np.arange(len(target.classes))),
            "ece": calibration_error(spread, truth),
        }
