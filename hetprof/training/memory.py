"""Keeping freed memory for the next step."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system, and faulting them in again can cost a third of a step.

    From here on the process keeps up to 512 MB of them.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
