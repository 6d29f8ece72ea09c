"""Tuning of the whole process. The command line owns its process; the library does not, and does none of this."""

import atexit
import ctypes
import gc
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system, and faulting them in again can cost a third of a training step.

    From here on the process keeps up to 512 MB of them.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)


def collect_garbage_seldom() -> None:
    """Searching the objects of freshly imported libraries for cycles takes a fifth of a short command's time."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def keep_matplotlib_out_of_home() -> None:
    """Matplotlib chooses the folder for its font cache when it is imported."""
    if "matplotlib" not in sys.modules and not os.environ.get("MPLCONFIGDIR"):
        os.environ["MPLCONFIGDIR"] = _cache_folder()


def _cache_folder() -> str:
    """A private folder that lasts between runs where it can, since listing a machine's fonts is slow."""
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"hetprof-matplotlib-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid == os.getuid():
            return str(folder)
    fresh = tempfile.mkdtemp(prefix="hetprof-matplotlib-")
    atexit.register(shutil.rmtree, fresh, ignore_errors=True)
    return fresh
