"""R-GCN (Schlichtkrull et al., ESWC 2018)."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from hetprof.graph.backend import dgl
from hetprof.graph.metagraph import Metagraph
from hetprof.models.own_network import NetworkSettings, register_network
from hetprof.nn import NodeEmbedding


@register_network("rgcn")
class RGCN(nn.Module):
    """h'_i = ELU(W₀ h_i + Σ_r mean of W_r h_j over i's edges of relation r)."""

    def __init__(self, metagraph: Metagraph, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.width
        self.inputs = NodeEmbedding(metagraph, width)
        self.from_self = nn.ModuleList(nn.Linear(width, width) for _ in range(settings.hops))
        self.from_edges = nn.ModuleList()
        for _ in range(settings.hops):
            # norm="both" would take the sources' degrees from the block, and so from the rest of the batch.
            means = {
                relation: dgl.nn.GraphConv(width, width, norm="right", bias=False, allow_zero_in_degree=True)
                for relation in metagraph.canonical_etypes
            }
            self.from_edges.append(dgl.nn.HeteroGraphConv(means))

    def forward(self, blocks: list[Any]) -> Tensor:
        h = self.inputs(blocks[0])
        for block, from_self, from_edges in zip(blocks, self.from_self, self.from_edges, strict=True):
            messages = from_edges(block, h)
            own = {kind: from_self(h[kind][: block.num_dst_nodes(kind)]) for kind in block.dsttypes}
            h = {kind: F.elu(own[kind] + messages.get(kind, 0)) for kind in own}
        return h["user"]
