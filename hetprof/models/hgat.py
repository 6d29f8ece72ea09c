"""HGAT and HGCN (Chen et al., IJCAI 2019): user -> user layers over vectors pooled from words and items."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.relation import Block, Relation
from hetprof.graph.sampling import Rng, sample
from hetprof.models.base import Attention, register
from hetprof.models.neural import NeuralModel
from hetprof.models.user_encoders import EncoderSettings, ItemGraph, PublishedEncoder, StrengthenedEncoder, output_layer
from hetprof.nn.graph_attention import GraphAttention
from hetprof.nn.graph_convolution import GraphConvolution
from hetprof.nn.primitives import gather
from hetprof.training import distributed
from hetprof.training.network import Network

MAX_NEIGHBOURS = 100
"""Prediction reads this many of a user's neighbours."""

PAPER: dict[str, Any] = {
    "published": True,
    "width": 200,
    "attention_width": 200,
    "user_fanouts": [10, 4],
    "item_fanout": 10,
    "word_fanout": 10,
    "item_dropout": 0.0,
    "heads": 8,
    "dropout": 0.6,
    "learning_rate": 0.005,
    "table_learning_rate": 0.05,
    "weight_decay": 5e-4,
    "batch_size": 64,
    "averaging": 0.0,
    "patience": 5,
    "validation_size": 1 / 7,
    "refit": False,
}


class HGATSettings(EncoderSettings):
    presets: ClassVar = {"paper": PAPER}

    user_fanouts: list[PositiveInt] = Field([3], description="neighbours sampled at each hop, nearest hop first")
    heads: PositiveInt = Field(1, description="of the attention between users")
    head_width: PositiveInt = Field(16, description="of each head in the published network's hidden layers")


@dataclass(frozen=True, eq=False)
class MiniGraph:
    items: ItemGraph
    users: list[Block]
    """user -> user, input layer first."""


