"""HGCN's user -> user layer."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from hetprof.graph.edges import InEdges
from hetprof.nn.inputs import NodeFeatures, of_destinations, of_sources
from hetprof.nn.primitives import as_values, neighbour_sum


class GraphConvolution(nn.Module):
    """H' = D̃^-½ Ã D̃^-½ H Wᵀ, with Ã = A + I. The layer adds the self-loops, so the graph should have none.

    Parameters
    ----------
    inputs, outputs : int
        The widths.

    Examples
    --------
    >>> block = dgl.create_block(([0, 1, 2, 2], [0, 0, 0, 1]))
    >>> hetprof.nn.GraphConvolution(8, 4)(block, torch.randn(3, 8)).shape
    torch.Size([2, 4])
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, outputs, bias=False)
        nn.init.xavier_uniform_(self.project.weight)

    def forward(self, graph: Any, feat: NodeFeatures, degrees: NodeFeatures | None = None) -> Tensor:
        """Sum over each node and its neighbours.

        Parameters
        ----------
        graph : DGLGraph or block
            With one edge type.
        feat : Tensor of shape (sources, inputs), or a pair of Tensors
            With a pair, the second holds the destinations' features.
        degrees : Tensor of shape (sources,), or a pair, optional
            The nodes' degrees in the whole graph; sampled edges then stand for all of a node's. Give them with a
            block, whose own degrees depend on the rest of the batch.

        Returns
        -------
        Tensor of shape (destinations, outputs)
        """
        edges = InEdges(graph).relation
        if degrees is None:
            source_degrees = np.bincount(edges.sources, minlength=edges.num_sources)
            destination_degrees = edges.degrees
        else:
            source_degrees = of_sources(degrees).cpu().double().numpy()
            destination_degrees = of_destinations(graph, degrees).cpu().double().numpy()
        stands_for = destination_degrees / np.maximum(edges.degrees, 1)
        weights = (stands_for / np.sqrt(destination_degrees + 1))[edges.destinations] / np.sqrt(source_degrees + 1)[
            edges.sources
        ]
        h = of_sources(feat)
        own = of_destinations(graph, feat) / as_values(destination_degrees + 1, h)[:, None]
        return self.project(own + neighbour_sum(edges, h, weights))
