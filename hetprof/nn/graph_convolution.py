"""HGCN's user -> user layer."""

from torch import Tensor, nn

from hetprof.graph.relation import Relation
from hetprof.nn.primitives import neighbour_sum


class GraphConvolution(nn.Module):
    """H' = D̃^-½ Ã D̃^-½ H Wᵀ, with Ã = A + I.

    (sources, inputs) -> (targets, outputs). The block's weights are the entries of D̃^-½ Ã D̃^-½, from the
    whole graph's degrees: a block's own degrees would depend on the rest of the batch.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, outputs, bias=False)
        nn.init.xavier_uniform_(self.project.weight)

    def forward(self, block: Relation, h: Tensor) -> Tensor:
        return self.project(neighbour_sum(block, h, block.weights))
