"""HGAT's vanilla attention, from words to items and from items to users."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from hetprof.graph.edges import InEdges
from hetprof.graph.relation import Relation
from hetprof.nn.dense import Dense, tanh_scores
from hetprof.nn.inputs import NodeFeatures, of_sources
from hetprof.nn.primitives import pooling_weights, softmax_pool


class AttentionPool(nn.Module):
    """e_j = cᵀ tanh(W h_j + b),  α = softmax(e) over a node's in-edges,  h'_i = Σ_j α_ij h_j.

    Parameters
    ----------
    width : int
        Of the inputs and outputs.
    hidden : int
        Of the layer that scores them. With 0 nothing is learned, and the layer takes the mean.
    start_at_prior : bool
        Start with all scores equal.

    Examples
    --------
    >>> block = dgl.create_block(([0, 1, 2, 2], [0, 0, 0, 1]))
    >>> hetprof.nn.AttentionPool(8, hidden=4)(block, torch.randn(3, 8)).shape
    torch.Size([2, 8])
    """

    def __init__(self, width: int, hidden: int, *, start_at_prior: bool = False) -> None:
        super().__init__()
        self.project = Dense(width, hidden) if hidden else None
        self.context = nn.Linear(hidden, 1, bias=False) if hidden else None
        if self.context and start_at_prior:
            nn.init.zeros_(self.context.weight)

    def forward(
        self,
        graph: Any,
        feat: NodeFeatures | Mapping[str, Tensor],
        edge_weight: Tensor | None = None,
        scores: Tensor | None = None,
    ) -> Tensor:
        """(sources, width) -> (destinations, width). A node without in-edges gets zeros.

        Parameters
        ----------
        graph : DGLGraph or block
        feat : Tensor, pair of Tensors, or dict of Tensors
            With features by node type, one softmax spans all relations from those types.
        edge_weight : Tensor of shape (edges,), optional
            A fixed prior, by which α is multiplied before it is normalised.
        scores : Tensor of shape (sources,), optional
            The result of `score`, where several relations share their sources.

        Returns
        -------
        Tensor of shape (destinations, width)
        """
        if isinstance(feat, Mapping):
            relation, h = _as_one_relation(graph, feat)
        else:
            relation = InEdges(graph).weighted(edge_weight)
            h = of_sources(feat)
        return softmax_pool(relation, h, self.score(h) if scores is None else scores)

    def score(self, h: Tensor) -> Tensor | None:
        """e for each row, or None for a layer that takes the mean."""
        if not (self.project and self.context):
            return None
        return tanh_scores(h, self.project, self.context.weight[0])

    def attention(self, graph: Any, feat: NodeFeatures, edge_weight: Tensor | None = None) -> Tensor:
        """α for each edge.

        Parameters
        ----------
        graph, feat, edge_weight : as for `forward`

        Returns
        -------
        Tensor of shape (edges,)
        """
        edges = InEdges(graph)
        h = of_sources(feat)
        return edges.by_id(pooling_weights(edges.weighted(edge_weight), h, self.score(h)))


def _as_one_relation(graph: Any, feat: Mapping[str, Tensor]) -> tuple[Relation, Tensor]:
    edge_types = [edge_type for edge_type in graph.canonical_etypes if edge_type[0] in feat]
    if len({destination for _, _, destination in edge_types}) != 1:
        raise ValueError(f"The relations from {', '.join(feat)} must all lead to one node type.")
    if len(edge_types) == 1:
        return InEdges(graph[edge_types[0]]).relation, feat[edge_types[0][0]]
    h = torch.cat([feat[source] for source, _, _ in edge_types])
    parts = []
    start = 0
    for edge_type in edge_types:
        relation = InEdges(graph[edge_type]).relation
        parts.append(Relation(relation.offsets, relation.sources + start, len(h)))
        start += relation.num_sources
    return Relation.merge(parts), h
