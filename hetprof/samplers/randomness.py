"""Repeatable draws from DGL's random generator."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hetprof.graph.backend import dgl

_SEEDS = 2**31 - 1


@contextmanager
def one_thread() -> Iterator[None]:
    """With several threads, DGL's samples differ between runs under one seed."""
    threads = torch.get_num_threads()
    dgl.utils.set_num_threads(1)
    try:
        yield
    finally:
        dgl.utils.set_num_threads(threads)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """DGL cannot save its generator's state. So afterwards it is seeded from what it would have drawn next."""
    with one_thread():
        callers_seed = int(dgl.random.choice(_SEEDS, 1)[0])
        dgl.seed(seed % _SEEDS)
    try:
        yield
    finally:
        with one_thread():
            dgl.seed(callers_seed)
