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

    Parameters
    ----------
    width : int
        Of the inputs and outputs.
    numbers : int
        On each edge.

    Examples
    --------
    >>> block = dgl.create_block(([0, 1, 2, 2], [0, 0, 0, 1]))
    >>> hetprof.nn.WeightedSum(8, numbers=2)(block, torch.randn(3, 8), torch.randn(4, 2)).shape
    torch.Size([2, 8])
    """

    def __init__(self, width: int, numbers: int) -> None:
        super().__init__()
        self.project = nn.Linear(numbers * width, width, bias=False)
        nn.init.orthogonal_(self.project.weight, 0.5)

    def forward(self, graph: Any, feat: NodeFeatures, edge_feat: Tensor) -> Tensor:
        """Sum each node's neighbours, once for each number.

        Parameters
        ----------
        graph : DGLGraph or block
            With one edge type.
        feat : Tensor of shape (sources, width), or a pair of Tensors
            With a pair, the second holds the destinations' features.
        edge_feat : Tensor of shape (edges, numbers)
            No gradient reaches it.

        Returns
        -------
        Tensor of shape (destinations, width)
        """
        edges = InEdges(graph)
        h = of_sources(feat)
        sums = [
            neighbour_sum(edges.relation, h, edges.weighted(numbers).weights) for numbers in edge_feat.T.contiguous()
        ]
        return self.project(torch.cat(sums, 1))
