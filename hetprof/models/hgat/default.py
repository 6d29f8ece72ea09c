"""HGAT and HGCN with the additions that make them accurate on few labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.catalog import Catalog, CatalogField
from hetprof.graph.metagraph import Metagraph, part_of
from hetprof.models.hgat.encoder import MAX_ITEMS, UserEncoder, item_tokens
from hetprof.models.hgat.network import UserLevels
from hetprof.models.hgat.settings import EncoderSettings, HGATSettings
from hetprof.models.neural import output_layer
from hetprof.nn import AttentionPool, GraphAttention, GraphConvolution, TokenTable, WeightedSum
from hetprof.nn.primitives import as_values
from hetprof.nn.user_features import UserFeatures

_FASTTEXT_SCALE = 0.3
"""Keeps the dense projection from outrunning the words' own vectors."""


class DefaultEncoder(UserEncoder):
    """Trainable vectors for ids, words and attributes. More evidence makes a longer vector, as it does in a sum."""

    def __init__(self, metagraph: Metagraph, settings: EncoderSettings, unread: Sequence[str] = ()) -> None:
        """`unread` is as for `UserFeatures`."""

        def pool(learned: bool) -> AttentionPool:
            return AttentionPool(settings.width, settings.attention_width if learned else 0, start_at_prior=True)

        super().__init__(metagraph, settings, settings.width, pool(settings.item_attention))
        catalog = metagraph.reference.items
        self.node_types = ["item", *metagraph.item_types.values()]
        self.tables = nn.ModuleList()
        self.pools = nn.ModuleList()
        self.damping = []
        for field in catalog.fields.values():
            self.tables.append(TokenTable(field.users, self.width, settings.min_users, 0))
            self.pools.append(pool(settings.word_attention and field.tokens.degrees.max() > 1))
            self.damping.append(_damping(catalog, field) if settings.damping and field is not catalog.id else None)
        self.from_fasttext = None
        if metagraph.word_dimensions and settings.word_vectors:
            self.from_fasttext = nn.Linear(metagraph.word_dimensions, self.width, bias=False)
            nn.init.zeros_(self.from_fasttext.weight)
        self.from_features = UserFeatures(metagraph, self.width, unread) if settings.features else None
        numbers = len(metagraph.event_numbers) if settings.features else 0
        self.by_value = WeightedSum(self.width, numbers) if numbers else None

    def forward(self, blocks: Sequence[Any]) -> Tensor:
        users = super().forward(blocks)
        return users + self.from_features(blocks[-1].dstnodes["user"].data) if self.from_features else users

    def items(self, block: Any) -> Tensor:
        items = self.tables[0](item_tokens(block))
        for node_type in self.node_types[1:]:
            pool, tokens = self._tokens(block, node_type)
            relation = block[part_of(node_type, "item")]
            lengths = as_values(relation.in_degrees(), items)
            items = torch.addcmul(items, pool(relation, tokens), lengths[:, None] ** self.settings.degree_power)
        return items

    def words(self, block: Any) -> tuple[AttentionPool, Tensor]:
        return self._tokens(block, "word")

    def prior(self, events: Any) -> Tensor:
        return events.edata["weight"]

    def pooled(self, event_type: int, events: Any, items: Tensor, scores: Tensor | None) -> Tensor:
        users = super().pooled(event_type, events, items, scores)
        if self.by_value:
            degrees = as_values(events.in_degrees(), users).clamp(min=1)
            users = users + self.by_value(events, items, events.edata["relative"]) / degrees[:, None]
        counts = as_values(events.dstdata["item_counts"][:, [event_type]], users)
        return users * counts.clamp(max=MAX_ITEMS) ** self.settings.degree_power

    def _tokens(self, block: Any, node_type: str) -> tuple[Any, Tensor]:
        field = self.node_types.index(node_type)
        features = block.srcnodes[node_type].data
        h = self.tables[field](features["token"])
        if node_type == "word" and self.from_fasttext:
            h = torch.addmm(h, as_values(features["vector"], h), self.from_fasttext.weight.T, alpha=_FASTTEXT_SCALE)
        if (damping := self.damping[field]) is not None:
            h = h * as_values(damping[features["token"].numpy()], h)[:, None]
        return self.pools[field], h


def _damping(catalog: Catalog, field: CatalogField) -> np.ndarray:
    """log2(1 + c) / c for a token that its users have in c items on average, and then 1 for unseen ones.

    A sum is linear in counts, so without this a store's own brand would drown what is rarer and more telling.
    """
    uses = np.bincount(field.cells, catalog.id.users, field.tokens.num_destinations) @ field.tokens.matrix()
    repeats = np.append(np.maximum(uses, 1) / np.maximum(field.users, 1), 1)
    return (np.log2(1 + repeats) / repeats).astype(np.float32)


class DefaultHGAT(UserLevels):
    """Each user layer is gated, and added to the user's own vector: neighbours add to a user, and replace nothing."""

    def __init__(self, metagraph: Metagraph, settings: HGATSettings, outputs: int, attend: bool) -> None:
        super().__init__(metagraph, settings, DefaultEncoder(metagraph, settings))
        width = self.encoder.width
        for _ in settings.user_fanouts:
            layer = (
                GraphAttention(width, width, settings.heads, average=True) if attend else GraphConvolution(width, width)
            )
            self.layers.append(layer)
        self.head = output_layer(width, outputs)
        self.gates = nn.Parameter(torch.full((len(self.layers),), _initial_gate(metagraph.reference)))

    def rise(self, level: int, block: Any, h: Tensor) -> Tensor:
        return h[: block.num_dst_nodes("user")] + self.gates[level] * F.elu(self.pass_messages(level, block, h))

    def output(self, h: Tensor) -> Tensor:
        return self.head(self.drop(h))


def _initial_gate(behaviour: BehaviourGraph) -> float:
    """Similar users say as much as histories overlap: the share of users' items that someone else has too."""
    users = behaviour.items.id.users
    return 1.0 if behaviour.log.links is not None else float(users[users > 1].sum() / max(users.sum(), 1))
