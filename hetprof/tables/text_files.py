"""CSV and TSV, parsed by DuckDB with every column as text."""

import csv
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.tables import sql
from hetprof.tables.decoding import TextFile
from hetprof.tables.formulas import unescape
from hetprof.tables.headers import HEADER_LINES, check_is_header, find_header
from hetprof.tables.part import MAX_LINE_BYTES, EmptyFile, Part, Reading

_FEWER = "MISSING COLUMNS"
_MORE = "TOO MANY COLUMNS"
_BAD_LINES = r"""
    SELECT error_type::VARCHAR, count(DISTINCT line), min(line), arg_min(csv_line, line) FROM reject_errors
    WHERE NOT regexp_full_match(csv_line, '[\s,;|\x1a]*') GROUP BY ALL ORDER BY ALL"""


class Quoting(NamedTuple):
    """How a cell is quoted, and a quote inside it escaped."""

    quote: str
    escape: str


_DOUBLED = Quoting('"', '"')
_BACKSLASH = Quoting('"', "\\")
_NO_QUOTES = Quoting("", "")


class BadLines(NamedTuple):
    """The lines that failed to parse in one way."""

    kind: str
    total: int
    first_line: int
    first_text: str


class Parsed(NamedTuple):
    """One attempt at parsing a file."""

    rows: pa.Table
    problems: list[BadLines]
    quoting: Quoting
    spans_lines: bool
    """Whether some cell holds a line break."""

    @property
    def has_open_quote(self) -> bool:
        return any(problem.kind not in (_FEWER, _MORE) for problem in self.problems)


@dataclass(frozen=True)
class _Parser:
    copy: str
    delimiter: str
    header: list[str]
    positions: list[int]

    def best(self) -> Parsed:
        parsed = self.parse(_DOUBLED)
        if parsed.has_open_quote and not (escaped := self.parse(_BACKSLASH)).has_open_quote:
            return escaped
        if parsed.has_open_quote and self.delimiter == "\t":  # in plain TSV a quote is a character like any other
            return self.parse(_NO_QUOTES)
        if parsed.spans_lines and self._has_stray_quotes(parsed, plain := self.parse(_NO_QUOTES)):
            return plain
        return parsed

    def _has_stray_quotes(self, quoted: Parsed, plain: Parsed) -> bool:
        """Two of them look like one cell of many lines. But each line is a whole row, and nothing else is quoted."""
        delimiters_inside = (len(plain.rows) - len(quoted.rows)) * (len(self.header) - 1)
        if plain.problems or delimiters_inside < 2:
            return False
        return not any(pc.any(pc.match_substring_regex(cells, '^".*"$')).as_py() for cells in plain.rows.columns)

    def parse(self, quoting: Quoting, pad: bool = False) -> Parsed:
        cells = [f"c{position}" for position in range(len(self.header))]
        # Blank rows hold nothing, nor do the headers inside files that were joined end to end.
        query = f"""
            SELECT {", ".join(cells[position] for position in self.positions)},
                {" OR ".join(f"contains({cell}, chr(10))" for cell in cells)} AS spans_lines
            FROM read_csv($path, delim=$delimiter, quote=$quote, escape=$escape, columns=$columns, comment='',
                auto_detect=false, header=false, max_line_size={MAX_LINE_BYTES}, store_rejects=true,
                null_padding={pad}, parallel={not pad})
            WHERE coalesce({", ".join(cells)}) IS NOT NULL
                AND (c0 IS DISTINCT FROM $header[1] OR [{", ".join(cells)}] IS DISTINCT FROM $header)"""
        parameters = {"path": self.copy, "delimiter": self.delimiter, "header": self.header, **quoting._asdict()}
        with sql.connect() as connection:
            rows = sql.fetch(connection, query, columns=dict.fromkeys(cells, "VARCHAR"), **parameters)
            problems = [BadLines(*row) for row in connection.execute(_BAD_LINES).fetchall()]
        return Parsed(rows.drop_columns("spans_lines"), problems, quoting, bool(pc.any(rows["spans_lines"]).as_py()))


def open_csv(path: Path, reading: Reading) -> Part:
    """The delimiter and the header's line are found from the columns that the table needs."""
    file = TextFile.of(path, reading.schema.encoding)
    skip, delimiter, header = _find_layout(file, reading)

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        with file.plain_copy(skip) as copy:
            parser = _Parser(copy, delimiter, header, positions)
            parsed = parser.best()
            is_short = not parsed.has_open_quote and any(problem.kind == _FEWER for problem in parsed.problems)
            rows = parser.parse(parsed.quoting, pad=True).rows if is_short else parsed.rows
        for kind, count, line, text in parsed.problems:
            example = f"{path} near line {line + skip}: {text.strip()[:100]!r}"
            if kind == "LINE SIZE OVER MAXIMUM":
                raise _line_too_long(path)
            if kind == _FEWER:
                reading.rejections.add(reading.table, "kept with fewer cells than the header", count, example)
            elif kind != _MORE:  # an open quote swallows the rows after it, so they cannot even be counted
                raise InputError(
                    f"A quote is not closed at the end of its cell in {example}. "
                    'Put such a cell in quotes and double the quotes inside it: "12"" pizza".'
                )
            elif count > len(rows):
                raise InputError(
                    f"Most rows have more cells than the header, as in {example}. "
                    f"Quote any cell that holds {delimiter!r}."
                )
            else:
                reading.rejections.add(reading.table, "left out for having more cells than the header", count, example)
        return [unescape(column) for column in rows.columns]

    names = unescape(pa.chunked_array([header], pa.string())).to_pylist()
    return Part(str(path), path.resolve(), names, load, encoding=file.encoding)


def _find_layout(file: TextFile, reading: Reading) -> tuple[int, str, list[str]]:
    """The number of lines up to the end of the header, the delimiter, and the header's cells."""
    with file.opened() as text:
        lines = [text.readline(MAX_LINE_BYTES) for _ in range(HEADER_LINES)]
    if max(map(len, lines)) == MAX_LINE_BYTES:
        raise _line_too_long(file.path)
    if not "".join(lines).strip():
        raise EmptyFile(f"{file.path} is empty.")
    if "\0" in lines[0]:
        raise file.not_text()
    candidates: list[tuple[int, str, list[str]]] = [(0, ",", [])]
    for delimiter in ",\t;|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # a row that is no header need not parse
            for row in reader:
                candidates.append((reader.line_num, delimiter, [cell.strip() for cell in row]))
    candidates.sort(key=lambda candidate: (candidate[0], -len(candidate[2])))
    skip, delimiter, header = candidates[find_header([row for *_, row in candidates], reading.required)]
    others = [row for line, own, row in candidates if own == delimiter and line > skip]
    check_is_header(header, others, str(file.path), reading.table)
    return skip, delimiter, header


def _line_too_long(path: Path) -> InputError:
    return InputError(f"{path} has a line of over {MAX_LINE_BYTES:,} bytes, which is the limit. Is a quote left open?")
