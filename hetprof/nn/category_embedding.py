"""Vectors for the categorical features of users or events."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from hetprof.nn.token_table import TokenTable


class CategoryEmbedding(nn.Module):
    """(rows, features) of tokens -> (rows, width): the sum of their vectors, which start at zero.

    `counts` says how often each feature's categories occur. One that occurs once gets no vector.
    """

    def __init__(self, counts: Sequence[np.ndarray], width: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(TokenTable(own, width, 2, 0) for own in counts)

    def forward(self, tokens: Tensor) -> Tensor:
        first, *others = (table(column) for table, column in zip(self.tables, tokens.T, strict=True))
        return sum(others, first)
