"""word, attribute -> item -> user: the lower levels of HGAT, as published and as strengthened."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.catalog import TITLE, Catalog
from hetprof.graph.relation import Block, Relation
from hetprof.graph.sampling import Rng, sample
from hetprof.models.base import Attention
from hetprof.nn.attention_pool import AttentionPool
from hetprof.nn.primitives import as_values, neighbour_sum
from hetprof.nn.token_table import TokenTable
from hetprof.training.settings import TrainingSettings

MAX_ITEMS = 2_000
"""Prediction reads this many of a user's strongest items per event type."""
_FASTTEXT_SCALE = 0.3
"""Keeps the dense projection from outrunning the words' own vectors."""


class EncoderSettings(TrainingSettings):
    published: bool = Field(False, description="the paper's network, without the additions")
    width: PositiveInt = Field(64, description="of token, item and user vectors")
    attention_width: PositiveInt = Field(16, description="of the hidden layer that scores words and items")
    word_attention: bool = Field(True, description="false averages a title's words (the paper's variant 2)")
    item_attention: bool = Field(True, description="false averages a user's items (with the above, variant 1)")
    item_fanout: PositiveInt = Field(512, description="items sampled per user and event type in training")
    word_fanout: PositiveInt = Field(64, description="words sampled per title in training")
    item_dropout: float = Field(0.5, ge=0, lt=1, description="share of a user's items hidden in each step")
    min_users: PositiveInt = Field(2, description="users that a token needs to get a vector of its own")
    word_vectors: bool = Field(True, description="add the projected FastText vectors to the trainable ones")
    degree_power: NonNegativeFloat = Field(0.5, description="a pooled mean is scaled by its degree to this power")
    damping: bool = Field(True, description="shrink the vectors of tokens that users have many times")
    dropout: float = Field(0.0, ge=0, lt=1, description="on user vectors, or on calendar patterns")


@dataclass(frozen=True, eq=False)
class ItemGraph:
    """The mini graph under some users."""

    items: Block
    """item -> (event type, user)."""
    cells: Relation
    """cell -> item, with the cells of all token blocks numbered in turn."""
    tokens: dict[str, Block]
    """token -> cell, for each field."""
    word_vectors: np.ndarray | None
    scale: np.ndarray | None = None
    """A factor for each target of `items`."""


def sample_field(catalog: Catalog, name: str, things: np.ndarray, fanout: int, rng: Rng) -> tuple[np.ndarray, Block]:
    """Each thing's cell among the distinct ones, and those cells' tokens."""
    field = catalog.fields[name]
    cells, distinct = pd.factorize(field.cells[things])
    return cells, (sample(field.tokens, distinct, fanout, rng) if rng else field.tokens.select(distinct)).to_block()


