"""Tables of scores as text."""

import math

import pandas as pd

from hetprof.training.assessment import VALIDATION
from hetprof.training.verdicts import interval, verdicts

_HEADINGS = {
    "auc": "AUC (95% interval)",
    "accuracy": "accuracy (95% interval)",
    "band_mae": "bands off (95% interval)",
    "macro_f1": "macro-F1",
    "mcc": "MCC",
    "ece": "ECE",
    "r2": "R² (95% interval)",
    "mae": "MAE (95% interval)",
    "rmse": "RMSE",
    "pearson_r": "r",
    "coverage": "coverage",
    "fit_seconds": "seconds",
}
_IN_LABEL_UNITS = ("mae", "rmse")
_CAVEATS = {VALIDATION: " (they also steered training, so these are a little flattering)"}
_MOST_CLASSES = 12


def format_scores(
    metrics: pd.DataFrame, split: str, model: str | None = None, by_class: pd.DataFrame | None = None
) -> str:
    """A table per target, with its largest classes' shares from `by_class`, and then the verdicts on `model`."""
    parts = []
    for target, rows in metrics.groupby("target", sort=False):
        shown = {heading: rows.apply(_cell, axis=1, metric=m) for m, heading in _HEADINGS.items() if _has(rows, m)}
        table = pd.DataFrame(shown).set_axis(list(rows.model)).to_string()
        parts.append(f"{target}, on {rows.users.iloc[0]:,} {split} users{_CAVEATS.get(split, '')}:\n{table}")
        if by_class is not None and len(classes := by_class[by_class.target == target]):
            parts.append(_class_lines(classes.nlargest(_MOST_CLASSES, "users").sort_index()))
    return "\n\n".join([*parts, "\n".join(verdicts(metrics, model))]).rstrip()


def number_style(metric: str, value: float) -> str:
    """A format. A figure in the labels' units may be of any size, and keeps three digits or more."""
    if metric == "fit_seconds":
        return ".1f"
    if abs(value) >= 1000:
        return ",.0f"
    if metric in _IN_LABEL_UNITS and 0 < abs(value) < 0.1:
        return f".{2 - math.floor(math.log10(abs(value)))}f"
    return ".3f"


def _class_lines(classes: pd.DataFrame) -> str:
    columns = {
        "users": classes.users.map("{:,}".format),
        "true share (95% interval)": classes.apply(interval, axis=1, metric="true_share", style=".1%"),
        "predicted share": classes.predicted_share.map("{:.1%}".format),
        "ECE": classes.apply(_cell, axis=1, metric="ece"),
        "AUC": classes.apply(_cell, axis=1, metric="auc"),
    }
    return pd.DataFrame(columns).set_axis(list(classes.label)).to_string()


def _has(rows: pd.DataFrame, metric: str) -> bool:
    return metric in rows and bool(rows[metric].notna().any())


def _cell(row: pd.Series, metric: str) -> str:
    if pd.isna(row[metric]):
        return "-"
    style = number_style(metric, row[metric])
    return interval(row, metric, style) if f"{metric}_low" in row else f"{row[metric]:{style}}"
