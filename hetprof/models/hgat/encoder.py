"""HGAT's lower levels, as far as the published and the default network share them: item -> user."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hetprof.graph.backend import dgl
from hetprof.graph.catalog import TITLE
from hetprof.graph.edges import InEdges
from hetprof.graph.metagraph import Metagraph, part_of
from hetprof.models.base import Attention
from hetprof.models.hgat.settings import EncoderSettings
from hetprof.nn import AttentionPool
from hetprof.samplers import MiniGraphSampler

MAX_ITEMS = 2_000
"""Prediction reads this many of a user's strongest items per event type."""
MAX_NEIGHBOURS = 100
"""And this many of a user's neighbours."""
_ALL_WORDS = 2**31
WORD_OF = part_of("word", "item")


class UserEncoder(nn.Module, ABC):
    """Attention over its tokens gives an item; attention over items gives a user, for each event type.

    It reads the first blocks of a `MiniGraphSampler`: tokens -> item, if the graph has tokens, and item -> user.
    """

    attributes_as_fallback = False

    def __init__(self, metagraph: Metagraph, settings: EncoderSettings, width: int, item_pool: AttentionPool) -> None:
        super().__init__()
        self.metagraph = metagraph
        self.settings = settings
        self.width = width
        self.item_pool = item_pool
        self.by_type = None
        if (types := len(metagraph.event_relations)) > 1:
            self.by_type = nn.Parameter(torch.stack([nn.init.orthogonal_(w) for w in torch.empty(types, width, width)]))

    @abstractmethod
    def items(self, block: Any) -> Tensor:
        """The vectors of the first block's items."""

    @abstractmethod
    def words(self, block: Any) -> tuple[AttentionPool, Tensor]:
        """The layer that pools words, and the vectors of the first block's words."""

    @abstractmethod
    def prior(self, events: Any) -> Tensor | None:
        """For the attention over one item -> user relation."""

    def pooled(self, event_type: int, events: Any, items: Tensor, scores: Tensor | None) -> Tensor:
        """The users' vectors from one item -> user relation."""
        return self.item_pool(events, items, self.prior(events), scores)

    def sampler(self, random: bool, user_fanouts: Sequence[int] = ()) -> MiniGraphSampler:
        settings = self.settings
        if random:
            fanouts = (user_fanouts, settings.item_fanout, settings.word_fanout)
        else:
            fanouts = ([MAX_NEIGHBOURS] * len(user_fanouts), MAX_ITEMS, _ALL_WORDS)
        return MiniGraphSampler(
            *fanouts,
            item_dropout=settings.item_dropout,
            attributes_as_fallback=self.attributes_as_fallback,
            random=random,
        )

    def forward(self, blocks: Sequence[Any]) -> Tensor:
        items = self.items(blocks[0])
        scores = self.item_pool.score(items)
        relations = [blocks[-1][edge_type] for edge_type in self.metagraph.event_relations]
        pooled = [self.pooled(event_type, events, items, scores) for event_type, events in enumerate(relations)]
        return pooled[0] if self.by_type is None else torch.bmm(torch.stack(pooled), self.by_type).sum(0)

    @torch.no_grad()
    def attention(self, blocks: Sequence[Any]) -> Attention:
        """For one user's blocks: each item's share of the attention, and each word's, summed over its titles."""
        items = self.items(blocks[0])
        on_items = np.zeros(len(items))
        for edge_type in self.metagraph.event_relations:
            events = blocks[-1][edge_type]
            alpha = self.item_pool.attention(events, items, self.prior(events)).cpu().numpy()
            on_items += np.bincount(InEdges(events).relation.sources, alpha, len(items))
        on_items /= max(on_items.sum(), 1)
        numbers = blocks[-1].srcnodes["item"].data[dgl.NID].tolist()
        shares: Attention = {("item_id", item): share for item, share in zip(numbers, on_items, strict=True)}
        if WORD_OF in blocks[0].canonical_etypes:
            pool, words = self.words(blocks[0])
            edges = InEdges(blocks[0][WORD_OF]).relation
            alpha = pool.attention(blocks[0][WORD_OF], words).cpu().numpy()
            on_words = np.bincount(edges.sources, alpha * on_items[edges.destinations], len(words))
            tokens = blocks[0].srcnodes["word"].data["token"].tolist()
            shares |= {(TITLE, word): share for word, share in zip(tokens, on_words, strict=True)}
        return shares


def item_tokens(block: Any) -> Tensor:
    """Of the first block's items, which are its sources too where it is the item -> user block."""
    return block.srcnodes["item"].data["token"]
