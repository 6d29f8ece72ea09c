"""Several processes under torchrun. With one process, everything here does nothing."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from hetprof.errors import InputError
from hetprof.messages import quiet

T = TypeVar("T")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def pick_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. Under torchrun, each process on a node takes its own GPU."""
    kind, _, number = name.partition(":")
    if kind not in ("auto", "cpu", "cuda") or (number and not (kind == "cuda" and number.isdigit())):
        raise InputError(f"There is no device {name!r}. The choices are: auto, cpu, cuda.")
    local_rank, gpus = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if kind == "cpu" or (kind == "auto" and gpus < int(os.environ.get("LOCAL_WORLD_SIZE", 1))):
        return torch.device("cpu")
    if (index := int(number or local_rank)) >= gpus:
        raise InputError(f"Device cuda:{index} was asked for, and torch sees {gpus} GPUs. Use --device cpu.")
    return torch.device("cuda", index)


@contextmanager
def process_group(device_name: str = "auto") -> Iterator[None]:
    """Join the other processes, if torchrun started this one."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or dist.is_initialized():
        yield
        return
    device = pick_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        dist.init_process_group("nccl", device_id=device)
    else:
        dist.init_process_group("gloo")
    with quiet() if rank() else nullcontext():
        yield
    # gloo can abort if the group ends while a rank still holds a wrapped model.
    gc.collect()
    dist.barrier()
    dist.destroy_process_group()


def from_every_rank(value: T) -> list[T]:
    if world_size() == 1:
        return [value]
    values = [value] * world_size()
    dist.all_gather_object(values, value)
    return values


def from_first_rank(compute: Callable[[], T]) -> T:
    """Compute on rank 0 alone, and give every rank the result."""
    return from_every_rank(compute() if rank() == 0 else None)[0]  # type: ignore[return-value]


def sharded(compute: Callable[[np.ndarray], np.ndarray], users: np.ndarray) -> np.ndarray:
    """One row per user, each rank computing a share."""
    if len(users) < world_size():
        return compute(users)
    return np.concatenate(from_every_rank(compute(np.array_split(users, world_size())[rank()])))


def data_parallel(network: nn.Module, tables: dict[str, nn.Parameter]) -> nn.Module:
    """Average dense gradients over ranks. NCCL cannot reduce sparse ones, so `average_rows` does the tables."""
    if not dist.is_initialized():
        return network
    wrapper = nn.parallel.DistributedDataParallel
    wrapper._set_params_and_buffers_to_ignore_for_model(network, list(tables))
    return wrapper(network, find_unused_parameters=True)


def average_rows(table: nn.Parameter) -> None:
    """Replace the table's sparse gradient by its mean over ranks."""
    if not dist.is_initialized():
        return
    gradient = None if table.grad is None else table.grad.coalesce()
    rows = table.new_zeros(0, dtype=torch.int64) if gradient is None else gradient.indices()[0]
    values = table.new_zeros(0, table.shape[1]) if gradient is None else gradient.values()
    sizes = [int(size) for size in _gather(rows.new_tensor([len(rows)]), [1] * world_size())]
    rows, values = _gather(rows, sizes), _gather(values, sizes) / world_size()
    table.grad = torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)


def _gather(own: Tensor, sizes: list[int]) -> Tensor:
    padded = own.new_zeros(max(*sizes, 1), *own.shape[1:])
    padded[: len(own)] = own
    parts = [torch.empty_like(padded) for _ in sizes]
    dist.all_gather(parts, padded)
    return torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)])
