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
from typing import TextIO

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


def open_csv(path: Path, reading: Reading) -> Part:
    with _decoded(path, reading.encoding) as text:
        lines = [text.readline(MAX_LINE_BYTES) for _ in range(HEADER_LINES)]
    if max(map(len, lines)) == MAX_LINE_BYTES:
        raise _line_too_long(path)
    if not "".join(lines).strip():
        raise InputError(f"{path} is empty.")
    if "\0" in lines[0]:
        raise _not_text(path, reading.encoding)

    candidates = []
    for delimiter in ",\t;|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # a row that is no header need not parse
            for row in reader:
                candidates.append((reader.line_num, delimiter, [cell.strip() for cell in row]))
    if not candidates:
        raise InputError(f"{path} has no header line.")
    candidates.sort(key=lambda candidate: (candidate[0], -len(candidate[2])))
    skip, delimiter, header = candidates[find_header([row for *_, row in candidates], reading.required)]

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        cells = [f"c{position}" for position in range(len(header))]
        # Blank rows hold nothing, nor do the headers inside files that were joined end to end.
        query = f"""
            SELECT {", ".join(cells[position] for position in positions)}
            FROM read_csv($path, delim=$delimiter, columns=$columns, max_line_size={MAX_LINE_BYTES},
                auto_detect=false, header=false, quote='"', escape='"', comment='', store_rejects=true)
            WHERE coalesce({", ".join(cells)}) IS NOT NULL AND c{positions[0]} IS DISTINCT FROM $first_name"""
        with _plain_copy(path, reading.encoding, skip) as copy, sql.connect() as connection:
            columns = dict.fromkeys(cells, "VARCHAR")
            rows = sql.fetch(
                connection, query, path=copy, delimiter=delimiter, columns=columns, first_name=header[positions[0]]
            )
            _report_bad_lines(connection, path, skip, reading)
        return [unescape(column) for column in rows.columns]

    return Part(str(path), path.resolve(), unescape(pa.chunked_array([header], pa.string())).to_pylist(), load)


def _report_bad_lines(connection: duckdb.DuckDBPyConnection, path: Path, skipped: int, reading: Reading) -> None:
    problems = connection.execute(
        r"""SELECT error_type, count(DISTINCT line), min(line), arg_min(csv_line, line) FROM reject_errors
        WHERE NOT regexp_full_match(csv_line, '[\s,;|\x1a]*') GROUP BY ALL ORDER BY ALL"""
    ).fetchall()
    for problem, count, line, text in problems:
        example = f"{path} near line {line + skipped}: {text.strip()[:100]!r}"
        if problem == "LINE SIZE OVER MAXIMUM":
            raise _line_too_long(path)
        if problem not in ("MISSING COLUMNS", "TOO MANY COLUMNS"):
            # An open quote swallows the rows after it, so there is no telling how many would be lost.
            raise InputError(
                f"A quote is not closed at the end of its cell in {example}. "
                'Put such a cell in quotes and double the quotes inside it: "12"" pizza".'
            )
        amount = "fewer" if problem == "MISSING COLUMNS" else "more"
        reading.rejections.add(reading.table, f"left out for having {amount} cells than the header", count, example)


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
    keys = run(f"SELECT DISTINCT unnest(json_keys(json)) AS key FROM {objects} ORDER BY key")["key"].to_pylist()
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
def _decoded(path: Path, encoding: str) -> Iterator[TextIO]:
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
        with _decoded(path, encoding) as text:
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
