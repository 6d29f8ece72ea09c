"""Which row of a text file or sheet names its columns."""

import re
from collections.abc import Sequence

from hetprof.errors import InputError, see_recipe
from hetprof.tables.columns import REQUIRED, find_column

HEADER_LINES = 100
"""How far down a header is looked for."""


def find_header(rows: Sequence[Sequence[str]], required: list[list[str]]) -> int:
    """The first row that holds a spelling of each required column; failing that, the likeliest header."""
    held = []
    for index, row in enumerate(rows):
        held.append(sum(find_column(row, names) is not None for names in required))
        if held[-1] == len(required):
            return index
    return max(range(len(rows)), key=lambda index: (held[index], len(rows[index]) > 1, _names_in(rows[index])))


def check_is_header(header: Sequence[str], below: Sequence[Sequence[str]], where: str, table: str) -> None:
    """Refuse a row of data, which a message must not offer as names, and --map must not take for them."""
    below = [row for row in below if len(row) == len(header) and list(row) != list(header)]
    if not below or any(find_column(header, [name]) for name in REQUIRED[table]):
        return
    columns = [(name, [row[position] for row in below]) for position, name in enumerate(header) if name]
    like_its_cells = [_shape(name) in map(_shape, cells) for name, cells in columns if _has_digit(cells[0])]
    among_its_cells = [name in cells for name, cells in columns]
    if all(like_its_cells) if like_its_cells else any(among_its_cells):
        raise InputError(
            f"{where} has no header line: its first row is like the others. Add a line that names the columns, with "
            f"{' and '.join(REQUIRED[table])} among them. {see_recipe('No header')}"
        )


def _names_in(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _shape(cell: str) -> str:
    """Such as "9-9-9" for a date. A mix of letters and digits, as in a hash, is one word."""
    return re.sub(r"[^\W_]+", lambda word: "9" if _has_digit(word[0]) else "a", cell)
