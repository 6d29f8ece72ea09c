"""HGAT and HGCN as published."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.catalog import TITLE, Catalog
from hetprof.graph.metagraph import Metagraph, part_of
from hetprof.models.hgat.encoder import UserEncoder, item_tokens
from hetprof.models.hgat.network import UserLevels
from hetprof.models.hgat.settings import HGATSettings
from hetprof.models.neural import output_layer
from hetprof.nn import AttentionPool, GraphAttention, GraphConvolution, TokenTable
from hetprof.nn.primitives import as_values


class PublishedEncoder(UserEncoder):
    """Frozen FastText vectors. An item without words has its attributes, or else its id, stand in for them."""

    attributes_as_fallback = True

    def __init__(self, metagraph: Metagraph, settings: HGATSettings) -> None:
        width = metagraph.word_dimensions or settings.width
        item_pool = AttentionPool(width, settings.attention_width if settings.item_attention else 0)
        super().__init__(metagraph, settings, width, item_pool)
        self.word_pool = AttentionPool(width, settings.attention_width if settings.word_attention else 0)
        # One table holds the stand-ins of each attribute in turn, and then the ids.
        self.spans: dict[str, range] = {}
        used: list[np.ndarray] = []
        for name, tokens in _used_stand_ins(metagraph.reference.items).items():
            start = sum(map(len, used))
            self.spans[metagraph.item_types.get(name, "item")] = range(start, start + len(tokens))
            used.append(tokens)
        self.stand_ins = TokenTable(np.concatenate(used), width, 1, width**-0.5)

    def items(self, block: Any) -> Tensor:
        ids = item_tokens(block)
        if not self.metagraph.item_types:
            return self.stand_in("item", ids)
        tokens = {}
        degrees = torch.zeros(len(ids), dtype=torch.int64)
        for node_type in self.metagraph.item_types.values():
            if node_type == "word":
                _, tokens[node_type] = self.words(block)
            else:
                tokens[node_type] = self.stand_in(node_type, block.srcnodes[node_type].data["token"])
            degrees += block.in_degrees(etype=part_of(node_type, "item"))
        items = self.word_pool(block, tokens)
        bare = (degrees == 0).nonzero().flatten()
        return items.index_copy(0, bare.to(items.device), self.stand_in("item", ids[bare])) if len(bare) else items

    def words(self, block: Any) -> tuple[AttentionPool, Tensor]:
        return self.word_pool, as_values(block.srcnodes["word"].data["vector"], self.stand_ins.weight)

    def prior(self, events: Any) -> None:
        return None

    def stand_in(self, node_type: str, tokens: Tensor) -> Tensor:
        span = self.spans[node_type]
        unseen = len(self.stand_ins.rows)
        return self.stand_ins(torch.where(tokens < len(span), tokens + span.start, unseen))


def _used_stand_ins(catalog: Catalog) -> dict[str, np.ndarray]:
    """For each attribute, and then for the id: whether each token stands in for the words of some user's item."""
    id_name, *described = catalog.fields
    bare = np.flatnonzero(catalog.id.users)
    if TITLE in described:
        bare = bare[catalog.fields[TITLE].of(bare).degrees == 0]
        described.remove(TITLE)
    used = {}
    has_attribute = np.zeros(len(bare), bool)
    for name in described:
        values = catalog.fields[name].of(bare)
        used[name] = np.bincount(values.sources, minlength=len(catalog.fields[name].names)) > 0
        has_attribute |= values.degrees > 0
    used[id_name] = np.bincount(bare[~has_attribute], minlength=len(catalog.id.names)) > 0
    return used


class PublishedHGAT(UserLevels):
    """Heads are concatenated, and averaged in the last layer, which gives the scores. Its input is the embedding."""

    chunk_events = 50_000

    def __init__(self, metagraph: Metagraph, settings: HGATSettings, outputs: int, attend: bool) -> None:
        super().__init__(metagraph, settings, PublishedEncoder(metagraph, settings))
        inputs = self.encoder.width
        heads = settings.heads
        for _ in settings.user_fanouts[1:]:
            width = settings.head_width
            self.layers.append(
                GraphAttention(inputs, width, heads) if attend else GraphConvolution(inputs, heads * width)
            )
            inputs = heads * width
        self.head = None
        if not settings.user_fanouts:
            self.head = output_layer(inputs, outputs)
        elif attend:
            self.layers.append(GraphAttention(inputs, outputs, heads, average=True))
        else:
            self.layers.append(GraphConvolution(inputs, outputs))

    @property
    def embedding_level(self) -> int:
        return max(len(self.layers) - 1, 0)

    def validation_evidence(self, behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
        """From mini graphs as small as training's. Whole neighbourhoods would reach most users in every epoch."""
        sampler = self.sampler(random=True)
        sampler.random = False
        return self.in_chunks(lambda chunk: self(self.blocks(sampler, behaviour, chunk, None)), behaviour, users)

    def rise(self, level: int, block: Any, h: Tensor) -> Tensor:
        h = self.pass_messages(level, block, self.drop(h))
        return F.elu(h) if level + 1 < len(self.layers) else h

    def output(self, h: Tensor) -> Tensor:
        return self.head(self.drop(h)) if self.head else h
