"""DataFrames, Parquet files and workbooks, whose cells have types."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hetprof.errors import InputError, lack_of_room
from hetprof.messages import logger
from hetprof.scratch import collected_table
from hetprof.tables.columns import find_column, name_key
from hetprof.tables.headers import HEADER_LINES, check_is_header, find_header
from hetprof.tables.nested import with_nested_fields
from hetprof.tables.part import EmptyFile, Part, Reading
from hetprof.tables.values import TEXT, as_chunks, take

_BATCH_ROWS = 1 << 20
_ARROW_READS = ("string", "floating", "integer", "boolean", "bytes", "decimal", "timedelta")


def open_frame(frame: pd.DataFrame, reading: Reading) -> Part:
    """Named levels of the index are columns too."""
    header = [str(name).strip() for name in frame.columns]
    levels = [name for name in frame.index.names if name is not None and not find_column(header, [str(name)])]
    header += [str(name).strip() for name in levels]
    columns = [frame.iloc[:, at] for at in range(frame.shape[1])]
    columns += [frame.index.get_level_values(level) for level in levels]
    records = {at: own for at, cells in enumerate(columns) if (own := _as_records(cells)) is not None}

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        return [records[at] if at in records else _to_arrow(columns[at]) for at in positions]

    types = [records[at].type if at in records else TEXT for at in range(len(columns))]
    return with_nested_fields(Part(f"the {reading.table} DataFrame", id(frame), header, load, has_types=True), types)


def open_parquet(path: Path, reading: Reading) -> Part:
    """Nested fields are columns, by their dotted paths."""
    with _parsing(path, "a Parquet file"), pa.OSFile(str(path.absolute())) as file:  # a bare path may pass for a URI
        stored = pq.ParquetFile(file)
        schema = stored.schema_arrow
        # Spark and Hive write instants in this old type, which has no place to say so.
        instants = {column.path for column in stored.schema if column.physical_type == "INT96"}

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        names = [schema.names[position] for position in positions]
        with _parsing(path, "a Parquet file"), pa.OSFile(str(path.absolute())) as file:
            stored = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
            batches = (batch.select(names) for batch in stored.iter_batches(_BATCH_ROWS, columns=names))
            rows = collected_table(batches, pa.schema([stored.schema_arrow.field(name) for name in names]))
        return [rows[name].cast(pa.timestamp("us", "UTC")) if name in instants else rows[name] for name in names]

    header = [name.strip() for name in schema.names]
    return with_nested_fields(Part(str(path), path.resolve(), header, load, has_types=True), schema.types)


def open_workbook(path: Path, reading: Reading) -> Part:
    """The sheet that is named like the table, or else the first that holds its required columns."""
    with _parsing(path, "an xlsx workbook"), warnings.catch_warnings(action="ignore"):  # of styles that are not kept
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    parts = {name: _open_sheet(path, name, cells, reading) for name, cells in sheets.items() if cells.size}
    if not parts:
        raise EmptyFile(f"{path} is empty.")
    fitting = [name for name in parts if all(find_column(parts[name].header, names) for names in reading.required)]
    named = [name for name in parts if name_key(name) == reading.table]
    if len(fitting) > 1 and not named:
        logger.warning(f"Only the sheet {fitting[0]!r} of {path} is read as {reading.table}, not {fitting[1]!r}.")
    chosen = (named or fitting or list(parts))[0]
    top = _top_rows(sheets[chosen])
    check_is_header(parts[chosen].header, top[find_header(top, reading.required) :], parts[chosen].name, reading.table)
    return parts[chosen]


def _top_rows(cells: pd.DataFrame) -> list[list[str]]:
    return [[str(cell).strip() for cell in row] for row in cells.head(HEADER_LINES).to_numpy()]


def _open_sheet(path: Path, name: str, cells: pd.DataFrame, reading: Reading) -> Part:
    top = _top_rows(cells)
    start = find_header(top, reading.required)
    rows = cells.iloc[start + 1 :]
    rows = rows.mask(rows == "").dropna(how="all")

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        return [_to_arrow(rows[at]) for at in positions]

    return Part(f"{path} (sheet {name})", (path.resolve(), name), top[start], load, has_types=True)


def _as_records(cells: pd.Series | pd.Index) -> pa.ChunkedArray | None:
    """A column of dicts, or of lists of them, as Arrow's structs."""
    if cells.dtype == object:
        sample = [cell[0] if _is_sequence(cell) and len(cell) else cell for cell in cells.array[:HEADER_LINES]]
        if any(isinstance(cell, dict) for cell in sample):
            with suppress(pa.ArrowException, OverflowError):
                return as_chunks(pa.array(cells, from_pandas=True))
    return None


def _is_sequence(cell: object) -> bool:
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def _to_arrow(cells: pd.Series | pd.Index) -> pa.ChunkedArray:
    values = cells.dtype.categories.dtype if isinstance(cells.dtype, pd.CategoricalDtype) else cells.dtype
    if isinstance(values, pd.IntervalDtype | pd.PeriodDtype):  # as from pd.cut and to_period
        coded = pd.Categorical(cells)
        return as_chunks(take(pa.array(map(str, coded.categories), TEXT), coded.codes))
    if cells.dtype != object or pd.api.types.infer_dtype(cells) in _ARROW_READS:
        with suppress(pa.ArrowException, OverflowError):  # categories of mixed types, for one
            return as_chunks(pa.array(cells))
    if any(map(_is_sequence, cells)):
        lists = [list(map(_cell_text, cell)) if _is_sequence(cell) else [_cell_text(cell)] for cell in cells]
        return pa.chunked_array([lists], pa.large_list(TEXT))
    return pa.chunked_array([[_cell_text(cell) for cell in cells]], TEXT)


def _cell_text(cell: object) -> str | None:
    if not pd.api.types.is_list_like(cell) and pd.isna(cell):
        return None
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


@contextmanager
def _parsing(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged file fails in many ways: zip, XML, Thrift, decompression
        if lack_of_room(error):
            raise
        raise InputError(f"{path} cannot be read as {kind}: {error}") from None
