"""CalendarGNN's item and location embedding layers (section 4.1)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hetprof.graph.catalog import TITLE, Catalog
from hetprof.graph.relation import Block
from hetprof.nn.primitives import as_values, gather, softmax_pool
from hetprof.nn.title_encoder import TitleEncoder
from hetprof.nn.token_table import TokenTable


@dataclass(frozen=True, eq=False)
class FeatureGraph:
    cells: list[np.ndarray]
    """For each field, each thing's cell."""
    tokens: list[Block]
    """For each field, token -> cell."""
    word_vectors: np.ndarray | None


class FeatureEmbedding(nn.Module):
    """The embeddings of the id, of each attribute and of the title, concatenated. An empty field gives zeros.

    An attribute with several values takes their mean. A word is its FastText vector, projected, plus its own.
    """

    def __init__(self, catalog: Catalog, id_width: int, width: int, min_users: int, scale: float, words: int) -> None:
        super().__init__()
        self.names, self.words = list(catalog.fields), words
        widths = [id_width] + [width] * (len(self.names) - 1)
        self.width = sum(widths)
        self.tables = nn.ModuleList(
            TokenTable(field.users, size, min_users, 0 if name == TITLE else scale)
            for (name, field), size in zip(catalog.fields.items(), widths, strict=True)
        )
        if catalog.vectors:
            self.from_fasttext = nn.Linear(catalog.vectors.dimensions, width, bias=False)
            self.title = TitleEncoder(width, width)

    def sample(self, catalog: Catalog, things: np.ndarray) -> FeatureGraph:
        """A thing numbered -1 is unknown, and all its fields are empty."""
        cells, blocks, vectors = [], [], None
        for name in self.names:
            field, own_cells = catalog.fields[name], np.zeros(len(things), int)
            own_cells[things >= 0] = field.cells[things[things >= 0]]
            numbers, distinct = pd.factorize(own_cells)
            cells.append(numbers)
            blocks.append(field.tokens.select(distinct, first=self.words if name == TITLE else None).to_block())
            if name == TITLE and catalog.vectors:
                vectors = catalog.vectors[blocks[-1].source_ids]
        return FeatureGraph(cells, blocks, vectors)

    def forward(self, mini: FeatureGraph) -> Tensor:
        parts = []
        for name, table, cells, block in zip(self.names, self.tables, mini.cells, mini.tokens, strict=True):
            tokens = table(block.source_ids)
            if name == TITLE and mini.word_vectors is not None:
                encoded = self.title(block, tokens + self.from_fasttext(as_values(mini.word_vectors, tokens)))
            else:
                encoded = softmax_pool(block, tokens)
            parts.append(gather(encoded, cells))
        return torch.cat(parts, 1)
