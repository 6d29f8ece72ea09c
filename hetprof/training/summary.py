"""A table of scores as text."""

import pandas as pd

from hetprof.training.metrics import interval, verdicts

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
_CAVEATS = {"validation": " (they also steered training, so these are a little flattering)"}


def format_scores(metrics: pd.DataFrame, split: str, model: str | None = None) -> str:
    """A table per target, and then the verdicts on `model`."""
    parts = []
    for target, rows in metrics.groupby("target", sort=False):
        shown = {heading: rows.apply(_cell, axis=1, metric=m) for m, heading in _HEADINGS.items() if _has(rows, m)}
        table = pd.DataFrame(shown).set_axis(list(rows.model)).to_string()
        parts.append(f"{target}, on {rows.users.iloc[0]:,} {split} users{_CAVEATS.get(split, '')}:\n{table}")
    return "\n\n".join([*parts, "\n".join(verdicts(metrics, model))]).rstrip()


def _has(rows: pd.DataFrame, metric: str) -> bool:
    return metric in rows and bool(rows[metric].notna().any())


def _cell(row: pd.Series, metric: str) -> str:
    if pd.isna(row[metric]):
        return "-"
    style = ",.0f" if abs(row[metric]) >= 1000 else ".1f" if metric == "fit_seconds" else ".3f"
    return interval(row, metric, style) if f"{metric}_low" in row else f"{row[metric]:{style}}"
