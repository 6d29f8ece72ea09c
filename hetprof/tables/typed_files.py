"""DataFrames, Parquet files and workbooks, whose cells have types."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.tables.columns import find_column, find_header, name_key
from hetprof.tables.part import Part, Reading
from hetprof.tables.text_files import HEADER_LINES
from hetprof.tables.values import TEXT, as_chunks


def open_frame(frame: pd.DataFrame, reading: Reading) -> Part:
    header = [str(name).strip() for name in frame.columns]
    levels = [name for name in frame.index.names if name is not None and not find_column(header, [str(name)])]

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        width = frame.shape[1]
        return [
            _to_arrow(frame.iloc[:, at] if at < width else frame.index.get_level_values(levels[at - width]))
            for at in positions
        ]

    header += [str(name).strip() for name in levels]
    return Part(f"the {reading.table} DataFrame", id(frame), header, load, has_types=True)


def open_parquet(path: Path, reading: Reading) -> Part:
    with _parsing(path, "a Parquet file"), pa.OSFile(str(path.absolute())) as file:  # a bare path may pass for a URI
        names = pq.read_schema(file).names
    # Spark and pandas keep a partition's column in its folder's name, and not in the file.
    folders = dict(folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    partitions = {
        name: unquote(value)
        for name, value in folders.items()
        if name not in names and find_column(reading.expected, [name])
    }
    header = names + list(partitions)

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        with _parsing(path, "a Parquet file"), pa.OSFile(str(path.absolute())) as file:
            rows = pq.ParquetFile(file).read([names[position] for position in positions if position < len(names)])
        for name, value in partitions.items():
            cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
            rows = rows.append_column(name, pa.repeat(cell, len(rows)))
        return [rows[header[position]] for position in positions]

    return Part(str(path), path.resolve(), [name.strip() for name in header], load, has_types=True)


def open_workbook(path: Path, reading: Reading) -> Part:
    """The sheet that is named like the table, or else the first that holds its required columns."""
    with _parsing(path, "an xlsx workbook"), warnings.catch_warnings(action="ignore"):  # of styles that are not kept
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    parts = {name: _open_sheet(path, name, cells, reading) for name, cells in sheets.items() if cells.size}
    if not parts:
        raise InputError(f"{path} is empty.")
    fitting = [name for name in parts if all(find_column(parts[name].header, names) for names in reading.required)]
    named = [name for name in parts if name_key(name) == reading.table]
    if len(fitting) > 1 and not named:
        logger.warning(f"Only the sheet {fitting[0]!r} of {path} is read as {reading.table}, not {fitting[1]!r}.")
    return parts[(named or fitting or list(parts))[0]]


def _open_sheet(path: Path, name: str, cells: pd.DataFrame, reading: Reading) -> Part:
    top = [[str(cell).strip() for cell in row] for row in cells.head(HEADER_LINES).to_numpy()]
    start = find_header(top, reading.required)
    rows = cells.iloc[start + 1 :]
    rows = rows.mask(rows == "").dropna(how="all")

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        return [_to_arrow(rows[at]) for at in positions]

    return Part(f"{path} (sheet {name})", (path.resolve(), name), top[start], load, has_types=True)


def _to_arrow(cells: pd.Series | pd.Index) -> pa.ChunkedArray:
    if cells.dtype != object or pd.api.types.infer_dtype(cells) in ("string", "floating", "integer", "boolean"):
        with suppress(pa.ArrowException, OverflowError):  # categories of mixed types, for one
            return as_chunks(pa.array(cells))
    return pa.chunked_array([[_cell_text(cell) for cell in cells]], TEXT)


def _cell_text(cell: object) -> str | None:
    if pd.api.types.is_list_like(cell):
        return "|".join(filter(None, map(_cell_text, cell)))  # type: ignore[call-overload]
    if pd.isna(cell):
        return None
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


@contextmanager
def _parsing(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # a damaged file fails in many ways: zip, XML, Thrift, decompression
        raise InputError(f"{path} cannot be read as {kind}: {error}") from None
