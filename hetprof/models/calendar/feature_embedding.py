"""CalendarGNN's item and location embedding layers (section 4.1)."""

from typing import Any

import torch
from torch import Tensor, nn

from hetprof.graph.catalog import Catalog
from hetprof.graph.metagraph import part_of
from hetprof.nn import AttentionPool, TitleEncoder, TokenTable
from hetprof.nn.dense import Dense
from hetprof.nn.primitives import as_values


class FeatureEmbedding(nn.Module):
    """The embeddings of the id, of each attribute and of the title, concatenated. An empty field gives zeros.

    An attribute with several values takes their mean. A word is its FastText vector, projected, plus its own.

    Parameters
    ----------
    node_types : list of str
        "item" or "location", and then the node type of each other field of the catalogue.
    scale : float
        The standard deviation that the tables start with.
    mlps : bool
        Each table but the words' is the first layer of an MLP over one-hot inputs.
    """

    def __init__(
        self,
        catalog: Catalog,
        node_types: list[str],
        id_width: int,
        width: int,
        min_users: int,
        scale: float,
        mlps: bool,
    ) -> None:
        super().__init__()
        self.node_types = node_types
        self.tables = nn.ModuleList()
        self.mlps = nn.ModuleList()
        self.width = 0
        for node_type, field in zip(node_types, catalog.fields.values(), strict=True):
            size = id_width if field is catalog.id else width
            is_title = node_type == "word"
            self.tables.append(TokenTable(field.users, size, min_users, 0 if is_title else scale))
            self.mlps.append(nn.Sequential(nn.ReLU(), Dense(size, size)) if mlps and not is_title else nn.Identity())
            self.width += size
        self.mean = AttentionPool(width, hidden=0)
        if catalog.vectors:
            self.from_fasttext = nn.Linear(catalog.vectors.dimensions, width, bias=False)
            self.title = TitleEncoder(width, width)

    def forward(self, block: Any) -> Tensor:
        """(items or locations, width), from a mini graph's first block."""
        whole = self.node_types[0]
        parts = []
        for node_type, table, mlp in zip(self.node_types, self.tables, self.mlps, strict=True):
            features = block.srcnodes[node_type].data
            tokens = mlp(table(features["token"]))
            if node_type == whole:
                parts.append(tokens)
            elif node_type == "word":
                words = tokens + self.from_fasttext(as_values(features["vector"], tokens))
                parts.append(self.title(block[part_of("word", whole)], words))
            else:
                parts.append(self.mean(block[part_of(node_type, whole)], tokens))
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]
