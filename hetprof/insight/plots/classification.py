"""How a class target was predicted for the held-out users."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hetprof.errors import InputError
from hetprof.insight.plots.style import (
    BASELINE,
    GUESS,
    INK,
    MODEL,
    PALETTE,
    RISING,
    Chart,
    card,
    shorten,
    styled,
    unit_square,
)
from hetprof.insight.runs import Fitted, class_names, evaluation_of, run_of
from hetprof.training.assessment import Evaluation, Outcome
from hetprof.training.auc import scored_classes
from hetprof.training.class_scores import calibration_error

_GRID = np.linspace(0, 1, 201)
_MAX_COUNTED_CLASSES = 13
_MAX_NAMED_CLASSES = 25
_USERS_PER_BIN = 20

Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From who is in a class, and their probabilities, to heights over `_GRID`."""


@styled
def confusion(model: Fitted, target: str | None = None) -> Chart:
    """Users by true and predicted class, shaded by their share of the true class.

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
    >>> hetprof.plots.confusion(model, "group").savefig("confusion.png")
    """
    evaluation = _evaluation(model, target)
    names = class_names(run_of(model), evaluation.target)
    count = len(names)
    order = list(names)
    cells = np.bincount(evaluation.truth * count + evaluation.outcome.predicted, minlength=count**2)
    cells = cells.reshape(count, count)[order][:, order]
    shares = cells / np.maximum(cells.sum(1, keepdims=True), 1)
    figure, axes = card("Confusion matrix", "predicted", "true")
    axes.imshow(shares, cmap=RISING, vmin=0, vmax=1, aspect="auto", interpolation="none")
    ticks = range(0, count, -(-count // _MAX_NAMED_CLASSES))
    labels = [shorten(names[order[n]], 18) for n in ticks]
    size = 9 if count <= 6 else 7.5 if count <= _MAX_COUNTED_CLASSES else 5.5
    crowded = max(map(len, labels)) * len(labels) > 36
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(ticks, labels, size=size, **slant)
    axes.set_yticks(ticks, labels, size=size)
    axes.spines[:].set_visible(False)
    if count <= _MAX_COUNTED_CLASSES:
        for row, column in np.argwhere(cells >= (count > 4)):
            colour = "white" if shares[row, column] > 0.6 else INK
            text = f"{cells[row, column]:,}"
            fitting = min(size + 3 * (count <= 4), 280 / count / len(f"{cells.max():,}"))
            axes.text(column, row, text, ha="center", va="center", color=colour, size=fitting, in_layout=False)
    return figure


@styled
def roc(model: Fitted, target: str | None = None) -> Chart:
    """For the rarer of two classes, or the mean over classes with each one drawn faintly behind.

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
    >>> hetprof.plots.roc(model, "group").savefig("roc.png")
    """
    from sklearn.metrics import roc_curve

    figure, axes = card("ROC curve", "false positive rate", "true positive rate")
    _draw_curves(axes, model, target, "auc", lambda members, p: np.interp(_GRID, *roc_curve(members, p)[:2]))
    axes.plot([0, 1], [0, 1], color=GUESS, linestyle="--", linewidth=1, label="guessing")
    _legend(axes, "lower right")
    return figure


@styled
def precision_recall(model: Fitted, target: str | None = None) -> Chart:
    """For the rarer of two classes, or the mean over classes with each one drawn faintly behind.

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
    >>> hetprof.plots.precision_recall(model, "group").savefig("precision_recall.png")
    """
    from sklearn.metrics import precision_recall_curve

    def curve(members: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        precision, recall, _ = precision_recall_curve(members, probabilities)
        return precision[-2::-1][np.searchsorted(recall[-2::-1], np.maximum(_GRID, 1e-9))]

    figure, axes = card("Precision and recall", "recall", "precision")
    share = _draw_curves(axes, model, target, "pr_auc", curve)
    axes.axhline(share, color=GUESS, linestyle="--", linewidth=1, label="guessing")
    _legend(axes, "best")
    return figure


@styled
def reliability(model: Fitted, target: str | None = None) -> Chart:
    """How often the likeliest class is right, against its probability, with 95% intervals.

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
    >>> hetprof.plots.reliability(model, "group").savefig("reliability.png")
    """
    evaluation = _evaluation(model, target)
    probabilities = evaluation.outcome.spread
    truth = evaluation.truth
    confidence = probabilities.max(1)
    right = probabilities.argmax(1) == truth
    bins = int(np.clip(len(truth) // _USERS_PER_BIN, 1, 10))
    borders = np.quantile(confidence, np.arange(1, bins) / bins)
    _, member_of, users = np.unique(np.searchsorted(borders, confidence), return_inverse=True, return_counts=True)
    stated = np.bincount(member_of, confidence) / users
    in_bins = [
        evaluation.select(member_of == number).sampling.of_share(right[member_of == number])
        for number in range(len(users))
    ]
    observed, low, high = np.transpose(in_bins)
    figure, axes = card("Reliability", "probability given to the likeliest class", "share that were right")
    axes.plot([0, 1], [0, 1], color=GUESS, linestyle="--", linewidth=1, label="perfectly calibrated")
    axes.vlines(stated, low, high, color=MODEL, alpha=0.35, linewidth=2)
    label = f"{run_of(model).recipe.model}, ECE {calibration_error(probabilities, truth):.3f}"
    axes.plot(stated, observed, "o-", color=MODEL, markersize=4.5, label=label)
    unit_square(axes)
    _legend(axes, "lower right" if stated.mean() < 0.5 else "upper left")
    return figure


@styled
def coverage(model: Fitted, target: str | None = None) -> Chart:
    """The accuracy if only the surest users get a label, as with `predict(min_confidence=...)`.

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
    >>> hetprof.plots.coverage(model, "group").savefig("coverage.png")
    """
    evaluation = _evaluation(model, target)
    truth = evaluation.truth
    figure, axes = card("Accuracy against coverage", "share of users labelled, surest first", "accuracy")
    for name, outcome, colour in _contenders(evaluation):
        confidence = outcome.confidence
        order = np.argsort(-confidence, kind="stable")
        # A threshold takes all equally sure users or none, and a handful of users say nothing.
        kept = np.flatnonzero(np.diff(confidence[order], append=-1)) + 1
        kept = kept[kept >= min(10, len(truth))]
        kept = kept[np.unique(np.linspace(0, len(kept) - 1, len(_GRID)).astype(int))]
        accuracy = (outcome.predicted == truth)[order].cumsum()[kept - 1] / kept
        axes.plot(kept / len(truth), accuracy, color=colour, label=name, marker="o", markersize=3, markevery=[-1])
    guessed = np.bincount(truth).max() / len(truth)
    axes.axhline(guessed, color=GUESS, linestyle="--", linewidth=1, label="always the commonest class")
    unit_square(axes)
    _legend(axes, "lower left" if guessed > 0.35 else "best")
    return figure


def _evaluation(model: Fitted, target: str | None) -> Evaluation:
    evaluation = evaluation_of(run_of(model), target)
    if not evaluation.target.classes:
        raise InputError(f"{evaluation.target.name} is a number, and this plot is for classes. Use predicted_vs_true.")
    return evaluation


def _contenders(evaluation: Evaluation) -> Iterator[tuple[str, Outcome, str]]:
    """The baselines, and then the model, which is drawn over it."""
    own, *baselines = evaluation.outcomes
    if "linear" in baselines:
        yield "linear", evaluation.outcomes["linear"], BASELINE
    if "trees" in baselines:
        yield "trees", evaluation.outcomes["trees"], PALETTE[2]
    yield own, evaluation.outcome, MODEL


def _draw_curves(axes: Axes, model: Fitted, target: str | None, metric: str, curve: Curve) -> float:
    """Returns the mean share of users in the classes drawn."""
    run = run_of(model)
    evaluation = _evaluation(model, target)
    found = evaluation.target
    truth = evaluation.truth
    classes = scored_classes(truth).tolist()
    unit_square(axes)
    if not classes:
        axes.set_title("No class has enough held-out users to score.", size=8.5, weight="normal")
        return np.nan
    subject = f"mean of {len(classes)} classes, each against the rest"
    if len(found.classes) == 2:
        classes = [int(np.argmin(found.prior))]
        subject = f"finding “{shorten(class_names(run, found)[classes[0]], 30)}”"
    axes.set_title(subject, size=8.5, weight="normal")
    areas = run.metrics[run.metrics.target == found.name].set_index("model")[metric]
    for name, outcome, colour in _contenders(evaluation):
        heights = np.array([curve(truth == c, outcome.spread[:, c]) for c in classes])
        if colour == MODEL and 1 < len(classes) <= _MAX_COUNTED_CLASSES:
            axes.plot(_GRID, heights.T, color=MODEL, alpha=0.13, linewidth=0.8, zorder=1)
        axes.plot(_GRID, heights.mean(0), color=colour, linewidth=1.8, label=f"{name}, area {areas[name]:.3f}")
    return float(np.isin(truth, classes).mean() / len(classes))


def _legend(axes: Axes, where: Any) -> None:
    axes.legend(loc=where, frameon=True, edgecolor="none", framealpha=0.85).set_in_layout(False)
