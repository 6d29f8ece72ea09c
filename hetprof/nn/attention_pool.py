"""HGAT's vanilla attention, from words to items and from items to users."""

from torch import Tensor, nn

from hetprof.graph.relation import Relation
from hetprof.nn.dense import Dense, tanh_scores
from hetprof.nn.primitives import pooling_weights, softmax_pool


class AttentionPool(nn.Module):
    """e_j = cᵀ tanh(W h_j + b),  α = softmax(e) over a target's neighbours,  h'_i = Σ_j α_ij h_j.

    (sources, width) -> (targets, width). The block's edge weights, if any, are a prior on α.
    With `hidden` 0 nothing is learned, and it takes the mean.
    """

    def __init__(self, width: int, hidden: int, *, start_at_prior: bool = False) -> None:
        super().__init__()
        self.project = Dense(width, hidden) if hidden else None
        self.context = nn.Linear(hidden, 1, bias=False) if hidden else None
        if self.context and start_at_prior:
            nn.init.zeros_(self.context.weight)

    def forward(self, block: Relation, h: Tensor) -> Tensor:
        return softmax_pool(block, h, self._scores(h))

    def attention(self, block: Relation, h: Tensor) -> Tensor:
        """α, one per edge."""
        return pooling_weights(block, h, self._scores(h))

    def _scores(self, h: Tensor) -> Tensor | None:
        if not (self.project and self.context):
            return None
        return tanh_scores(h, self.project, self.context.weight[0])
