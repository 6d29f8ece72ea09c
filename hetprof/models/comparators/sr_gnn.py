"""SR-GNN (Wu et al., AAAI 2019), the CalendarGNN paper's session baseline."""

from typing import Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from hetprof.graph.backend import dgl
from hetprof.graph.metagraph import IN_SESSION, Metagraph
from hetprof.models.own_network import NetworkSettings, register_network
from hetprof.nn import NodeEmbedding
from hetprof.samplers import CalendarSampler


class SessionSettings(NetworkSettings):
    """Those of a network of stock layers, with a limit on a session's events."""

    defaults: ClassVar = NetworkSettings.defaults | {"hops": 1}

    max_session_events: PositiveInt = Field(
        16, description="per session: sampled in training, the latest at prediction"
    )


@register_network("sr-gnn", SessionSettings, needs_times=True)
class SRGNN(nn.Module):
    """A gated network runs over each session's graph of consecutive items, for `hops` steps.

    A session is its last item joined with an attention sum of all. A user is the mean of up to `fanout` sessions.
    """

    def __init__(self, metagraph: Metagraph, settings: SessionSettings) -> None:
        super().__init__()
        width = settings.width
        self.settings = settings
        self.inputs = NodeEmbedding(metagraph, width)
        self.gated = dgl.nn.GatedGraphConv(width, width, settings.hops, n_etypes=2)
        self.attention = nn.Sequential(nn.Linear(2 * width, width), nn.Sigmoid(), nn.Linear(width, 1, bias=False))
        self.to_session = nn.Linear(2 * width, width, bias=False)

    def sampler(self, random: bool) -> CalendarSampler:
        return CalendarSampler([], self.settings.fanout, self.settings.max_session_events, random=random)

    def forward(self, blocks: list[Any]) -> Tensor:
        events = blocks[-2][IN_SESSION]
        to_users = blocks[-1]["session_of"]
        item_vectors = self.inputs(blocks[-2])["item"]
        items, sessions = events.edges()  # session by session, in time order
        # An item that comes twice in a session is one node.
        _, nodes = torch.unique(sessions * len(item_vectors) + items, return_inverse=True)
        spare = torch.tensor([len(nodes.unique())])  # a node with a loop, since the layer raises without any edge
        h = item_vectors.new_zeros(int(spare) + 1, self.settings.width)
        h[:-1] = item_vectors.index_select(0, items.new_zeros(int(spare)).scatter_(0, nodes, items))
        follows = sessions[1:] == sessions[:-1]
        earlier = torch.cat([nodes[:-1][follows], spare])
        later = torch.cat([nodes[1:][follows], spare])
        both_ways = dgl.graph((torch.cat([earlier, later]), torch.cat([later, earlier])))
        directions = torch.arange(2).repeat_interleave(len(earlier))
        h = self.gated(both_ways, h, directions).index_select(0, nodes)

        last = h.index_select(0, events.in_degrees().cumsum(0) - 1)
        weights = self.attention(torch.cat([last.index_select(0, sessions), h], 1))
        whole = torch.zeros_like(last).index_add(0, sessions, weights * h)
        return dgl.ops.copy_u_mean(to_users, self.to_session(torch.cat([last, whole], 1)))
