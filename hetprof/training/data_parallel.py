"""Averaging a network's gradients over the processes that torchrun started."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from hetprof.training.distributed import world_size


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
    rows = _gather(rows, sizes)
    values = _gather(values, sizes) / world_size()
    table.grad = torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)


def _gather(own: Tensor, sizes: list[int]) -> Tensor:
    padded = own.new_zeros(max(*sizes, 1), *own.shape[1:])
    padded[: len(own)] = own
    parts = [torch.empty_like(padded) for _ in sizes]
    dist.all_gather(parts, padded)
    return torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)])
