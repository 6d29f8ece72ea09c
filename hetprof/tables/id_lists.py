"""Files that list users."""

from collections.abc import Iterator, Mapping, Sequence

from hetprof.errors import InputError
from hetprof.tables.columns import find_column, spellings
from hetprof.tables.decoding import TextFile
from hetprof.tables.rejections import Rejections
from hetprof.tables.schema import Schema
from hetprof.tables.sources import source_paths
from hetprof.tables.table import Table


def read_ids(files: Sequence[str], mapping: Mapping[str, str], schemas: Sequence[Schema]) -> Iterator[str]:
    """From tables with the users' id under a name that `mapping` or a schema gives it, or from bare lists."""
    known = {key: name for schema in schemas for key, name in schema.map.items()}
    schema = Schema(map=known | dict(mapping))
    for path in source_paths(list(files)):
        try:
            table = Table.open("users", path, schema, Rejections())
        except InputError:
            with TextFile.of(path, None).opened() as text:
                lines = [line.strip().strip('"') for line in text]
            if find_column(lines, spellings("users", "user_id", schema.map)) or any(
                set(own) & set(",;\t") for own in lines
            ):
                raise
            yield from filter(None, lines)
        else:
            table.load([], may_be_empty=True)
            yield from table.ids("user_id").values.to_pylist()
