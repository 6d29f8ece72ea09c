"""How many threads this process may use, and work that is spread over them."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_FIRST_PROCESS = os.getpid()
_AHEAD = 3
_this_thread = threading.local()


def is_forked() -> bool:
    """Whether this process was forked from one that had imported this module."""
    return os.getpid() != _FIRST_PROCESS


def thread_count() -> int:
    """The cores that the process may run on, or fewer if OMP_NUM_THREADS says so."""
    if is_forked():  # OpenMP would wait for ever for the parent's threads
        return 1
    if hasattr(_this_thread, "cores"):
        return _this_thread.cores
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(wanted)) if wanted.isdecimal() and int(wanted) else cores


def use_one_thread_if_forked() -> None:
    """A forked worker has none of its parent's OpenMP threads, so torch and DGL must not wait for them."""
    if not is_forked() or "torch" not in sys.modules:
        return
    import torch
    from threadpoolctl import threadpool_limits

    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)
        threadpool_limits(1, "openmp")


def in_parallel(function: Callable[[T], R], items: Iterable[T], at_once: int | None = None) -> Iterator[R]:
    """`map`, on all the process's cores, for work that NumPy, SciPy, Arrow or LightGBM does without the GIL.

    The results come in order, and only a few are computed ahead. Within such work, `thread_count` is its share.
    `at_once` limits the threads, for work that takes much memory.
    """
    items = list(items)
    workers = min(thread_count(), len(items), at_once or len(items))
    if workers < 2:
        yield from map(function, items)
        return
    become_worker = partial(setattr, _this_thread, "cores", thread_count() // workers)
    with one_thread_for_blas(), ThreadPoolExecutor(workers, initializer=become_worker) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_background(function: Callable[[], R]) -> Callable[[], R]:
    """Start `function` on a spare core, if there is one. Returns a function that waits for its result."""
    if thread_count() < 2:
        return function
    result: Future[R] = Future()

    def run() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # so that Ctrl-C need not wait for it
    return result.result


@contextmanager
def one_thread_for_blas() -> Iterator[None]:
    """For many small products. OpenBLAS's idle threads spin, and take the cores from whatever runs next."""
    with _blas("scipy.linalg" in sys.modules).limit(limits=1):
        yield


@lru_cache(1)
def _blas(has_scipy: bool) -> Any:
    """Finding the libraries is slow, so it is repeated only once SciPy has brought its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
