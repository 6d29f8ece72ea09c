"""The edges of one relation, grouped by the node that receives them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hetprof.batching import offsets_of, ranges
from hetprof.scratch import ArrayBuilder, spilled
from hetprof.storage import State


@dataclass(frozen=True, eq=False)
class Relation:
    """Destination t receives edges from sources[offsets[t]:offsets[t + 1]], in that order."""

    offsets: np.ndarray
    sources: np.ndarray
    num_sources: int
    weights: np.ndarray | None = None

    @staticmethod
    def of_matrix(matrix: sp.csr_array) -> "Relation":
        return Relation(matrix.indptr.astype(np.int64), matrix.indices, matrix.shape[1], matrix.data)

    @staticmethod
    def of_ranges(offsets: np.ndarray) -> "Relation":
        """Each destination owns a run of consecutive sources, as a user owns sessions."""
        return Relation(offsets, spilled(np.arange(offsets[-1])), int(offsets[-1]))

    @staticmethod
    def of_choices(sources: np.ndarray, num_sources: int) -> "Relation":
        """One edge per destination, or none where its source is negative."""
        return Relation(offsets_of(sources >= 0), sources[sources >= 0], num_sources)

    @staticmethod
    def without_edges(num_destinations: int) -> "Relation":
        return Relation(np.zeros(num_destinations + 1, np.int64), np.empty(0, np.int64), 0)

    @staticmethod
    def stack(parts: Iterable["Relation"]) -> "Relation":
        """The destinations of each part in turn, over shared sources. All have weights, or none."""
        degrees = []
        sources = ArrayBuilder()
        weights = ArrayBuilder()
        num_sources = 0
        for part in parts:
            degrees.append(part.degrees)
            sources.append(part.sources)
            if is_weighted := part.weights is not None:
                weights.append(part.edge_weights)
            num_sources = max(num_sources, part.num_sources)
        offsets = offsets_of(np.concatenate(degrees))
        return Relation(offsets, sources.finish(), num_sources, weights.finish() if is_weighted else None)

    @staticmethod
    def merge(parts: Sequence["Relation"]) -> "Relation":
        """For each of the shared destinations, its edges from each part in turn."""
        count = parts[0].num_destinations
        stacked = Relation.stack(parts).select(np.arange(len(parts) * count).reshape(len(parts), count).T.ravel())
        return replace(stacked, offsets=stacked.offsets[:: len(parts)].copy())

    @property
    def num_destinations(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def destinations(self) -> np.ndarray:
        """The destination of each edge."""
        return np.repeat(np.arange(self.num_destinations), self.degrees)

    @property
    def edge_weights(self) -> np.ndarray:
        return np.ones(len(self.sources), np.float32) if self.weights is None else self.weights

    def matrix(self) -> sp.csr_array:
        """Destinations × sources, sharing this relation's memory."""
        # scipy would widen the sources to match 64-bit offsets.
        offsets = self.offsets.astype(self.sources.dtype)
        return sp.csr_array((self.edge_weights, self.sources, offsets), (self.num_destinations, self.num_sources))

    def summed(self) -> "Relation":
        """Repeated edges as one, with their weights added, and each destination's sources in ascending order."""
        matrix = self.matrix().copy()
        matrix.sum_duplicates()
        return Relation.of_matrix(matrix)

    def take_edges(self, edges: np.ndarray, degrees: np.ndarray) -> "Relation":
        weights = None if self.weights is None else self.weights[edges]
        return Relation(offsets_of(degrees), self.sources[edges], self.num_sources, weights)

    def edges_of(self, destinations: np.ndarray, *, first: int | None = None, last: int | None = None) -> "Relation":
        """edge -> destination: the positions of these destinations' edges, all of them or the first or last few."""
        starts = self.offsets[destinations]
        stops = self.offsets[destinations + 1]
        if first is not None:
            stops = np.minimum(stops, starts + first)
        if last is not None:
            starts = np.maximum(starts, stops - last)
        return Relation(offsets_of(stops - starts), ranges(starts, stops - starts), len(self.sources))

    def select(self, destinations: np.ndarray, *, first: int | None = None, last: int | None = None) -> "Relation":
        """These destinations alone, each with all its edges, or with its first or last few."""
        edges = self.edges_of(destinations, first=first, last=last)
        return self.take_edges(edges.sources, edges.degrees)

    def run(self, destinations: slice) -> "Relation":
        """Consecutive destinations, sharing this relation's memory."""
        offsets = self.offsets[destinations.start : destinations.stop + 1]
        edges = slice(offsets[0], offsets[-1])
        weights = None if self.weights is None else self.weights[edges]
        return Relation(offsets - offsets[0], self.sources[edges], self.num_sources, weights)

    def keep(self, edge_mask: np.ndarray) -> "Relation":
        edges = np.flatnonzero(edge_mask)
        return self.take_edges(edges, np.diff(np.searchsorted(edges, self.offsets)))

    def strongest(self, limit: int, hashes: Callable[[np.ndarray], np.ndarray]) -> "Relation":
        """Each destination's heaviest edges. Ties break by `hashes` of the sources."""
        crowded = np.flatnonzero(self.degrees > limit)
        if not len(crowded):
            return self
        degrees = self.degrees[crowded]
        edges = ranges(self.offsets[crowded], degrees)
        edges = edges[np.lexsort((hashes(self.sources[edges]), -self.edge_weights[edges], np.repeat(crowded, degrees)))]
        kept = np.ones(len(self.sources), bool)
        kept[edges[ranges(offsets_of(degrees)[:-1] + limit, degrees - limit)]] = False
        return self.keep(kept)

    def renumber(self, numbers: np.ndarray, num_sources: int) -> "Relation":
        """Give edge e the source numbers[e], and drop it where that is negative."""
        renumbered = Relation(self.offsets, numbers, num_sources, self.weights)
        return renumbered.keep(numbers >= 0) if numbers.min(initial=0) < 0 else renumbered

    def compacted(self) -> tuple["Relation", np.ndarray]:
        """With only the sources that have edges, numbered as they appear; and their former numbers."""
        sources, former = pd.factorize(self.sources)
        return Relation(self.offsets, sources, len(former), self.weights), former

    def state(self) -> State:
        return {name: getattr(self, name) for name in ("offsets", "sources", "num_sources", "weights")}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)

    @cached_property
    def reversed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The edges grouped by source: offsets, destinations, and each one's number in this relation."""
        by_source = replace(self, weights=np.arange(len(self.sources))).matrix().tocsc()
        return by_source.indptr.astype(np.int64), by_source.indices.astype(np.int64), by_source.data

    def csc(self) -> tuple[str, tuple[Any, Any, Any]]:
        """As DGL's constructors take a relation. Its edge ids are then the edges' positions."""
        import torch

        offsets, sources = (
            torch.from_numpy(np.require(part, np.int64, ["C", "W"])) for part in (self.offsets, self.sources)
        )
        return "csc", (offsets, sources, sources.new_empty(0))

    @cached_property
    def dgl_graph(self) -> Any:
        """The relation as a DGL block."""
        from hetprof.graph.backend import dgl

        return dgl.create_block(self.csc(), self.num_sources, self.num_destinations)
