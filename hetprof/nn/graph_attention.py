"""HGAT's user -> user layer."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hetprof.graph.relation import Relation
from hetprof.nn.primitives import edge_softmax, gather, message_sum


class GraphAttention(nn.Module):
    """e_ij = LeakyReLU(aᵀ[W h_i ‖ W h_j]),  α = softmax(e) over i and its neighbours,  h'_i = Σ_j α_ij W h_j.

    (sources, inputs) -> (targets, heads × width), or (targets, width) where heads are averaged.
    The block's first sources are its targets, and it holds their self-loops.
    """

    def __init__(self, inputs: int, width: int, heads: int, *, average: bool = False) -> None:
        super().__init__()
        self.average = average
        self.project = nn.Linear(inputs, heads * width, bias=False)
        self.target_vector = nn.Parameter(torch.empty(heads, width))
        self.source_vector = nn.Parameter(torch.empty(heads, width))
        for parameter in self.parameters():
            nn.init.xavier_uniform_(parameter)

    def forward(self, block: Relation, h: Tensor) -> Tensor:
        z = self.project(h).unflatten(1, self.source_vector.shape)
        as_target, as_source = (z[: block.num_targets] * self.target_vector).sum(2), (z * self.source_vector).sum(2)
        logits = F.leaky_relu(gather(as_target, block.targets) + gather(as_source, block.sources), 0.2)
        heads = message_sum(block, z, edge_softmax(block, logits))
        return heads.mean(1) if self.average else heads.flatten(1)
