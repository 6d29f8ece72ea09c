"""How a numeric target was predicted for the held-out users."""

import numpy as np

from hetprof.errors import InputError
from hetprof.insight.plots.style import BASELINE, GUESS, MODEL, Chart, card, styled
from hetprof.insight.runs import Fitted, evaluation_of, run_of

_MAX_POINTS = 3_000


@styled
def predicted_vs_true(model: Fitted, target: str | None = None) -> Chart:
    """A dot per user, coloured by whether the 90% interval held the true value.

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
    >>> hetprof.plots.predicted_vs_true(model, "spend").savefig("predicted_vs_true.png")
    """
    evaluation = evaluation_of(run_of(model), target)
    if evaluation.target.classes:
        raise InputError(f"{evaluation.target.name} has classes, and this plot is for numbers. Use confusion.")
    truth = evaluation.truth
    _, predicted, ends = evaluation.outcome
    inside = (ends[:, 0] <= truth) & (truth <= ends[:, 1])
    drawn = np.random.default_rng(0).permutation(len(truth)) < _MAX_POINTS
    figure, axes = card("Predicted against true", "true", "predicted")
    for rows, colour, name in ((inside, MODEL, "inside the 90% interval"), (~inside, BASELINE, "outside")):
        points = (truth[rows & drawn], predicted[rows & drawn])
        label = f"{name}: {rows.mean():.0%}"
        axes.scatter(*points, s=13, color=colour, alpha=0.6, linewidths=0, rasterized=True, label=label)
    span = [min(truth.min(), predicted.min()), max(truth.max(), predicted.max())]
    axes.plot(span, span, color=GUESS, linestyle="--", linewidth=1)
    axes.grid(True)
    figure.legend(loc="outside lower center", ncols=2, handletextpad=0.1, columnspacing=1)
    return figure
