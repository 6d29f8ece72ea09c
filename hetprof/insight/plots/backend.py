"""Matplotlib, imported so that it writes nothing to the home folder."""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _cache_folder() -> str:
    """A private folder that lasts between runs where it can, since listing a machine's fonts is slow."""
    with suppress(OSError, AttributeError):  # Windows has no getuid
        folder = Path(tempfile.gettempdir(), f"hetprof-matplotlib-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid == os.getuid():
            return str(folder)
    fresh = tempfile.mkdtemp(prefix="hetprof-matplotlib-")
    atexit.register(shutil.rmtree, fresh, ignore_errors=True)
    return fresh


@contextmanager
def _away_from_home() -> Iterator[None]:
    """Matplotlib chooses its folders once, on import, so the variable need not outlive that."""
    if "matplotlib" in sys.modules or os.environ.get("MPLCONFIGDIR"):
        yield
        return
    os.environ["MPLCONFIGDIR"] = _cache_folder()
    try:
        yield
    finally:
        del os.environ["MPLCONFIGDIR"]


with _away_from_home():
    from matplotlib import colormaps, font_manager, rc_context
    from matplotlib.axes import Axes
    from matplotlib.colors import LinearSegmentedColormap, to_hex
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator, PercentFormatter

__all__ = [
    "Axes",
    "Figure",
    "Line2D",
    "LinearSegmentedColormap",
    "MaxNLocator",
    "PercentFormatter",
    "colormaps",
    "font_manager",
    "rc_context",
    "to_hex",
]