class HGATNetwork(Network):
    """Level 0 is the encoder's user vector, and each user layer adds a level."""

    def __init__(self, graph: BehaviourGraph, settings: HGATSettings, outputs: int, attend: bool) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = (PublishedEncoder if settings.published else StrengthenedEncoder)(graph, settings)
        width, depth, heads = self.encoder.width, len(settings.user_fanouts), settings.heads
        self.layers = nn.ModuleList()
        for level in range(1, depth + 1):
            hidden = settings.published and level < depth
            each = settings.head_width if hidden else outputs if settings.published else width
            total = each * heads if hidden else each
            layer = GraphAttention(width, each, heads, average=not hidden) if attend else GraphConvolution(width, total)
            self.layers.append(layer)
            width = total
        # The published network's last layer gives the scores itself.
        self.head = None if settings.published and depth else output_layer(width, outputs)
        self.gates = None if settings.published else nn.Parameter(torch.full((depth,), _initial_gate(graph)))

    def sample(self, graph: BehaviourGraph, users: np.ndarray, rng: Rng) -> MiniGraph:
        blocks: list[Block] = []
        for fanout in self.settings.user_fanouts:
            blocks.insert(0, _user_block(graph, users, fanout if rng else MAX_NEIGHBOURS, rng))
            users = blocks[0].source_ids
        return MiniGraph(self.encoder.sample(graph, users, rng), blocks)

    def forward(self, mini_graph: MiniGraph) -> Tensor:
        h = self.encoder(mini_graph.items)
        for level, block in enumerate(mini_graph.users):
            h = self._rise(level, block, h)
        return self._output(h)

    def _rise(self, level: int, block: Block, h: Tensor) -> Tensor:
        """From the sources' vectors at this level to the targets' at the next."""
        if self.gates is not None:
            return h[: block.num_targets] + self.gates[level] * F.elu(self.layers[level](block, h))
        h = self.layers[level](block, self._drop(h))
        return F.elu(h) if level + 1 < len(self.layers) else h

    def _drop(self, h: Tensor) -> Tensor:
        """Dropout. Uniform draws are several times as quick on a CPU as torch's Bernoulli ones."""
        rate = self.settings.dropout
        return h * torch.rand_like(h).ge_(rate).div_(1 - rate) if self.training and rate else h

    def _output(self, h: Tensor) -> Tensor:
        return self.head(self._drop(h)) if self.head else h

    @torch.no_grad()
    def evidence(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        h = self._level(graph, users, len(self.layers))
        return self._output(self._tensor(h)).cpu().numpy()

    def embed(self, graph: BehaviourGraph, users: np.ndarray) -> dict[str, np.ndarray]:
        return {"user": self._level(graph, users, len(self.layers) - (self.head is None))}

    def remember(self, graph: BehaviourGraph) -> None:
        """Layer by layer over the whole graph, so that a request need only encode its own users."""
        for level in range(len(self.layers)):
            vectors = distributed.sharded(partial(self._level, graph, level=level), np.arange(graph.num_users))
            self.register_buffer(f"reference_{level}", self._tensor(vectors))

    def _level(self, graph: BehaviourGraph, users: np.ndarray, level: int) -> np.ndarray:
        """The users' vectors at prediction."""
        remembered = getattr(self, f"reference_{level}", None)
        if remembered is not None and not graph.adapted_to:
            return gather(remembered, users).cpu().numpy()
        if level == 0:
            return self.in_chunks(lambda chunk: self.encoder(self.encoder.sample(graph, chunk, None)), graph, users)
        block = _user_block(graph, users, MAX_NEIGHBOURS, None)
        if graph.adapted_to:
            others = self._level(graph.reference, block.source_ids[len(users) :], level - 1)
            below = np.concatenate([self._level(graph, users, level - 1), others])
        else:
            below = self._level(graph, block.source_ids, level - 1)
        with torch.no_grad():
            return self._rise(level - 1, block, self._tensor(below)).cpu().numpy()

    def _tensor(self, vectors: np.ndarray) -> Tensor:
        return torch.as_tensor(vectors, device=next(self.parameters()).device)


def _initial_gate(graph: BehaviourGraph) -> float:
    """Similar users say as much as histories overlap: the share of users' items that someone else has too."""
    users = graph.items.id.users
    return 1.0 if graph.log.links is not None else float(users[users > 1].sum() / max(users.sum(), 1))


def _user_block(graph: BehaviourGraph, users: np.ndarray, fanout: int, rng: Rng) -> Block:
    """Neighbours and self-loops, with the users as the first sources, and weights for a graph convolution."""
    sampled, own = sample(graph.neighbours, users, fanout, rng), np.arange(len(users))
    # A requested user is another node than the reference user of the same number.
    numbers, source_ids = pd.factorize(np.concatenate([-1 - own if graph.adapted_to else users, sampled.sources]))
    source_ids[own] = users
    degrees, theirs = graph.neighbours.degrees[users], graph.reference.neighbours.degrees[sampled.sources]
    stands_for = degrees / np.maximum(sampled.degrees, 1)
    weights = (stands_for / np.sqrt(degrees + 1))[sampled.targets] / np.sqrt(theirs + 1)
    loops = replace(Relation.of_choices(own, len(source_ids)), weights=1 / (degrees + 1))
    both = Relation.merge([loops, Relation(sampled.offsets, numbers[len(users) :], len(source_ids), weights)])
    return Block(both.offsets, both.sources, both.num_sources, both.weights, source_ids=source_ids)


@register("hgat")
class HGAT(NeuralModel):
    settings_type = HGATSettings
    attends_to_users = True
    network: HGATNetwork

    def build(self, graph: BehaviourGraph) -> Network:
        return HGATNetwork(graph, self.settings, len(self.targets.prior), self.attends_to_users)

    def informed(self, graph: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        return super().informed(graph, users) | (graph.neighbours.degrees[users] > 0)

    def attention(self, graph: BehaviourGraph, user: int) -> Attention:
        return self.network.encoder.attention(graph, user)


@register("hgcn")
class HGCN(HGAT):
    attends_to_users = False


class MeanPoolingSettings(HGATSettings):
    defaults: ClassVar = PAPER | {"word_attention": False, "item_attention": False}


@register("gat")
class GAT(HGAT):
    """The paper's baseline: its network, with words and items averaged."""

    settings_type = MeanPoolingSettings


@register("gcn")
class GCN(GAT):
    attends_to_users = False
