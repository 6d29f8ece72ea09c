"""What goes with a class, and what moved one user's prediction."""

import calendar

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from hetprof.errors import InputError, unknown
from hetprof.insight import drivers as measured
from hetprof.insight.plots.style import BASELINE, MODEL, MUTED, RULE, SIGNED, Chart, card, shorten, styled
from hetprof.insight.runs import Fitted, class_names, find_target, run_of


@styled
def drivers(model: Fitted, target: str | None = None, label: str | None = None, top: int = 12) -> Chart:
    """The things that go most with one class; by default the last class, or "higher" for a number.

    Parameters
    ----------
    model : Profiler
        A fitted one.
    target : str, optional
        By default the first.
    label : str, optional
        A class; by default the last. For a number, "higher" or "lower".
    top : int, default 12

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> hetprof.plots.drivers(model, "group", "b").savefig("drivers.png")
    """
    table = measured.drivers(model, target, top)
    label = _label(model, target, label)
    rows = table[table.label == label].sort_values("shift", key=abs, ascending=False, kind="stable").head(top)
    return _bars(rows, "shift", f"What goes with “{label}”", "shift in the prediction among users who have it")


@styled
def explanation(table: pd.DataFrame, target: str | None = None) -> Chart:
    """The effects in a table from `Profiler.explain`, for one target; by default the first.

    Parameters
    ----------
    table : DataFrame
    target : str, optional
        By default the first.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> hetprof.plots.explanation(model.explain("u0001")).savefig("explanation.png")
    """
    if not isinstance(table, pd.DataFrame) or "effect" not in table:
        raise InputError("This plot takes the table that Profiler.explain returns.")
    if table.empty:
        return _bars(table, "effect", "Nothing moves this prediction", "")
    if target is not None and target not in set(table.target):
        raise unknown("target", target, table.target.unique())
    rows = table[table.target == (target or table.target.iloc[0])]
    title = f"Why {rows.target.iloc[0]} is “{rows.prediction.iloc[0]}”"
    return _bars(rows, "effect", title, "the prediction, minus what it is without this")


def rhythm(model: Fitted, target: str | None = None, label: str | None = None) -> Chart:
    """The hour × weekday heat map of one class; by default the last class, or "higher" for a number.

    Parameters
    ----------
    model : Profiler
        A fitted one.
    target : str, optional
        By default the first.
    label : str, optional
        A class; by default the last. For a number, "higher" or "lower".

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> hetprof.plots.rhythm(model, "group", "b").savefig("rhythm.png")
    """
    table = measured.rhythm(model, target)
    label = _label(model, target, label)
    in_points = bool(find_target(run_of(model), target)[1].classes)
    return draw_rhythm(table.loc[label if in_points else "higher"], in_points)


@styled
def draw_rhythm(shifts: pd.DataFrame, in_points: bool) -> Chart:
    """Its layout is fixed, which halves the time that a report spends on one per class."""
    values = shifts.to_numpy() * (100 if in_points else 1)
    limit = np.nanmax(np.abs(values), initial=0) or 1
    figure = Chart((4.0, 1.75))
    axes = figure.add_axes((0.085, 0.13, 0.765, 0.74))
    scale = figure.add_axes((0.865, 0.13, 0.022, 0.74))
    colours = SIGNED.with_extremes(bad=RULE)
    image = axes.imshow(values, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
    axes.set_xticks(np.arange(0, 24, 6), [f"{hour:02}:00" for hour in range(0, 24, 6)], size=8)
    axes.set_yticks(range(7), list(calendar.day_abbr), size=8)
    axes.spines[:].set_visible(False)
    unit = "in percentage points" if in_points else "in the target's units"
    figure.text(0.085, 0.91, f"shift {unit}; grey: under five users", size=8, color=MUTED)
    figure.colorbar(image, scale, ticks=MaxNLocator(3, symmetric=True), format="{x:,.5g}")
    scale.tick_params(labelsize=8)
    scale.spines[:].set_visible(False)
    return figure


def _label(model: Fitted, target: str | None, label: str | None) -> str:
    run = run_of(model)
    _, found = find_target(run, target)
    labels = list(class_names(run, found).values()) if found.classes else ["lower", "higher"]
    if label is not None and str(label) not in labels:
        raise unknown(f"label of {found.name} named", str(label), labels)
    return labels[-1] if label is None else str(label)


def _bars(rows: pd.DataFrame, column: str, title: str, measure: str) -> Chart:
    figure, axes = card(title, measure, size=(6.5, 1.1 + 0.23 * len(rows)))
    names = [shorten(f"{row.kind}: {row.value} {row.title}", 38) for row in rows.itertuples()]
    axes.barh(range(len(rows)), rows[column], 0.7, color=[MODEL if size > 0 else BASELINE for size in rows[column]])
    axes.set_yticks(range(len(rows)), names)
    axes.invert_yaxis()
    axes.grid(True, axis="x")
    return figure
