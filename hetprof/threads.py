"""How many threads this process may use."""

import os
import sys

_FIRST_PROCESS = os.getpid()


def is_forked() -> bool:
    """Whether this process was forked from one that had imported this module."""
    return os.getpid() != _FIRST_PROCESS


def thread_count() -> int:
    """The cores that the process may run on, or fewer if OMP_NUM_THREADS says so."""
    if is_forked():  # OpenMP would wait for ever for the parent's threads
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(wanted)) if wanted.isdecimal() and int(wanted) else cores


def use_one_thread_if_forked() -> None:
    """A forked worker has none of its parent's OpenMP threads, so torch and DGL must not wait for them."""
    if not is_forked():
        return
    import torch
    from threadpoolctl import threadpool_limits

    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)
        threadpool_limits(1, "openmp")
