"""A .sql file, whose one DuckDB query gives a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.tables import sql
from hetprof.tables.decoding import TextFile
from hetprof.tables.nested import with_nested_fields
from hetprof.tables.part import Part, Reading


def open_query(path: Path, reading: Reading) -> Part:
    """The query runs when its rows are asked for."""
    with TextFile.of(path, reading.schema.encoding).opened() as file:
        query = file.read()
    with _result(path, query) as result:
        schema = result.limit(0).to_arrow_table().schema

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        with _result(path, query) as result:
            return sql.rows_of(result.project(", ".join(f"#{position + 1}" for position in positions))).columns

    # Its text is the same every night, whatever its files hold, so it has no checksum.
    return with_nested_fields(Part(str(path), path.resolve(), schema.names, load, has_types=True), schema.types)


@contextmanager
def _result(path: Path, query: str) -> Iterator[duckdb.DuckDBPyRelation]:
    """Files are looked for in the working folder, and beside the query."""
    with sql.connect() as connection:
        try:
            statements = connection.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise InputError(
                    f"{path} must hold one SELECT, and nothing else. A PIVOT must list its values with IN."
                )
            connection.execute("SET TimeZone = 'UTC'")  # the machine's own zone must never matter
            connection.execute("SET file_search_path = ?", [str(path.absolute().parent)])
            yield connection.sql(query)
        except duckdb.Error as error:
            raise InputError(f"The query in {path} failed. {error}") from None
