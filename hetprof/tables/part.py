"""One file, sheet or DataFrame of a table."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import pyarrow as pa

from hetprof.tables.rejections import Rejections


@dataclass(frozen=True)
class Part:
    """Opening a part reads only its header, so that a missing column is found before any long work."""

    name: str
    identity: Hashable
    """Equal where the same part is given for two tables."""
    header: list[str]
    load: Callable[[list[int]], list[pa.ChunkedArray]]
    """The columns at these positions, as stored."""


@dataclass(frozen=True)
class Reading:
    """What a file is opened for."""

    table: str
    required: list[list[str]]
    """The spellings of each column that the header must hold."""
    encoding: str
    rejections: Rejections
