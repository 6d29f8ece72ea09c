"""Cutting mini graphs: at random for training, by a fixed rule for prediction."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
import torch

from hetprof.graph.backend import dgl
from hetprof.graph.relation import Relation, ranges

Rng = np.random.Generator | None
"""The source of randomness in training. None means prediction, where nothing is random."""


def sample(
    relation: Relation,
    targets: np.ndarray,
    fanout: int,
    rng: Rng,
    keep: Literal["first", "last"] = "first",
) -> Relation:
    """At most `fanout` edges of each target, in their stored order: drawn by DGL, or without `rng` by `keep`."""
    if rng is None:
        return relation.select(targets, **{keep: fanout})
    starts = relation.offsets[targets]
    degrees = relation.offsets[targets + 1] - starts
    crowded = degrees > fanout
    degrees = np.minimum(degrees, fanout)
    edges = ranges(starts, degrees)
    if crowded.any():
        edges[np.repeat(crowded, degrees)] = _draw(relation, targets[crowded], fanout, rng).ravel()
    return relation.take_edges(edges, degrees)


def _draw(relation: Relation, targets: np.ndarray, fanout: int, rng: np.random.Generator) -> np.ndarray:
    """Edge numbers, shape (targets, fanout), ascending in each row."""
    distinct, position = np.unique(targets, return_inverse=True)
    with _one_thread():
        dgl.seed(int(rng.integers(2**31)))
        seeds = {"target": torch.from_numpy(distinct.astype(np.int64))}
        frontier = dgl.sampling.sample_neighbors(relation.dgl_graph, seeds, fanout)
    # DGL loses the edges' order; their ids restore it and group them by target.
    return np.sort(frontier.edata[dgl.EID].numpy()).reshape(-1, fanout)[position]


@contextmanager
def _one_thread() -> Iterator[None]:
    """With several threads, DGL's samples differ between runs under one seed."""
    threads = torch.get_num_threads()
    dgl.utils.set_num_threads(1)
    try:
        yield
    finally:
        dgl.utils.set_num_threads(threads)
