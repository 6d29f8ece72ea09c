"""One of the five tables: its parts, which of their columns are which, and those columns' cells."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from difflib import get_close_matches
from typing import TypeVar

import numpy as np
import pyarrow as pa

from hetprof.errors import InputError, see_recipe
from hetprof.messages import logger
from hetprof.scratch import concatenated
from hetprof.tables.columns import REQUIRED, STANDARD, find_column, name_key, spellings
from hetprof.tables.given_types import type_name
from hetprof.tables.ids import as_ids, check_not_cut_short, without_total_row
from hetprof.tables.nested import exploded
from hetprof.tables.numbers import as_codes, as_numbers
from hetprof.tables.part import Part, Reading
from hetprof.tables.rejections import Rejections
from hetprof.tables.schema import Schema
from hetprof.tables.sources import Source, open_parts
from hetprof.tables.values import (
    NULL_MARKERS,
    TEXT,
    Coded,
    as_text,
    concatenate,
    flattened,
    is_list,
    is_placeholder,
    mask,
    without,
)

T = TypeVar("T")
MAX_ROWS = 2**31 - 1
"""Nodes and edges are numbered in 32 bits."""
Parser = Callable[[pa.Array, str], np.ndarray]
"""From distinct cells, and words for where they are, to numbers."""


class Table:
    """Columns are asked for by their standard name if they have one, else by the user's."""

    def __init__(self, name: str, parts: list[Part], schema: Schema, rejections: Rejections) -> None:
        self.name = name
        self.parts = parts
        self.schema = schema
        self.rejections = rejections
        self._cells: dict[str, list[pa.ChunkedArray]] = {}

    @staticmethod
    def open(name: str, source: Source, schema: Schema, rejections: Rejections) -> "Table":
        """Read the headers, and check that each has the required columns."""
        parts = [_ignoring(part, schema.ignore) for part in open_parts(source, Reading(name, schema, rejections))]
        table = Table(name, parts, schema, rejections)
        for part in parts:
            if part.encoding != "utf_8":
                logger.info(f"{part.name} is read as {part.encoding}. If its letters look wrong, give --encoding.")
        for part in table.parts:
            for column in REQUIRED[name]:
                if table._find(part, column) is None:
                    raise table.no_column(column, part)
        return table

    def _find(self, part: Part, column: str) -> str | None:
        if column not in STANDARD[self.name]:
            return find_column(part.header, [column])
        *mapped, _ = spellings(self.name, column, self.schema.map)
        if found := find_column(part.header, mapped):
            return found
        # A column that is mapped to one role does not take its default one too.
        others = [name for other in STANDARD[self.name] for name in spellings(self.name, other, self.schema.map)[:-1]]
        is_taken = column not in REQUIRED[self.name] and others and find_column(others, [column])
        return None if is_taken else find_column(part.header, [column])

    def spelling(self, column: str) -> str | None:
        """What the header calls this column, if it is there."""
        return next(filter(None, (self._find(part, column) for part in self.parts)), None)

    def standard_columns(self) -> dict[str, str]:
        return {column: found for column in STANDARD[self.name] if (found := self.spelling(column))}

    def other_columns(self) -> list[str]:
        """Those with no standard meaning here, but for the nameless ones, such as a saved pandas index."""
        taken = {name_key(name) for name in (*STANDARD[self.name], *self.standard_columns().values(), "")}
        others: dict[str, str] = {}
        for name in (name for part in self.parts for name in part.header):
            if name_key(name) not in taken and not name.startswith(("Unnamed: ", "__index_level_")):
                others.setdefault(name_key(name), name)
        return list(others.values())

    def default_columns(self, role: str, option: str) -> list[str]:
        """The other columns, but for nested fields, which are read only if `option` names them."""
        nested = [name for name in self.other_columns() if any(name in part.on_request for part in self.parts)]
        if nested:
            logger.warning(
                f"Nested fields are no {role} unless they are named, as in {option} {shlex.quote(nested[0])}. "
                f"These are skipped: {', '.join(nested)[:300]}."
            )
        repeated = [name for name in self.other_columns() if any(part.header.count(name) > 1 for part in self.parts)]
        for name in repeated:
            logger.warning(f"There are two columns called {name!r} in the {self.name}, and both are skipped.")
        return [name for name in self.other_columns() if name not in (*nested, *repeated)]

    def holds_events(self) -> bool:
        """Whether a row names both a user and an item, as in one flat export."""
        ids = [spellings("events", column, self.schema.map) for column in REQUIRED["events"]]
        return any(len({find_column(part.header, names) for names in ids} - {None}) == 2 for part in self.parts)

    def no_column(self, column: str, part: Part | None = None) -> InputError:
        part = part or self.parts[0]
        wanted = spellings(self.name, column, self.schema.map)[0]
        taken = [self._find(part, other) for other in STANDARD[self.name]]
        free = {name_key(name): name for name in part.header if name and name not in taken}
        inside = [name for name in part.header if name.startswith(f"{wanted}.") and name.endswith("id")]
        near = inside[:1] or [free[key] for key in get_close_matches(name_key(wanted), free, 1, cutoff=0.5)]
        message = f"There is no column {wanted!r} in {part.name}." + "".join(f" Did you mean {n!r}?" for n in near)
        if column in STANDARD[self.name]:
            key = f"{self.name}.{column}" if column in self.schema.map and column in REQUIRED[self.name] else column
            message += f" Name it with --map {shlex.quote(key + '=' + (near[0] if near else 'COLUMN'))}."
        if any(self._find(other, column) for other in self.parts):
            message += f" Files of one table are stacked, and not joined. {see_recipe('Orders and their lines')}"
        return InputError(f"{message} The columns are: {', '.join(filter(None, part.header))[:500]}.")

    def drop_copies(self, known: Iterable[str] = ()) -> list[str]:
        """Leave out each part that is a copy of another, or has a `known` checksum. Returns the others' checksums."""
        seen: dict[str | None, str] = dict.fromkeys(known, "a file that was added before")
        parts = []
        checksums = []
        for part in self.parts:
            checksum = part.checksum() if part.checksum else None
            if checksum in seen:
                logger.info(f"{part.name} is a copy of {seen[checksum]}, and counts once.")
                continue
            parts.append(part)
            if checksum:
                seen[checksum] = part.name
                checksums.append(checksum)
        self.parts = parts
        return checksums

    def part_sizes(self) -> list[int]:
        return [len(cells) for cells in self._cells[REQUIRED[self.name][0]]]

    def load(self, columns: Iterable[str], may_be_empty: bool = False) -> None:
        """Read these columns, after the required ones. A part that lacks one gets empty cells."""
        self._cells = {column: [] for column in (*REQUIRED[self.name], *columns)}
        for part in self.parts:
            found = {column: self._find(part, column) for column in self._cells}
            names = list(dict.fromkeys(filter(None, found.values())))
            for name in names:
                if part.header.count(name) > 1:
                    raise InputError(f"There are two columns called {name!r} in {part.name}. Rename or remove one.")
            loaded = dict(zip(names, part.load([part.header.index(name) for name in names]), strict=True))
            if (items := found.get("item_id")) and is_list(loaded[items].type):
                loaded = exploded(loaded, items)
            for column, spelling in found.items():
                if spelling is None:
                    logger.warning(f"There is no column {column!r} in {part.name}, so it is taken to be empty.")
                cells = loaded[spelling] if spelling else pa.chunked_array([pa.nulls(len(loaded[names[0]]), TEXT)])
                try:
                    self._cells[column].append(cells if _is_elapsed_time(column, cells) else flattened(cells))
                except MemoryError:
                    raise
                except pa.ArrowException:
                    raise InputError(
                        f"The cells in {self._where(column, part)} are not text or numbers. {see_recipe('GA4')}"
                    ) from None
        if len(self) > MAX_ROWS:
            raise InputError(f"The {self.name} table has {len(self):,} rows; the limit is {MAX_ROWS:,}.")
        if not len(self) and not may_be_empty:
            raise InputError(f"There are no rows in {self.parts[0].name}.")

    def each_readable(self, columns: Iterable[str], read: Callable[[str], T], named: bool) -> dict[str, T]:
        """A column that nobody named is skipped if it cannot be read, as long as there is another."""
        results: dict[str, T] = {}
        faults: dict[str, InputError] = {}
        for column in columns:
            try:
                results[column] = read(column)
            except InputError as error:
                faults[column] = error
        for column, fault in faults.items():
            if named or (self.name == "users" and not results):
                raise fault
            logger.warning(f"The column {column!r} of the {self.name} is skipped. {fault}")
        return results

    def release(self) -> None:
        """Give the memory of the cells back: Arrow would keep it, while NumPy and DuckDB asked for more."""
        self._cells = {}
        pa.default_memory_pool().release_unused()

    def __len__(self) -> int:
        return sum(self.part_sizes())

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    def _where(self, column: str, part: Part) -> str:
        return f"the column {self._find(part, column) or column!r} of {part.name}"

    def stored(self, column: str) -> list[tuple[pa.ChunkedArray, str]]:
        """Each part's cells, with words for where they are. Parts may differ in type and spelling."""
        return [(cells, self._where(column, part)) for cells, part in zip(self._cells[column], self.parts, strict=True)]

    def given_type(self, column: str) -> str | None:
        """The name of the column's type, or None if its format has no types."""
        parts = zip(self._cells[column], self.parts, strict=True)
        return type_name(cells.type for cells, part in parts if part.has_types and cells.null_count < len(cells))

    def coded(self, column: str, clean: Callable[[pa.Array, str], pa.Array]) -> Coded:
        parts = [(Coded.of(cells), where) for cells, where in self.stored(column)]
        return concatenate([Coded(clean(part.values, where), part.codes) for part, where in parts])

    def ids(self, column: str) -> Coded:
        def clean(values: pa.Array, where: str) -> pa.Array:
            ids = as_ids(values, where, self.schema.keep, self.schema.composes_ids)
            if column == "session_id":
                return ids if "-1" in self.schema.keep else without(ids, ["-1"])
            check_not_cut_short(ids, where)
            return ids

        ids = self.coded(column, clean)
        return without_total_row(ids, self.schema.keep) if column == REQUIRED[self.name][0] else ids

    def codes(self, column: str, with_markers: bool = False) -> Coded:
        """For labels and categories. Unless `with_markers`, NULL and its like are empty."""
        empty = [] if with_markers else [marker for marker in NULL_MARKERS if marker not in self.schema.keep]
        return self.coded(column, lambda values, where: without(as_codes(values, self.schema.decimal, where), empty))

    def text(self, column: str) -> pa.ChunkedArray:
        chunks = [as_text(chunk) for cells in self._cells[column] for chunk in cells.chunks]
        return pa.chunked_array([without(chunk, NULL_MARKERS) for chunk in chunks], TEXT)

    def numbers(self, column: str, parse: Parser | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, NaN where there is none, and which cells hold something else."""
        parse = parse or (lambda values, where: as_numbers(values, self.schema.decimal, where))
        numbers = []
        unreadable = []
        for cells, where in self.stored(column):
            part = Coded.of(cells)
            values = parse(part.values, where)
            text = as_text(part.values)
            numbers.append(part.spread(values, np.nan))
            unreadable.append(part.spread(np.isnan(values) & mask(text.is_valid()) & ~is_placeholder(text), False))
        return concatenated(numbers), concatenated(unreadable)

    def reject(self, rows: np.ndarray, reason: str, advice: str | None = None) -> None:
        """Count these rows. With `advice`, it is an error if they are most of the table."""
        count = int(rows.sum())
        if not count:
            return
        example = self._example(int(rows.argmax()))
        if advice and 2 * count > len(rows):
            raise InputError(
                f"{count:,} of the {len(rows):,} rows of {self.name} would be {reason}, such as {example}. {advice}"
            )
        self.rejections.add(self.name, reason, count, example)

    def identified(self, *ids: Coded) -> np.ndarray:
        """Which rows have these, the table's required ids. The rest are counted."""
        kept = np.ones(len(self), bool)
        for column, coded in zip(REQUIRED[self.name], ids, strict=True):
            self.reject(kept & (coded.codes < 0), f"left out for having no {column}")
            kept &= coded.codes >= 0
        if len(kept) and not kept.any():
            raise InputError(f"No row of {self.parts[0].name} has its {' and '.join(REQUIRED[self.name])} filled in.")
        return kept

    def _example(self, row: int) -> str:
        for index, first in enumerate(self._cells[REQUIRED[self.name][0]]):
            if row < len(first):
                cells = {
                    column: as_text(parts[index][row : row + 1])[0].as_py() for column, parts in self._cells.items()
                }
                return ", ".join(f"{column}={(cell or '')[:40]!r}" for column, cell in cells.items())
            row -= len(first)
        raise IndexError(row)


def _ignoring(part: Part, names: list[str]) -> Part:
    """A column without a name is never read. Ignoring a field ignores those inside it."""
    keys = [name_key(name) for name in names]
    ignored = [own for own in part.header if any(f"{name_key(own)}.".startswith(f"{key}.") for key in keys)]
    if not ignored:
        return part
    return replace(part, header=["" if name in ignored else name for name in part.header], ignored=tuple(ignored))


def _is_elapsed_time(column: str, cells: pa.ChunkedArray) -> bool:
    return column == "timestamp" and pa.types.is_duration(cells.type)
