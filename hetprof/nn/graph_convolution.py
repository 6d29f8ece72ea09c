"""HGCN's user -> user layer."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from hetprof.graph.edges import InEdges
from hetprof.nn.inputs import NodeFeatures, of_destinations, of_sources
from hetprof.nn.primitives import as_values, neighbour_sum


class GraphConvolution(nn.Module):
    """H' = D̃^-½ Ã D̃^-½ H Wᵀ, with Ã = A + I. The layer adds the self-loops, so the graph should have none."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, outputs, bias=False)
        nn.init.xavier_uniform_(self.project.weight)

    def forward(self, graph: Any, feat: NodeFeatures, degrees: NodeFeatures | None = None) -> Tensor:
        """(sources, inputs) -> (destinations, outputs).

        Parameters
        ----------
        degrees : Tensor of shape (sources,), or a pair, optional
            The nodes' degrees in the whole graph; sampled edges then stand for all of a node's. Give them with a
            block, whose own degrees depend on the rest of the batch.
        """
        edges = InEdges(graph).relation
        if degrees is None:
            source_degrees = np.bincount(edges.sources, minlength=edges.num_sources)
            target_degrees = edges.degrees
        else:
            source_degrees = of_sources(degrees).cpu().double().numpy()
            target_degrees = of_destinations(graph, degrees).cpu().double().numpy()
        stands_for = target_degrees / np.maximum(edges.degrees, 1)
        weights = (stands_for / np.sqrt(target_degrees + 1))[edges.targets] / np.sqrt(source_degrees + 1)[edges.sources]
        h = of_sources(feat)
        own = of_destinations(graph, feat) / as_values(target_degrees + 1, h)[:, None]
        return self.project(own + neighbour_sum(edges, h, weights))
