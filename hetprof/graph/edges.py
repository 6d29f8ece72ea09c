"""One relation of a DGL graph or block, as arrays that share its memory."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hetprof.graph.relation import Relation


class InEdges:
    """The edges of a graph with one edge type, grouped by destination node, and within that in the order of their ids.

    An edge's position in that order is its id in hetprof's own graphs and blocks, but need not be in others.
    """

    def __init__(self, graph: Any) -> None:
        if len(graph.canonical_etypes) != 1:
            raise ValueError(
                f"This needs a graph with one edge type, and got {len(graph.canonical_etypes)}. "
                "Pick one with graph[etype], or put the layer in a dgl.nn.HeteroGraphConv."
            )
        self.graph = graph
        offsets, sources, ids = (array.cpu().numpy() for array in graph.adj_tensors("csc"))
        self.relation = Relation(offsets, sources, graph.num_src_nodes())
        self._ids = None
        if len(ids):
            order = np.lexsort((ids, self.relation.destinations))
            self.relation = replace(self.relation, sources=sources[order])
            self._ids = ids[order]

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        return positions if self._ids is None else self._ids[positions]

    def positions_of(self, ids: np.ndarray) -> np.ndarray:
        return ids if self._ids is None else self._positions[ids]

    def by_position(self, edge_values: Tensor) -> Tensor:
        """From a row per edge id."""
        return edge_values if self._ids is None else edge_values[torch.from_numpy(self._ids).long()]

    def by_id(self, edge_values: Tensor) -> Tensor:
        """From a row per position."""
        return edge_values if self._ids is None else edge_values[torch.from_numpy(self._positions)]

    def weighted(self, edge_weight: Tensor | None) -> Relation:
        if edge_weight is None:
            return self.relation
        return replace(self.relation, weights=self.by_position(edge_weight.detach().flatten()).cpu().numpy())

    @cached_property
    def destination_of_source(self) -> np.ndarray:
        """Where each source has one edge, as a session has to its hour."""
        return self._per_source(self.relation.destinations)

    @cached_property
    def position_of_source(self) -> np.ndarray:
        """Likewise, the position of that edge."""
        return self._per_source(np.arange(len(self.relation.sources)))

    def _per_source(self, edge_values: np.ndarray) -> np.ndarray:
        values = np.full(self.relation.num_sources, -1)
        values[self.relation.sources] = edge_values
        return values

    @cached_property
    def _positions(self) -> np.ndarray:
        assert self._ids is not None
        return np.argsort(self._ids)
