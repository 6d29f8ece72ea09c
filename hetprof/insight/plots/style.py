"""The look that all plots share, and a figure that shows itself in Jupyter and in a page."""

import io
import re
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from unicodedata import east_asian_width

from markupsafe import Markup
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

INK = "#1c2430"
MUTED = "#667085"
RULE = "#e4e7ec"
MODEL = "#2457c5"
BASELINE = "#e08a1e"
GUESS = "#98a2b3"
PALETTE = [MODEL, BASELINE, "#1a9c7b", "#d1495b", "#8357c5", "#35b1d6", "#8a6240", "#e377c2", "#8fa31e", INK]
RISING = LinearSegmentedColormap.from_list("rising", ["#f7f9fd", "#86a9ec", "#173c8f"])
SIGNED = LinearSegmentedColormap.from_list("signed", ["#b86200", "#f3c583", "#fafafa", "#93b2ee", "#173c8f"])
CARD = (4.0, 3.3)
"""Inches. At this size a figure fills a phone's width, or a third of a desktop page, with legible text."""

_WIDE_SCRIPTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS")
_INSTALLED = {font.name for font in font_manager.fontManager.ttflist}
_STYLE: Any = {
    "font.family": ["DejaVu Sans", *[name for name in _WIDE_SCRIPTS if name in _INSTALLED][:1]],
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # labels such as "$25,000 - $49,999" are not formulas
    "text.usetex": False,
    "axes.edgecolor": GUESS,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "svg.fonttype": "none",  # the browser sets the text, in whatever script it is
    "svg.image_inline": True,
}

P = ParamSpec("P")
T = TypeVar("T")


def styled(function: Callable[P, T]) -> Callable[P, T]:
    """Run with this style, and leave the caller's as it was."""

    @wraps(function)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with rc_context(_STYLE):
            return function(*args, **kwargs)

    return in_style


class Chart(Figure):
    """A matplotlib figure that needs no pyplot."""

    @styled
    def savefig(self, *args: Any, **kwargs: Any) -> None:
        super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()

    def inline_svg(self, description: str, key: str) -> Markup:
        """An element for a page. `key` keeps its ids apart from the other figures' there."""
        with rc_context({"svg.hashsalt": key}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            self.savefig(file := io.StringIO(), format="svg", dpi=150, transparent=True)
        body = file.getvalue().partition("</metadata>")[2]
        # Matplotlib has escaped all text, so these patterns meet only its own tags.
        body = re.sub(r">\s+<", "><", re.sub(r'<g id="[^"]*"', "<g", body))
        width, height = self.get_size_inches() * 72
        opening = Markup('<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">').format(width, height, description)
        return opening + Markup(body)


def card(title: str, x: str = "", y: str = "", size: tuple[float, float] = CARD) -> tuple[Chart, Axes]:
    """A figure with a title and one pair of axes."""
    figure = Chart(size, layout="constrained")
    headed(figure, title)
    axes = figure.add_subplot()
    axes.set(xlabel=x, ylabel=y)
    return figure, axes


def headed(figure: Chart, title: str) -> None:
    """Give the figure a title that fits its width."""
    figure.suptitle(shorten(title, int(figure.get_figwidth() * 10.5)), x=0.015, ha="left", size=10.5, weight="bold")


def unit_square(axes: Axes) -> None:
    """Both axes from 0 to 100%."""
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xticks=[0, 0.25, 0.5, 0.75, 1], yticks=[0.25, 0.5, 0.75, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.grid(True)


def shorten(text: str, limit: int) -> str:
    """On one line, and about as wide as `limit` Latin letters at most."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    width = 0
    for position, letter in enumerate(text):
        width += 2 if east_asian_width(letter) in "WF" else 1
        if width > limit:
            return f"{text[: position - 1]}…"
    return text
