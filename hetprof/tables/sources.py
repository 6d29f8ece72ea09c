"""What a user gives for a table -> its parts."""

import os
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.files import as_path
from hetprof.tables.columns import find_column
from hetprof.tables.decoding import first_bytes
from hetprof.tables.json_files import open_json
from hetprof.tables.locating import Found, extension, find_files, is_marker, unpacked
from hetprof.tables.part import EmptyFile, Part, Reading
from hetprof.tables.queries import open_query
from hetprof.tables.streams import ArrowStream, Cursor, batches_of, is_single_use, open_stream
from hetprof.tables.text_files import open_csv
from hetprof.tables.typed_files import open_frame, open_parquet, open_workbook

OneSource: TypeAlias = pd.DataFrame | ArrowStream | Cursor | str | os.PathLike[str]
Source: TypeAlias = OneSource | Sequence[OneSource]
"""A DataFrame, anything that speaks Arrow, a file, a glob or a folder, or a list of them."""

_OPENERS: dict[str, Callable[[Path, Reading], Part]] = {
    **dict.fromkeys([".csv", ".tsv"], open_csv),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], open_json),
    **dict.fromkeys([".parquet", ".pq"], open_parquet),
    **dict.fromkeys([".xlsx", ".xlsm"], open_workbook),
}
_READ = (*_OPENERS, ".zip")
_UNREAD = {".xls", ".ods", ".bz2", ".xz", ".zst", ".7z", ".tar", ".feather", ".arrow", ".orc", ".pkl"}


def source_paths(source: Source | None) -> list[Path]:
    """The files that a source names, each once."""
    return [found.path for found in _found(source)]


def open_parts(source: Source, reading: Reading) -> list[Part]:
    """Empty files are skipped, unless there is nothing else."""
    parts = []
    for one in _listed(source):
        if isinstance(one, pd.DataFrame):
            parts.append(open_frame(one, reading))
        elif isinstance(one, ArrowStream | Cursor):
            parts.append(open_stream(one, reading))
    refusal = InputError(f"No file or DataFrame was given for the {reading.table} table.")
    for found in _found(source):
        is_archive = extension(found.path) == ".zip"
        for member in unpacked(found.path, reading.table, _READ) if is_archive else [found]:
            try:
                part = _with_partitions(_open_file(member, reading), member, reading)
            except EmptyFile as error:
                refusal = error
                continue
            if is_archive:
                name = str(found.path / member.path.relative_to(member.root))
                part = replace(part, name=name, identity=(found.path.resolve(), name))
            parts.append(part)
    if not parts:
        raise refusal
    return parts


def _found(source: Source | None) -> list[Found]:
    named = [as_path(one) for one in _listed(source) if isinstance(one, str | os.PathLike)]
    if len(named) > 1:  # a shell has spelt a glob out
        named = [path for path in named if not (is_marker(path) and path.is_file() and extension(path) not in _READ)]
    return list({found.path.resolve(): found for path in named for found in find_files(path, _READ)}.values())


def _open_file(found: Found, reading: Reading) -> Part:
    path = found.path
    if extension(path) in _UNREAD:
        raise InputError(f"{path} is in a format that is not read. Give CSV, TSV, Parquet, JSON Lines, xlsx or zip.")
    if extension(path) == ".sql":
        return open_query(path, reading)
    try:
        if not (start := first_bytes(path)):
            raise EmptyFile(f"{path} is empty.")
        by_content = open_parquet if start == b"PAR1" else open_json if start.startswith(b'{"') else open_csv
        part = _OPENERS.get(extension(path), by_content)(path, reading)
    except PermissionError:
        raise InputError(f"There is no permission to read {path}.") from None
    return replace(part, checksum=partial(_checksum, found))


def _with_partitions(part: Part, found: Found, reading: Reading) -> Part:
    """Folders above the one that was named count only if their column is one that is looked for."""
    within = found.partitions(only_within_root=True)
    partitions = {
        name: value
        for name, value in found.partitions().items()
        if (name in within or find_column(reading.expected, [name])) and not find_column(part.header, [name])
    }
    width = len(part.header)

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        own = [position for position in positions if position < width] or [0]
        columns = dict(zip(own, part.load(own), strict=True))
        for position, value in enumerate(partitions.values(), width):
            columns[position] = pa.chunked_array([pa.repeat(pa.scalar(value, pa.string()), len(columns[own[0]]))])
        return [columns[position] for position in positions]

    return replace(part, header=[*part.header, *partitions], load=load) if partitions else part


def read_once(sources: Mapping[str, Source | None], always: bool = False) -> dict[str, Source | None]:
    """A stream that several tables are read from is kept whole, since it gives its rows only once."""
    uses = Counter(id(one) for source in sources.values() for one in _listed(source))
    whole: dict[int, Any] = {}

    def lasting(one: Any) -> OneSource:
        if is_single_use(one) and (always or uses[id(one)] > 1) and id(one) not in whole:
            whole[id(one)] = batches_of(one).read_all()
        return whole.get(id(one), one)

    return {name: None if source is None else list(map(lasting, _listed(source))) for name, source in sources.items()}


def _checksum(found: Found) -> str:
    """With its partition folders, whose cells are the file's too."""
    folders = zlib.crc32(ascii(found.partitions(only_within_root=True)).encode())
    with pa.memory_map(str(found.path.absolute())) as file:
        return f"{file.size()}-{zlib.crc32(file.read_buffer(), folders):08x}"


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
