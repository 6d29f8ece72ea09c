"""Writing a table in the format that its file name asks for, whole or not at all."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from hetprof.errors import InputError
from hetprof.files import PathLike, as_path, replacing
from hetprof.tables.formulas import escape
from hetprof.tables.locating import extension
from hetprof.tables.values import TEXT, as_text

MAX_SHEET_ROWS = 1_048_576
_MOST_DIGITS = 10**15
"""A spreadsheet rounds longer numbers, so such ids are written as text."""


def check_output_path(path: PathLike) -> None:
    """Refuse a path that cannot be written, before any long work."""
    path = as_path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name, such as {path / 'predictions.csv'}.")
    if extension(path) not in (_TEXT_FORMATS if path.suffix.lower() == ".gz" else _WRITERS):
        raise InputError(f"The name {path} must end in {', '.join(_WRITERS)}; the first three may have .gz after.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path} cannot be written, since {folder} is not a folder that you may write to.")


def write_table(frames: Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write one or more frames with the same columns, one after another and without their index."""
    check_output_path(path)
    path = as_path(path)
    frames = iter(frames)
    first = next(frames, pd.DataFrame())
    with replacing(path) as file:
        zipped = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as stream:
            _WRITERS[extension(path)](chain([first], frames), stream)


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False)


def _write_delimited(frames: Iterator[pd.DataFrame], file: IO[bytes], delimiter: str) -> None:
    for index, table in enumerate(map(_arrow, frames)):
        columns = [_delimited_cells(column) for column in table.columns]
        names = escape(pa.array(table.column_names, pa.string())).to_pylist()
        if index == 0:  # Arrow would quote every name
            file.write(pd.DataFrame(columns=names).to_csv(sep=delimiter, index=False, lineterminator="\n").encode())
        table = pa.table(columns, names=names)
        rows = pa.BufferOutputStream()
        try:
            pyarrow.csv.write_csv(
                table, rows, pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
            )
        except pa.ArrowInvalid:  # some text needs quotes, which Arrow gives to all text or none
            rows = pa.BufferOutputStream()
            pyarrow.csv.write_csv(table, rows, pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter))
        file.write(rows.getvalue())


def _delimited_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type in (pa.string(), TEXT) or pa.types.is_dictionary(column.type):
        return escape(column.cast(TEXT))
    return as_text(column) if pa.types.is_boolean(column.type) else column


def _write_json_lines(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    for frame in frames:
        if len(frame):
            options = {"date_format": "iso", "double_precision": 15, "force_ascii": False}
            file.write(frame.to_json(orient="records", lines=True, **options).encode())


def _write_parquet(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    first = _arrow(next(frames))
    with pq.ParquetWriter(file, first.schema, use_dictionary=False) as writer:
        for table in chain([first], map(_arrow, frames)):
            writer.write_table(table.cast(first.schema))


def _write_workbook(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    def cell(value: Any) -> Any:
        if isinstance(value, np.generic):  # openpyxl would write NumPy's True as 1
            value = value.item()
        if isinstance(value, int) and abs(value) >= _MOST_DIGITS:
            value = str(value)
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # never a formula, whatever it starts with
        return text

    frame = pd.concat(frames)
    if len(frame) >= MAX_SHEET_ROWS:
        raise InputError(f"An xlsx sheet holds under {MAX_SHEET_ROWS:,} rows. Write .csv or .parquet instead.")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    try:
        for row in chain([frame.columns], frame.itertuples(index=False)):
            sheet.append([cell(value) for value in row])
    except IllegalCharacterError:
        raise InputError("An xlsx sheet cannot hold control characters. Write .csv or .parquet instead.") from None
    finally:
        workbook.save(file)  # which also removes openpyxl's own temporary file


_TEXT_FORMATS: dict[str, Any] = {
    ".csv": lambda frames, file: _write_delimited(frames, file, ","),
    ".tsv": lambda frames, file: _write_delimited(frames, file, "\t"),
    ".jsonl": _write_json_lines,
}
_WRITERS = {**_TEXT_FORMATS, ".parquet": _write_parquet, ".xlsx": _write_workbook}
