"""t-SNE maps of users, coloured by label. Held-out users are solid, and those the model learned from are faint."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from hetprof.errors import InputError
from hetprof.insight.groups import in_ranges
from hetprof.insight.layout import layout
from hetprof.insight.plots.style import GUESS, PALETTE, RULE, Chart, headed, shorten, styled
from hetprof.insight.runs import Fitted, class_names, find_target, run_of
from hetprof.run import Run
from hetprof.training.bands import natural_order
from hetprof.training.targets import Target

_MAX_ORDERED_CLASSES = 14
_SIZE = (4.6, 4.2)


@styled
def embedding_map(model: Fitted, target: str | None = None) -> Chart:
    """The user embeddings.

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
    >>> hetprof.plots.embedding_map(model).savefig("embedding_map.png")
    """
    run = run_of(model)
    if "user" not in layout(run).points:
        raise InputError(f"This {run.recipe.model} model gives all users the same embedding, so there is no map.")
    return _maps(run, target, "User embeddings", ["user"])


@styled
def pattern_maps(model: Fitted, target: str | None = None) -> Chart:
    """Each calendar pattern, as in the CalendarGNN paper's figure 5.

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
    >>> calendar = hetprof.Profiler("calendar", "group", epochs=1, test_size=0.25).fit(data)
    >>> hetprof.plots.pattern_maps(calendar).savefig("pattern_maps.png")
    """
    run = run_of(model)
    if not layout(run).patterns:
        raise InputError(f"This {run.recipe.model} model has no calendar patterns. Fit calendar or calendar-attn.")
    return _maps(run, target, "Calendar patterns", layout(run).patterns)


def _maps(run: Run, target: str | None, title: str, names: list[str]) -> Chart:
    placed = layout(run)
    _, found = find_target(run, target)
    labels = run.data.labels[found.name].reindex(run.behaviour.log.user_ids.take(placed.users).to_pylist())
    encoded = found.encode(labels)
    labelled = np.flatnonzero(~np.isnan(encoded))
    values = found.decode(encoded[labelled])
    held_out = ~np.isin(placed.users[labelled], run.learned_from)
    colours, key = _class_colours(run, found, values) if found.classes else _number_colours(values)
    figure = Chart(_SIZE, layout="constrained")
    headed(figure, f"{title}, by {found.name}")
    columns = int(np.ceil(np.sqrt(len(names))))
    for n, name in enumerate(names, 1):
        axes = figure.add_subplot(-(-len(names) // columns), columns, n)
        points = placed.points[name]
        shown = labelled < len(points)
        _scatter(axes, points[labelled[shown]], colours[shown], held_out[shown], 22 / columns)
        if name != "user":
            axes.set_title(name.replace("_", " "), size=8.5, weight="normal", pad=3)
    dots = [Line2D([], [], marker="o", linestyle="", color=colour, markersize=5) for colour in key.values()]
    texts = [shorten(name, 20) for name in key]
    rows = -(-len(texts) // (54 // (max(map(len, texts)) + 4)))
    across = -(-len(texts) // rows)
    legend = figure.legend(
        dots, ["."] * len(dots), loc="outside lower center", ncols=across, handletextpad=0, columnspacing=0.8
    )
    for entry, text in zip(legend.get_texts(), texts, strict=True):  # a legend drops labels that start with _
        entry.set_text(text)
    return figure


def _scatter(axes: Axes, points: np.ndarray, colours: np.ndarray, held_out: np.ndarray, size: float) -> None:
    for rows, alpha, scale in ((~held_out, 0.33, 0.6), (held_out, 0.95, 1)):
        x, y = points[rows].T
        axes.scatter(x, y, s=size * scale, c=colours[rows], alpha=alpha, linewidths=0, rasterized=True)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=RULE)


def _class_colours(run: Run, target: Target, classes: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    """Each user's colour, and the legend. Ranges get a rising scale; of many classes, the commonest get colours."""
    names = class_names(run, target)
    if 2 < len(names) <= _MAX_ORDERED_CLASSES and (target.is_ordered or natural_order(target.classes)):
        chosen = dict(zip(names, _scale(len(names)), strict=True))
    else:
        commonest = np.argsort(np.negative(target.prior), kind="stable")[: len(PALETTE)]
        chosen = dict(zip((c for c in names if c in commonest), PALETTE, strict=False))
    key = {names[c]: colour for c, colour in chosen.items()} | ({"(others)": GUESS} if len(chosen) < len(names) else {})
    return np.array([chosen.get(c, GUESS) for c in classes]), key


def _number_colours(values: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    ranges, names = in_ranges(values)
    scale = _scale(len(names))
    return np.array(scale)[ranges], dict(zip(names, scale, strict=True))


def _scale(count: int) -> list[str]:
    return [to_hex(colour) for colour in colormaps["plasma"](np.linspace(0, 0.88, count))]
