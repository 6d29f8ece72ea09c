"""The Heterogeneous Graph Transformer (Hu et al., WWW 2020)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hetprof.graph.backend import dgl
from hetprof.graph.metagraph import NEIGHBOUR_OF, Metagraph
from hetprof.models.own_network import NetworkSettings, register_network
from hetprof.nn import NodeEmbedding

_NO_NODES = torch.zeros(0, dtype=torch.int64)


@register_network("hgt")
class HGT(nn.Module):
    """Attention over all of a node's edges, with weights for each node type and relation. It has one head."""

    def __init__(self, metagraph: Metagraph, settings: NetworkSettings) -> None:
        super().__init__()
        self.ntypes = metagraph.ntypes
        self.etypes = metagraph.canonical_etypes
        self.inputs = NodeEmbedding(metagraph, settings.width)
        shape = (settings.width, settings.width, 1, len(self.ntypes), len(self.etypes))
        self.layers = nn.ModuleList(dgl.nn.HGTConv(*shape, dropout=0) for _ in range(settings.hops))

    def forward(self, blocks: list[Any]) -> Tensor:
        h = self.inputs(blocks[0])
        for block, layer in zip(blocks, self.layers, strict=True):
            # HGTConv takes one homogeneous graph, sorted by type. Its nodes here are the block's sources.
            edges: dict[Any, Any] = dict.fromkeys(self.etypes, (_NO_NODES, _NO_NODES))
            edges |= {relation: block.edges(etype=relation) for relation in block.canonical_etypes}
            # It cannot do without edges, so one spare user sends to themselves.
            spare = torch.tensor([len(h["user"])])
            edges[NEIGHBOUR_OF] = tuple(torch.cat([own, spare]) for own in edges[NEIGHBOUR_OF])
            h["user"] = F.pad(h["user"], (0, 0, 0, 1))
            counts = {kind: len(h[kind]) for kind in self.ntypes}
            flat = dgl.to_homogeneous(dgl.heterograph(edges, counts))
            rows = torch.cat([h[kind] for kind in self.ntypes])
            rows = layer(flat, rows, flat.ndata[dgl.NTYPE], flat.edata[dgl.ETYPE], presorted=True)
            by_type = dict(zip(self.ntypes, rows.split(list(counts.values())), strict=True))
            h = {kind: by_type[kind][: block.num_dst_nodes(kind)] for kind in block.dsttypes}
        return h["user"]
