"""The order in which a recurrent layer visits a block's edges."""

from dataclasses import dataclass

import numpy as np

from hetprof.batching import ranges
from hetprof.graph.relation import Relation


@dataclass(frozen=True, eq=False)
class Schedule:
    """Step t takes the t-th edge of every target that has one, longest sequence first, so nothing is padded."""

    edges: np.ndarray
    """The positions of the edges, step by step."""
    sources: np.ndarray
    """The source of each of those."""
    sizes: list[int]
    """How many sequences each step advances."""
    targets: np.ndarray
    """The targets that have edges, longest first."""

    @classmethod
    def of(cls, block: Relation) -> "Schedule":
        sizes = block.num_targets - np.cumsum(np.bincount(block.degrees, minlength=1))[:-1]
        targets = np.argsort(-block.degrees, kind="stable")[: np.count_nonzero(block.degrees)]
        starts = block.offsets[targets][ranges(np.zeros_like(sizes), sizes)]
        edges = starts + np.repeat(np.arange(len(sizes)), sizes)
        return cls(edges, block.sources[edges], sizes.tolist(), targets)
