"""What a user gives for a table -> its parts."""

import glob
import os
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.files import as_path
from hetprof.tables.part import Part, Reading
from hetprof.tables.streams import ArrowStream, Cursor, batches_of, is_single_use, open_stream
from hetprof.tables.text_files import open_csv, open_json
from hetprof.tables.typed_files import open_frame, open_parquet, open_workbook

OneSource: TypeAlias = pd.DataFrame | ArrowStream | Cursor | str | os.PathLike[str]
Source: TypeAlias = OneSource | Sequence[OneSource]
"""A DataFrame, anything that speaks Arrow, a file, a glob or a folder, or a list of them."""

_OPENERS = {
    **dict.fromkeys([".csv", ".tsv"], open_csv),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], open_json),
    **dict.fromkeys([".parquet", ".pq"], open_parquet),
    **dict.fromkeys([".xlsx", ".xlsm"], open_workbook),
}
_UNREAD = {".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".feather", ".arrow", ".orc", ".pkl"}


def extension(path: Path) -> str:
    """In lower case, looking past ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def source_paths(source: Source | None) -> list[Path]:
    """The files that a source names, each once."""
    named = [as_path(one) for one in _listed(source) if isinstance(one, str | os.PathLike)]
    return list({file.resolve(): file for path in named for file in _files(path)}.values())


def open_parts(source: Source, reading: Reading) -> list[Part]:
    parts = []
    for one in _listed(source):
        if isinstance(one, pd.DataFrame):
            parts.append(open_frame(one, reading))
        elif isinstance(one, ArrowStream | Cursor):
            parts.append(open_stream(one, reading))
    for path in source_paths(source):
        if extension(path) in _UNREAD:
            raise InputError(f"{path} is in a format that is not read. Give CSV, TSV, Parquet, JSON Lines or xlsx.")
        try:
            part = _OPENERS.get(extension(path), open_csv)(path, reading)
            parts.append(replace(part, checksum=partial(_checksum, path)))
        except PermissionError:
            raise InputError(f"There is no permission to read {path}.") from None
    if not parts:
        raise InputError(f"No file or DataFrame was given for the {reading.table} table.")
    return parts


def read_once(sources: Mapping[str, Source | None], always: bool = False) -> dict[str, Source | None]:
    """A stream that several tables are read from is kept whole, since it gives its rows only once."""
    uses = Counter(id(one) for source in sources.values() for one in _listed(source))
    whole: dict[int, Any] = {}

    def lasting(one: Any) -> OneSource:
        if is_single_use(one) and (always or uses[id(one)] > 1) and id(one) not in whole:
            whole[id(one)] = batches_of(one).read_all()
        return whole.get(id(one), one)

    return {name: None if source is None else list(map(lasting, _listed(source))) for name, source in sources.items()}


def _checksum(path: Path) -> str:
    """With its partition folders, whose cells are the file's too."""
    partitions = "/".join(folder for folder in path.parent.parts if "=" in folder)
    with pa.memory_map(str(path.absolute())) as file:
        return f"{file.size()}-{zlib.crc32(file.read_buffer(), zlib.crc32(partitions.encode(errors='replace'))):08x}"


def _listed(source: Source | None) -> list[OneSource]:
    listed = [] if source is None else list(source) if isinstance(source, list | tuple) else [source]
    for one in listed:
        if not isinstance(one, pd.DataFrame | ArrowStream | Cursor | str | os.PathLike):
            advice = " Collect it first." if hasattr(one, "collect") else ""
            raise InputError(
                "A table is a path, a pandas DataFrame, a table of pyarrow, Polars or DuckDB, an ADBC cursor, or a "
                f"list of them, not {type(one).__name__}.{advice}"
            )
    return listed


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        # Markers such as _SUCCESS, checksums and Excel's lock files lie beside the data.
        entries = [entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "_", "~$"))]
        files = [file for entry in entries if entry.is_dir() or _is_data(entry) for file in _files(entry)]
        if not files:
            raise InputError(f"The folder {path} holds no CSV, TSV, Parquet, JSON Lines or xlsx file.")
        return files
    if path.exists():
        raise InputError(f"{path} is a pipe or a device. Save its contents to a file first.")
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    files = [file for match in matches if match.exists() and match.name != "_SUCCESS" for file in _files(match)]
    if not files:
        raise InputError(f"There is no file {path}.")
    return files


def _is_data(path: Path) -> bool:
    return extension(path) in _OPENERS or path.name.startswith("part-")
