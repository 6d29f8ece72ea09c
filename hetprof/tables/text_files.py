"""CSV, TSV and JSON Lines, parsed by DuckDB with every column as text."""

import codecs
import csv
import gzip
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

import duckdb
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.tables import sql
from hetprof.tables.columns import find_header
from hetprof.tables.formulas import unescape
from hetprof.tables.part import Part, Reading

MAX_LINE_BYTES = 2_000_000
HEADER_LINES = 100
"""How far down a header is looked for."""
_CELL_COUNTS = {"MISSING COLUMNS": "fewer", "TOO MANY COLUMNS": "more"}
_BAD_LINES = r"""
    SELECT error_type::VARCHAR, count(DISTINCT line), min(line), arg_min(csv_line, line) FROM reject_errors
    WHERE NOT regexp_full_match(csv_line, '[\s,;|\x1a]*') GROUP BY ALL ORDER BY ALL"""


class BadLines(NamedTuple):
    kind: str
    total: int
    first_line: int
    first_text: str


def open_csv(path: Path, reading: Reading) -> Part:
    skip, delimiter, header = _find_layout(path, reading)
    cells = [f"c{position}" for position in range(len(header))]

    def parse(copy: str, positions: list[int], quote: str) -> tuple[pa.Table, list[BadLines]]:
        # Blank rows hold nothing, nor do the headers inside files that were joined end to end.
        query = f"""
            SELECT {", ".join(cells[position] for position in positions)}
            FROM read_csv($path, delim=$delimiter, quote=$quote, escape=$quote, columns=$columns, comment='',
                auto_detect=false, header=false, max_line_size={MAX_LINE_BYTES}, store_rejects=true)
            WHERE coalesce({", ".join(cells)}) IS NOT NULL
                AND (c0 IS DISTINCT FROM $header[1] OR [{", ".join(cells)}] IS DISTINCT FROM $header)"""
        columns = dict.fromkeys(cells, "VARCHAR")
        with sql.connect() as connection:
            rows = sql.fetch(
                connection, query, path=copy, delimiter=delimiter, quote=quote, columns=columns, header=header
            )
            return rows, [BadLines(*row) for row in connection.execute(_BAD_LINES).fetchall()]

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        with _plain_copy(path, reading.schema.encoding, skip) as copy:
            rows, problems = parse(copy, positions, '"')
            if delimiter == "\t" and any(problem.kind not in _CELL_COUNTS for problem in problems):
                rows, problems = parse(copy, positions, "")  # in plain TSV a quote is a character like any other
        for kind, count, line, text in problems:
            example = f"{path} near line {line + skip}: {text.strip()[:100]!r}"
            if kind == "LINE SIZE OVER MAXIMUM":
                raise _line_too_long(path)
            if kind not in _CELL_COUNTS:  # an open quote swallows the rows after it, so they cannot even be counted
                raise InputError(
                    f"A quote is not closed at the end of its cell in {example}. "
                    'Put such a cell in quotes and double the quotes inside it: "12"" pizza".'
                )
            fault = f"{_CELL_COUNTS[kind]} cells than the header"
            if count > len(rows):
                raise InputError(f"Most rows have {fault}, as in {example}. Quote any cell that holds {delimiter!r}.")
            reading.rejections.add(reading.table, f"left out for having {fault}", count, example)
        return [unescape(column) for column in rows.columns]

    return Part(str(path), path.resolve(), unescape(pa.chunked_array([header], pa.string())).to_pylist(), load)


def _find_layout(path: Path, reading: Reading) -> tuple[int, str, list[str]]:
    """The number of lines up to the end of the header, the delimiter, and the header's cells."""
    with decoded(path, reading.schema.encoding) as text:
        lines = [text.readline(MAX_LINE_BYTES) for _ in range(HEADER_LINES)]
    if max(map(len, lines)) == MAX_LINE_BYTES:
        raise _line_too_long(path)
    if not "".join(lines).strip():
        raise InputError(f"{path} is empty.")
    if "\0" in lines[0]:
        raise _not_text(path, reading.schema.encoding)
    candidates: list[tuple[int, str, list[str]]] = [(0, ",", [])]
    for delimiter in ",\t;|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # a row that is no header need not parse
            for row in reader:
                candidates.append((reader.line_num, delimiter, [cell.strip() for cell in row]))
    candidates.sort(key=lambda candidate: (candidate[0], -len(candidate[2])))
    return candidates[find_header([row for *_, row in candidates], reading.required)]


def open_json(path: Path, reading: Reading) -> Part:
    objects = f"read_json_objects($path, format='auto', maximum_object_size={MAX_LINE_BYTES})"

    def run(query: str, **parameters: object) -> pa.Table:
        with _plain_copy(path, "utf-8") as copy, sql.connect() as connection:
            try:
                return sql.fetch(connection, query, path=copy, **parameters)
            except duckdb.InvalidInputException as error:
                detail = str(error).splitlines()[0].replace(copy, path.name)
                raise InputError(f"{path} is not JSON Lines with one object per line. {detail}") from None

    # A key may first appear on the last line, so the header is the keys of all lines.
    places = f"""SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place
        FROM (SELECT DISTINCT json_keys(json) AS keys FROM {objects})"""
    keys = run(f"SELECT key FROM ({places}) GROUP BY key ORDER BY max(place), key")["key"].to_pylist()
    if not keys:
        raise InputError(f"{path} is empty.")

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        pointers = ["/" + keys[position].replace("~", "~0").replace("/", "~1") for position in positions]
        cells = [
            f"CASE WHEN starts_with(cells[{n}], '[') AND json_type(json, $pointers[{n}]) = 'ARRAY' "
            f"THEN array_to_string(cells[{n}] ->> '$[*]', '|') ELSE cells[{n}] END AS c{n}"
            for n in range(1, len(positions) + 1)
        ]
        query = f"SELECT {', '.join(cells)} FROM (SELECT json, json ->> $pointers AS cells FROM {objects})"
        return run(query, pointers=pointers).columns

    return Part(str(path), path.resolve(), [key.strip() for key in keys], load)


@contextmanager
def decoded(path: Path, encoding: str) -> Iterator[TextIO]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with (
            gzip.open(path, "rt", encoding=codec) if path.suffix.lower() == ".gz" else path.open(encoding=codec) as text
        ):
            yield text
    except UnicodeError:
        raise _not_text(path, encoding) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from None


@contextmanager
def _plain_copy(path: Path, encoding: str, skip: int = 0) -> Iterator[str]:
    """The file from line `skip` on as DuckDB needs it: UTF-8, with one kind of line end, under a plain name."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", prefix="hetprof-") as copy:
        with decoded(path, encoding) as text:
            for _ in range(skip):
                text.readline()
            shutil.copyfileobj(text, copy)
        copy.flush()
        yield copy.name


def _not_text(path: Path, encoding: str) -> InputError:
    return InputError(
        f"{path} is not {encoding.upper()} text. Save it as UTF-8, or name the encoding of a CSV file with "
        "--encoding, such as cp1252 (Excel in western languages), gb18030 or utf-16."
    )


def _line_too_long(path: Path) -> InputError:
    return InputError(f"{path} has a line of over {MAX_LINE_BYTES:,} bytes, which is the limit. Is a quote left open?")
