"""One file, sheet or DataFrame of a table."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import pyarrow as pa

from hetprof.errors import InputError
from hetprof.tables.columns import REQUIRED, STANDARD, spellings
from hetprof.tables.rejections import Rejections
from hetprof.tables.schema import Schema, with_kinds

MAX_LINE_BYTES = 2_000_000


class EmptyFile(InputError):
    """Among other parts, it is skipped."""


@dataclass(frozen=True)
class Part:
    """Opening a part reads only its header, so that a missing column is found before any long work."""

    name: str
    identity: Hashable
    """Equal where the same part is given for two tables."""
    header: list[str]
    load: Callable[[list[int]], list[pa.ChunkedArray]]
    """The columns at these positions, as stored."""
    has_types: bool = False
    """Whether a column of text is so by the user's choice, and not because the format holds nothing else."""
    checksum: Callable[[], str] | None = None
    """Of its contents, by which a copy of it is known."""
    on_request: frozenset[str] = frozenset()
    """Columns, such as nested fields, that are no label or attribute unless they are named."""
    ignored: tuple[str, ...] = ()
    """The columns that --ignore took out of the header."""
    encoding: str = "utf_8"


@dataclass(frozen=True)
class Reading:
    """What a file is opened for."""

    table: str
    schema: Schema
    rejections: Rejections

    @property
    def required(self) -> list[list[str]]:
        """The spellings of each column that the header must hold."""
        return [spellings(self.table, column, self.schema.map) for column in REQUIRED[self.table]]

    @property
    def expected(self) -> list[str]:
        """Every name that the standard or the options give a meaning."""
        schema = self.schema
        features = with_kinds([*schema.event_features, *schema.user_features], "A feature option")
        named = [*schema.map.values(), *(schema.labels or []), *schema.named_attributes(), *features]
        return [*STANDARD[self.table], *named]
