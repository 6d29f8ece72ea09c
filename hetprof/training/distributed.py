"""Several processes under torchrun. With one process, everything here does nothing, and torch is not imported."""

import gc
import mmap
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from hetprof.messages import quiet
from hetprof.storage.values import State, read_state, write_state
from hetprof.training.devices import allowed_gpu

T = TypeVar("T")

_LONGEST_WAIT = timedelta(hours=12)
"""The others wait while rank 0 fits the linear models and the trees. A rank that dies is noticed at once."""
_works_alone = False


def _group() -> Any:
    """`torch.distributed`, where this process works with others; else None."""
    library: Any = sys.modules.get("torch.distributed")
    is_joined = hasattr(library, "is_initialized") and library.is_initialized()
    return library if is_joined and not _works_alone else None


def rank() -> int:
    """Of this process, from 0."""
    return _group().get_rank() if _group() else 0


def world_size() -> int:
    """The number of processes."""
    return _group().get_world_size() if _group() else 1


@contextmanager
def process_group(device_name: str = "auto") -> Iterator[None]:
    """Join the other processes, if torchrun started this one.

    Parameters
    ----------
    device_name : str, default "auto"
        That of the work inside.

    Examples
    --------
    >>> from hetprof.training.distributed import process_group
    >>> with process_group():
    ...     len(model.predict())
    120
    """
    if "TORCHELASTIC_RUN_ID" not in os.environ or _group():
        yield
        return
    import torch

    if gpu := allowed_gpu(device_name):
        torch.cuda.set_device(gpu)
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if gpu else "gloo", timeout=_LONGEST_WAIT)
    with quiet() if rank() else nullcontext():
        yield
    # gloo can abort if the group ends while a rank still holds a wrapped model.
    gc.collect()
    torch.distributed.barrier()  # it has no tensors, whose release by gloo's threads could deadlock with the end
    torch.distributed.destroy_process_group()


def from_every_rank(value: T) -> list[T]:
    """Each rank's value, in the order of the ranks. It waits for all of them."""
    values = [value] * world_size()
    if len(values) > 1:
        _group().all_gather_object(values, value)
    return values


def from_first_rank(compute: Callable[[], T]) -> T:
    """Compute on rank 0 alone, and give every rank the result."""
    return from_every_rank(_alone(compute) if rank() == 0 else None)[0]  # type: ignore[return-value]


def once_per_machine(compute: Callable[[], State]) -> State:
    """Compute on each machine's first rank. All its ranks then map the result's arrays from temporary files."""
    if not _group() or int(os.environ.get("LOCAL_WORLD_SIZE", 1)) < 2:
        return compute()
    first_here = rank() - int(os.environ["LOCAL_RANK"])
    with tempfile.TemporaryDirectory(prefix="hetprof-") as own_folder:
        if rank() == first_here:
            write_state(_alone(compute), Path(own_folder))
        folder = Path(from_every_rank(own_folder)[first_here])
        state = read_state(lambda name: _copied_on_write(folder / name))
        from_every_rank(None)  # the files must last until every rank has them
    return state


def _copied_on_write(path: Path) -> pa.Buffer:
    with path.open("rb") as file:
        return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


def sharded(compute: Callable[[np.ndarray], np.ndarray], users: np.ndarray) -> np.ndarray:
    """One row per user, each rank computing a share."""
    if len(users) < world_size():
        return compute(users)
    return np.concatenate(from_every_rank(compute(np.array_split(users, world_size())[rank()])))


def _alone(compute: Callable[[], T]) -> T:
    """The other ranks are waiting for the result, so nothing inside may wait for them."""
    global _works_alone
    if not _group():
        return compute()
    _works_alone = True
    try:
        return compute()
    finally:
        _works_alone = False
