"""CalendarGNN-Attn's interactive attention: equations 13 to 19."""

import torch
from torch import Tensor, nn

from hetprof.graph.relation import Relation
from hetprof.nn.primitives import gather, pooling_weights, softmax_pool


class QueryAttention(nn.Module):
    """f(e, q) = tanh(e W qᵀ + b) (15),  α = softmax(f) over a user's units (14, 17),  p = Σ α e (16, 18).

    (units, width), (users, width) -> (users, width). Each unit belongs to one user.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bilinear = nn.Linear(width, width, bias=False)
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, block: Relation, units: Tensor, queries: Tensor) -> Tensor:
        return softmax_pool(block, units, self.scores(block, units, queries))

    def scores(self, block: Relation, units: Tensor, queries: Tensor) -> Tensor:
        owners = block.reversed[1]
        return torch.tanh(torch.linalg.vecdot(units, gather(self.bilinear(queries), owners)) + self.bias)


class InteractiveAttention(nn.Module):
    """Time units attend with the mean place as their query, and places with the mean time unit (13).

    The two patterns are concatenated (19): (time units, width), (places, width) -> (users, 2 × width).
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.over_times = QueryAttention(width)
        self.over_places = QueryAttention(width)

    def forward(self, time_block: Relation, times: Tensor, place_block: Relation, places: Tensor) -> Tensor:
        mean_time, mean_place = softmax_pool(time_block, times), softmax_pool(place_block, places)
        patterns = self.over_times(time_block, times, mean_place), self.over_places(place_block, places, mean_time)
        return torch.cat(patterns, 1)

    def attention(self, time_block: Relation, times: Tensor, place_block: Relation, places: Tensor) -> list[Tensor]:
        """α for each edge of the two blocks."""
        mean_time, mean_place = softmax_pool(time_block, times), softmax_pool(place_block, places)
        return [
            pooling_weights(time_block, times, self.over_times.scores(time_block, times, mean_place)),
            pooling_weights(place_block, places, self.over_places.scores(place_block, places, mean_time)),
        ]
