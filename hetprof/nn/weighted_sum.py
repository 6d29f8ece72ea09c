"""Messages whose sign and size come from a number on the edge."""

from typing import Any

import torch
from torch import Tensor, nn

from hetprof.graph.edges import InEdges
from hetprof.nn.inputs import NodeFeatures, of_sources
from hetprof.nn.primitives import neighbour_sum


class WeightedSum(nn.Module):
    """h'_i = Σ_k W_k Σ_j v_ijk h_j, for k numbers v on each edge.

    A softmax cannot tell a film that was liked from one that was disliked. This can.
    """

    def __init__(self, width: int, numbers: int) -> None:
        super().__init__()
        self.project = nn.Linear(numbers * width, width, bias=False)
        nn.init.orthogonal_(self.project.weight, 0.5)

    def forward(self, graph: Any, feat: NodeFeatures, edge_feat: Tensor) -> Tensor:
        """(sources, width), (edges, numbers) -> (destinations, width). No gradient reaches `edge_feat`."""
        edges = InEdges(graph)
        h = of_sources(feat)
        sums = [
            neighbour_sum(edges.relation, h, edges.weighted(numbers).weights) for numbers in edge_feat.T.contiguous()
        ]
        return self.project(torch.cat(sums, 1))
