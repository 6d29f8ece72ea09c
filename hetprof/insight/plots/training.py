"""How training went."""

from itertools import cycle

import pandas as pd
from matplotlib.ticker import MaxNLocator

from hetprof.errors import InputError
from hetprof.insight.plots.style import PALETTE, Chart, card, styled
from hetprof.insight.runs import Fitted, run_of


@styled
def learning_curves(model: Fitted) -> Chart:
    """Each network's loss per user, summed over the targets. A dot marks its best epoch.

    Parameters
    ----------
    model : Profiler
        A fitted one.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> hetprof.plots.learning_curves(model).savefig("learning_curves.png")
    """
    run = run_of(model)
    if not run.history:
        raise InputError(f"This {run.recipe.model} model was not trained in epochs, so it has no learning curves.")
    history = pd.DataFrame([{"member": run.recipe.model} | record for record in run.history])
    figure, axes = card("Learning curves", "epoch", "loss per user")
    for (name, epochs), colour in zip(history.groupby("member", sort=False), cycle(PALETTE)):
        best = [int(epochs.validation_loss.argmin())]
        axes.plot(epochs.epoch, epochs.train_loss, ":", color=colour, label=f"{name}, training")
        axes.plot(epochs.epoch, epochs.validation_loss, "o-", color=colour, markevery=best, label=f"{name}, validation")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.grid(True)
    figure.legend(loc="outside lower center", ncols=2, columnspacing=1, fontsize=8)
    return figure
