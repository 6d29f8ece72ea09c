"""Tables that speak Arrow: those of pyarrow, Polars and DuckDB, and the cursors of ADBC drivers."""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from hetprof.errors import InputError, lack_of_room
from hetprof.scratch import collected_table
from hetprof.tables.nested import with_nested_fields
from hetprof.tables.part import Part, Reading


@runtime_checkable
class ArrowStream(Protocol):
    """A table by the Arrow C stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@runtime_checkable
class Cursor(Protocol):
    """An ADBC cursor whose query has run."""

    def fetch_record_batch(self) -> Any: ...


def is_single_use(source: object) -> bool:
    """Whether reading it uses it up."""
    return isinstance(source, pa.RecordBatchReader) or (
        isinstance(source, Cursor) and not isinstance(source, ArrowStream)
    )


def batches_of(source: ArrowStream | Cursor) -> pa.RecordBatchReader:
    """A reader of its rows."""
    if isinstance(source, pa.RecordBatchReader):
        return source
    if isinstance(source, ArrowStream):
        return pa.RecordBatchReader.from_stream(source)
    try:
        return source.fetch_record_batch()
    except Exception as error:  # each driver has errors of its own
        raise InputError(f"The cursor has no rows to give. Execute a query on it first. {error}") from None


def open_stream(source: ArrowStream | Cursor, reading: Reading) -> Part:
    """It is read a batch at a time, and only the columns that are asked for are kept."""
    name = f"the {reading.table} {type(source).__name__}"
    reader = batches_of(source)
    header = [column.strip() for column in reader.schema.names]
    types = reader.schema.types
    if not is_single_use(source):
        reader.close()  # DuckDB has one open result for each connection

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        batches = reader if is_single_use(source) else batches_of(source)
        try:
            return _columns(batches, batches.schema, positions)
        except (pa.ArrowException, OSError) as error:
            if lack_of_room(error):
                raise
            raise InputError(f"Reading {name} failed: {error}") from None

    return with_nested_fields(Part(name, id(source), header, load, has_types=True), types)


def _columns(batches: Iterable[pa.RecordBatch], schema: pa.Schema, positions: list[int]) -> list[pa.ChunkedArray]:
    kept = (batch.select(positions) for batch in batches)
    return collected_table(kept, pa.schema([schema.field(position) for position in positions])).columns
