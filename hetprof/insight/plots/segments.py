"""Held-out scores by activity level and by group."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from hetprof.insight import groups
from hetprof.insight.plots.style import BASELINE, CARD, GUESS, MODEL, MUTED, Chart, card, headed, shorten, styled
from hetprof.insight.runs import Fitted
from hetprof.tables import Source


@styled
def activity(model: Fitted, target: str | None = None) -> Chart:
    """The score at each level of activity, above the shares of held-out and unlabelled users at that level.

    Parameters
    ----------
    model : Profiler
        A fitted one.
    target : str, optional
        By default the first.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> hetprof.plots.activity(model).savefig("activity.png")
    """
    table = groups.by_activity(model, target)
    figure = Chart(CARD, layout="constrained")
    headed(figure, "Score by activity")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    levels = np.arange(len(table))
    metric, label, chance = _measure(table)
    above.axhline(chance, color=GUESS, linestyle="--", linewidth=1)
    above.vlines(levels, table[f"{metric}_low"], table[f"{metric}_high"], color=MODEL, alpha=0.35, linewidth=2)
    above.plot(levels, table[metric], "o-", color=MODEL, markersize=4.5)
    above.set_ylabel(label)
    for level in np.flatnonzero(table[metric].isna()):
        above.text(level, 0.5, "not\nscored", transform=above.get_xaxis_transform(), ha="center", color=MUTED, size=8)
    aside = 0.17 if table.unlabelled_share.notna().any() else 0
    below.bar(levels - aside, table.held_out_share, 0.32, color=MODEL, label="held-out")
    if aside:
        below.bar(levels + aside, table.unlabelled_share, 0.32, color=BASELINE, label="unlabelled")
    below.set(xlabel="events per user", ylabel="users", xlim=(-0.6, len(table) - 0.4))
    below.set_xticks(levels, list(table.events), size=8 if len(table) < 5 else 6.5)
    below.yaxis.set_major_formatter(PercentFormatter(1, 0))
    below.legend(loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2, borderpad=0, handlelength=0.8)
    for axes in (above, below):
        axes.grid(True, axis="y")
    return figure


@styled
def group_scores(model: Fitted, column: str, target: str | None = None, users: Source | None = None) -> Chart:
    """The score for each value of a label column, or of a column of the `users` table, with 95% intervals.

    Parameters
    ----------
    model : Profiler
        A fitted one.
    column : str
    target : str, optional
        By default the first.
    users : table, optional

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> hetprof.plots.group_scores(model, "tier").savefig("group_scores.png")
    """
    table = groups.by_group(model, column, target, users)
    figure, axes = card(f"Score by {column}", size=(5, 1.2 + 0.3 * len(table)))
    if table.empty:
        axes.set_axis_off()
        axes.text(0, 0.5, "No group has five held-out users.")
    else:
        _draw_groups(axes, table)
    return figure


def _draw_groups(axes: Axes, table: pd.DataFrame) -> None:
    rows = np.arange(len(table))
    metric, label, chance = _measure(table)
    axes.axvline(chance, color=GUESS, linestyle="--", linewidth=1)
    axes.hlines(rows, table[f"{metric}_low"], table[f"{metric}_high"], color=MODEL, alpha=0.35, linewidth=2)
    axes.plot(table[metric], rows, "o", color=MODEL, markersize=4.5)
    axes.set_yticks(rows, [f"{shorten(row.group, 22)} ({row.users:,})" for row in table.itertuples()])
    axes.set(xlabel=label, ylim=(len(table) - 0.5, -0.5))
    axes.grid(True, axis="x")


def _measure(table: pd.DataFrame) -> tuple[str, str, float]:
    """The column, its name, and what guessing scores."""
    return ("auc", "AUC", 0.5) if "auc" in table else ("r2", "R²", 0.0)
