"""The order in which a recurrent layer visits a block's edges."""

from dataclasses import dataclass

import numpy as np

from hetprof.batching import ranges
from hetprof.graph.relation import Relation


@dataclass(frozen=True, eq=False)
class Schedule:
    """Step t takes the t-th edge of every destination that has one, longest sequence first, so nothing is padded."""

    edges: np.ndarray
    """The positions of the edges, step by step."""
    sources: np.ndarray
    """The source of each of those."""
    sizes: list[int]
    """How many sequences each step advances."""
    destinations: np.ndarray
    """The destinations that have edges, longest first."""

    @classmethod
    def of(cls, block: Relation) -> "Schedule":
        sizes = block.num_destinations - np.cumsum(np.bincount(block.degrees, minlength=1))[:-1]
        destinations = np.argsort(-block.degrees, kind="stable")[: np.count_nonzero(block.degrees)]
        starts = block.offsets[destinations][ranges(np.zeros_like(sizes), sizes)]
        edges = starts + np.repeat(np.arange(len(sizes)), sizes)
        return cls(edges, block.sources[edges], sizes.tolist(), destinations)