class UserEncoder(nn.Module, ABC):
    """Attention over each field's tokens gives an item; attention over items gives a user, per event type."""

    def __init__(self, graph: BehaviourGraph, settings: EncoderSettings, width: int) -> None:
        super().__init__()
        self.settings, self.width = settings, width
        self.item_pool = self._pool(settings.item_attention)
        types = len(graph.log.event_types)
        self.by_type = None
        if types > 1:
            self.by_type = nn.Parameter(torch.stack([nn.init.orthogonal_(w) for w in torch.empty(types, width, width)]))

    @abstractmethod
    def sample(self, graph: BehaviourGraph, users: np.ndarray, rng: Rng) -> ItemGraph: ...

    @abstractmethod
    def tokens(self, mini: ItemGraph, name: str) -> tuple[AttentionPool, Tensor]:
        """The layer that pools a token block, and its sources' vectors."""

    def cells(self, mini: ItemGraph) -> Tensor:
        pooled = []
        for name, block in mini.tokens.items():
            pool, h = self.tokens(mini, name)
            pooled.append(pool(block, h))
        return torch.cat(pooled)

    def items(self, mini: ItemGraph) -> tuple[Relation, Tensor]:
        """The edges of `mini.items`, and their sources' vectors."""
        if mini.cells.weights is None:  # an item is its one cell, so the edges can start there
            return mini.items.renumber(mini.cells.sources[mini.items.sources], mini.cells.num_sources), self.cells(mini)
        return mini.items, neighbour_sum(mini.cells, self.cells(mini), mini.cells.weights)

    def forward(self, mini: ItemGraph) -> Tensor:
        h = self.item_pool(*self.items(mini))
        if mini.scale is not None:
            h = h * as_values(mini.scale, h)[:, None]
        if self.by_type is None:
            return h
        return torch.bmm(h.view(len(self.by_type), len(h) // len(self.by_type), self.width), self.by_type).sum(0)

    @torch.no_grad()
    def attention(self, graph: BehaviourGraph, user: int) -> Attention:
        """Each item's share of the user's attention, and each word's, summed over the titles that hold it."""
        mini = self.sample(graph, np.array([user]), None)
        on_edges = self.item_pool.attention(*self.items(mini)).cpu().numpy()
        on_items = np.bincount(mini.items.sources, on_edges / max(on_edges.sum(), 1), mini.items.num_sources)
        shares = {("item_id", item): share for item, share in zip(mini.items.source_ids, on_items, strict=True)}
        if words := mini.tokens.get(TITLE):
            pool, h = self.tokens(mini, TITLE)
            on_cells = on_items @ replace(mini.cells, weights=None).matrix()
            start = sum(mini.tokens[name].num_targets for name in list(mini.tokens)[: list(mini.tokens).index(TITLE)])
            weights = pool.attention(words, h).cpu().numpy() * on_cells[start + words.targets]
            on_words = np.bincount(words.sources, weights, words.num_sources)
            shares |= {(TITLE, word): share for word, share in zip(words.source_ids, on_words, strict=True)}
        return shares

    def _pool(self, learned: bool) -> AttentionPool:
        hidden = self.settings.attention_width if learned else 0
        return AttentionPool(self.width, hidden, start_at_prior=not self.settings.published)

    def _sample_items(self, graph: BehaviourGraph, users: np.ndarray, rng: Rng) -> Relation:
        if rng is None:
            whole = Relation.stack([typed.select(users) for typed in graph.typed_user_items])
            return whole.strongest(MAX_ITEMS, graph.item_hashes)
        items = Relation.stack(
            [sample(typed, users, self.settings.item_fanout, rng) for typed in graph.typed_user_items]
        )
        if not self.settings.item_dropout:
            return items
        kept = rng.random(len(items.sources), np.float32) >= self.settings.item_dropout
        present = items.degrees > 0  # each user keeps one, or short histories would often vanish
        kept[items.offsets[:-1][present] + rng.integers(items.degrees[present])] = True
        return items.keep(kept)


class StrengthenedEncoder(UserEncoder):
    """Trainable vectors for ids, words and attributes. More evidence makes a longer vector, as it does in a sum."""

    def __init__(self, graph: BehaviourGraph, settings: EncoderSettings) -> None:
        super().__init__(graph, settings, settings.width)
        self.names, fields = list(graph.items.fields), graph.items.fields.values()
        self.tables = nn.ModuleList(TokenTable(field.users, self.width, settings.min_users, 0) for field in fields)
        self.pools = nn.ModuleList(self._pool(settings.word_attention and f.tokens.degrees.max() > 1) for f in fields)
        self.damping = [_damping(graph.items, name) if settings.damping else None for name in self.names]
        self.from_fasttext = None
        if graph.items.vectors and settings.word_vectors:
            self.from_fasttext = nn.Linear(graph.items.vectors.dimensions, self.width, bias=False)
            nn.init.zeros_(self.from_fasttext.weight)

    def sample(self, graph: BehaviourGraph, users: np.ndarray, rng: Rng) -> ItemGraph:
        catalog, power, items = (
            graph.items,
            self.settings.degree_power,
            self._sample_items(graph, users, rng).to_block(),
        )
        fields = [sample_field(catalog, name, items.source_ids, self.settings.word_fanout, rng) for name in self.names]
        blocks = {name: block for name, (_, block) in zip(self.names, fields, strict=True)}
        lengths = np.concatenate([block.degrees for block in blocks.values()]).astype(np.float32)
        starts = np.cumsum([0, *(block.num_targets for block in blocks.values())])[:-1]
        cells = (np.stack([cells for cells, _ in fields], axis=1) + starts).ravel()
        to_items = Relation(np.arange(0, len(cells) + 1, len(fields)), cells, len(lengths), (lengths**power)[cells])
        degrees = np.concatenate([typed.degrees[users] for typed in graph.typed_user_items])
        vectors = catalog.vectors[blocks[TITLE].source_ids] if catalog.vectors and self.from_fasttext else None
        return ItemGraph(items, to_items, blocks, vectors, np.minimum(degrees, MAX_ITEMS) ** power)

    def tokens(self, mini: ItemGraph, name: str) -> tuple[AttentionPool, Tensor]:
        field = self.names.index(name)
        h = self.tables[field](mini.tokens[name].source_ids)
        if name == TITLE and self.from_fasttext and mini.word_vectors is not None:
            h = torch.addmm(h, as_values(mini.word_vectors, h), self.from_fasttext.weight.T, alpha=_FASTTEXT_SCALE)
        if (damping := self.damping[field]) is not None:
            h = h * as_values(damping.take(mini.tokens[name].source_ids, mode="clip"), h)[:, None]
        return self.pools[field], h  # type: ignore[return-value]


def _damping(catalog: Catalog, name: str) -> np.ndarray | None:
    """log2(1 + c) / c for a token that its users have in c items on average, and then 1 for unseen ones.

    A sum is linear in counts, so without this a store's own brand would drown what is rarer and more telling.
    """
    field = catalog.fields[name]
    if field is catalog.id:
        return None
    uses = np.bincount(field.cells, catalog.id.users, field.tokens.num_targets) @ field.tokens.matrix()
    repeats = np.append(np.maximum(uses, 1) / np.maximum(field.users, 1), 1)
    return (np.log2(1 + repeats) / repeats).astype(np.float32)


def output_layer(inputs: int, outputs: int, silent: int = 0) -> nn.Linear:
    """Orthogonal, so that outputs do not start by sharing evidence at random. The first `silent` inputs start at 0."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.bias.zero_()
        layer.weight.copy_(F.pad(nn.init.orthogonal_(torch.empty(outputs, inputs - silent), 0.6), (silent, 0)))
    return layer


class PublishedEncoder(UserEncoder):
    """Frozen FastText vectors. An item without words has its attributes, or else its id, stand in for them."""

    def __init__(self, graph: BehaviourGraph, settings: EncoderSettings) -> None:
        catalog = graph.items
        super().__init__(graph, settings, catalog.vectors.dimensions if catalog.vectors else settings.width)
        self.word_pool = self._pool(settings.word_attention)
        id_name, *described = catalog.fields
        self.names = [name for name in described if name != TITLE] + [id_name]
        self.starts = np.cumsum([0, *(len(catalog.fields[name].names) for name in self.names)])
        used = np.zeros(self.starts[-1], int)
        used[self._stand_ins(catalog, np.flatnonzero(catalog.id.users))[1].sources] = 1
        self.stand_ins = TokenTable(used, self.width, 1, self.width**-0.5)

    def sample(self, graph: BehaviourGraph, users: np.ndarray, rng: Rng) -> ItemGraph:
        catalog, items = graph.items, replace(self._sample_items(graph, users, rng), weights=None).to_block()
        bare, stand_ins = self._stand_ins(catalog, items.source_ids)
        cells, blocks, vectors = np.cumsum(bare) - 1, {"stand-ins": stand_ins.to_block()}, None
        if catalog.vectors:
            titles, blocks[TITLE] = sample_field(catalog, TITLE, items.source_ids, self.settings.word_fanout, rng)
            cells = np.where(bare, cells, stand_ins.num_targets + titles)
            vectors = catalog.vectors[blocks[TITLE].source_ids]
        return ItemGraph(
            items, Relation.of_choices(cells, sum(b.num_targets for b in blocks.values())), blocks, vectors
        )

    def _stand_ins(self, catalog: Catalog, items: np.ndarray) -> tuple[np.ndarray, Relation]:
        """Which items have no words, and the relation stand-in -> such item."""
        title = catalog.fields.get(TITLE)
        bare = title.tokens.degrees[title.cells[items]] == 0 if title else np.ones(len(items), bool)
        parts: list[Relation] = []
        for name, start in zip(self.names, self.starts, strict=False):
            field = catalog.fields[name]
            wanted = field is not catalog.id or sum(part.degrees for part in parts) == 0
            part = field.tokens.select(field.cells[items[bare]] * wanted)
            parts.append(part.renumber(part.sources + start, self.starts[-1]))
        return bare, Relation.merge(parts)

    def tokens(self, mini: ItemGraph, name: str) -> tuple[AttentionPool, Tensor]:
        if name == TITLE and mini.word_vectors is not None:
            return self.word_pool, as_values(mini.word_vectors, self.stand_ins.weight)
        return self.word_pool, self.stand_ins(mini.tokens[name].source_ids)
