"""HGAT's user -> user layer."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hetprof.graph.edges import InEdges
from hetprof.graph.relation import Relation
from hetprof.nn.inputs import NodeFeatures, of_destinations, of_sources
from hetprof.nn.primitives import edge_softmax, gather, message_sum


class GraphAttention(nn.Module):
    """e_ij = LeakyReLU(aᵀ[W h_i ‖ W h_j]),  α = softmax(e) over i and its neighbours,  h'_i = Σ_j α_ij W h_j.

    Each node attends to itself too, so the graph needs no self-loops and should have none.

    Parameters
    ----------
    inputs, width, heads : int
        The width of the inputs, that of each head, and the number of heads.
    average : bool
        Average the heads, in place of concatenating them.

    Examples
    --------
    >>> block = dgl.create_block(([0, 1, 2, 2], [0, 0, 0, 1]))
    >>> hetprof.nn.GraphAttention(8, 4, heads=3)(block, torch.randn(3, 8)).shape
    torch.Size([2, 12])
    """

    def __init__(self, inputs: int, width: int, heads: int, *, average: bool = False) -> None:
        super().__init__()
        self.average = average
        self.project = nn.Linear(inputs, heads * width, bias=False)
        self.target_vector = nn.Parameter(torch.empty(heads, width))
        self.source_vector = nn.Parameter(torch.empty(heads, width))
        for parameter in self.parameters():
            nn.init.xavier_uniform_(parameter)

    def forward(self, graph: Any, feat: NodeFeatures) -> Tensor:
        """Attend over each node and its neighbours.

        Parameters
        ----------
        graph : DGLGraph or block
            With one edge type.
        feat : Tensor of shape (sources, inputs), or a pair of Tensors
            With a pair, the second holds the destinations' features.

        Returns
        -------
        Tensor of shape (destinations, heads × width)
            Or (destinations, width), where heads are averaged.
        """
        neighbours = InEdges(graph).relation
        h = of_sources(feat)
        own_features = of_destinations(graph, feat)
        own_rows = np.arange(neighbours.num_destinations)
        if isinstance(feat, tuple):
            own_rows += len(h)
            h = torch.cat([h, own_features])
        edges = Relation.merge([Relation.of_choices(own_rows, len(h)), neighbours])

        z = self.project(h).unflatten(1, self.source_vector.shape)
        as_destination = (gather(z, own_rows) * self.target_vector).sum(2)
        as_source = (z * self.source_vector).sum(2)
        logits = F.leaky_relu(gather(as_destination, edges.destinations) + gather(as_source, edges.sources), 0.2)
        heads = message_sum(edges, z, edge_softmax(edges, logits))
        return heads.mean(1) if self.average else heads.flatten(1)
