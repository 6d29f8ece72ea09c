"""CalendarGNN-Attn's interactive attention: equations 13 to 19."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from hetprof.graph.edges import InEdges
from hetprof.graph.relation import Relation
from hetprof.nn.primitives import gather, pooling_weights, softmax_pool


class _QueryAttention(nn.Module):
    """f(e, q) = tanh(e W qᵀ + b) (15), with a row of e and of q for each edge."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bilinear = nn.Linear(width, width, bias=False)
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, edges: Relation, units: Tensor, queries: Tensor) -> Tensor:
        return torch.tanh(torch.linalg.vecdot(units, gather(self.bilinear(queries), edges.destinations)) + self.bias)


class InteractiveAttention(nn.Module):
    """Time units attend with the mean place as their query, and places with the mean time unit (13).

    α = softmax(f) over a user's units (14, 17), each pattern is Σ α e (16, 18), and the two are concatenated (19).

    Parameters
    ----------
    width : int
        Of the time units and the places.

    Examples
    --------
    >>> _, _, blocks = hetprof.samplers.CalendarSampler(["hour", "place"]).sample(data.graph, {"user": torch.arange(2)})
    >>> units = {unit: torch.randn(blocks[-1].num_src_nodes(unit), 8) for unit in ("hour", "place")}
    >>> hetprof.nn.InteractiveAttention(8)(blocks[-1], units).shape
    torch.Size([2, 16])
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.over_times = _QueryAttention(width)
        self.over_places = _QueryAttention(width)

    def forward(self, graph: Any, feat: Mapping[str, Tensor]) -> Tensor:
        """Join a temporal and a spatial pattern.

        Parameters
        ----------
        graph : DGLGraph or block
            With one relation from each of the two node types, both to the same type.
        feat : dict of Tensors of shape (nodes, width)
            By node type: the time unit's, and then the place's.

        Returns
        -------
        Tensor of shape (destinations, 2 × width)
        """
        return torch.cat([softmax_pool(*side) for _, *side in self._sides(graph, feat)], 1)

    def attention(self, graph: Any, feat: Mapping[str, Tensor]) -> list[Tensor]:
        """α for each edge of the two relations.

        Parameters
        ----------
        graph, feat : as for `forward`

        Returns
        -------
        list of two Tensors of shape (edges,)
        """
        return [edges.by_id(pooling_weights(*side)) for edges, *side in self._sides(graph, feat)]

    def _sides(self, graph: Any, feat: Mapping[str, Tensor]) -> list[tuple[Any, ...]]:
        """For the times and then the places: the edges, edge -> user, and each edge's unit vector and score."""
        edges = [InEdges(graph[node_type, :, :]) for node_type in feat]
        by_user = [Relation.of_ranges(own.relation.offsets) for own in edges]
        units = [gather(h, own.relation.sources) for own, h in zip(edges, feat.values(), strict=True)]
        mean_time, mean_place = map(softmax_pool, by_user, units)
        scores = [self.over_times(by_user[0], units[0], mean_place), self.over_places(by_user[1], units[1], mean_time)]
        return list(zip(edges, by_user, units, scores, strict=True))
