"""Features of events and of users: columns of numbers or categories that models read."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.scratch import by_rows, concatenated, spilled
from hetprof.storage import State
from hetprof.tables.clocks import DAY, NO_TIME, is_placeholder_date
from hetprof.tables.dates import order_of, parse_text
from hetprof.tables.numbers import looks_numeric
from hetprof.tables.schema import Kind
from hetprof.tables.table import Table
from hetprof.tables.values import TEXT, Coded, as_text, concatenate, is_placeholder, lower_case, mask

_NAMES_A_CODE = re.compile(r"(^|[\W_])(id|code|zip|postcode|zipcode)$", re.IGNORECASE)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATES = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d",  # with dots or hyphens, this may be a version or a code
    rf"\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?",
    rf"{_MONTH} \d\d?,? \d{{4}}",
]
_LARGEST = 1e30
"""Larger numbers would overflow when they are summed in 32 bits."""


@dataclass(frozen=True, eq=False)
class Feature:
    """A value for each event, or for each user."""

    values: np.ndarray
    """float32 numbers, NaN for none; or int32 positions in `names`, -1 for none."""
    names: pa.Array | None = None
    """The sorted categories. None for numbers."""

    @classmethod
    def empty(cls, kind: Kind, size: int) -> "Feature":
        if kind == "number":
            return cls(np.full(size, np.nan, np.float32))
        return cls(np.full(size, -1, np.int32), pa.array([], TEXT))

    @classmethod
    def of_cells(cls, cells: pa.ChunkedArray) -> "Feature":
        """The reverse of `cells`."""
        if pa.types.is_floating(cells.type):
            return cls(cells.to_numpy().astype(np.float32))
        coded = Coded.of_dictionaries(cells) if pa.types.is_dictionary(cells.type) else concatenate([Coded.of(cells)])
        return cls(coded.codes, coded.values)

    def cells(self) -> pa.Array:
        if self.names is None:
            return pa.array(self.values, from_pandas=True)
        return Coded(self.names, self.values).dictionary()

    @property
    def kind(self) -> Kind:
        return "number" if self.names is None else "category"

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.values) if self.names is None else self.values >= 0

    def take(self, rows: np.ndarray | slice) -> "Feature":
        return Feature(spilled(self.values[rows]), self.names)

    def blanked(self, rows: np.ndarray | np.bool_) -> "Feature":
        """With no value where `rows` is true."""
        return Feature(np.where(rows, Feature.empty(self.kind, 1).values, self.values), self.names)

    def compacted(self) -> "Feature":
        """With only the categories that it uses."""
        if self.names is None:
            return self
        coded = Coded(self.names, self.values).compacted()
        return Feature(coded.codes, coded.values)

    @classmethod
    def join(cls, parts: Sequence["Feature"]) -> "Feature":
        if parts[0].names is None:
            return cls(concatenated(part.values for part in parts))
        coded = concatenate([Coded(part.names, part.values) for part in parts])
        return cls(coded.codes, coded.values)

    def state(self) -> State:
        return {"values": self.values, "names": self.names}


def feature_kinds(table: Table, given: Mapping[str, Kind | None]) -> dict[str, Kind]:
    """Unless given: numbers and dates are numbers, but not codes such as 0042, or those in a column called store_id."""
    kinds: dict[str, Kind] = {}
    for name, kind in given.items():
        if kind is None:
            text = table.codes(name).values
            kind = "number" if (looks_numeric(text) and not is_code(name, text)) or _are_dates(text) else "category"
        kinds[name] = kind
    return kinds


def is_code(column: str, text: pa.Array) -> bool:
    """Whether whole numbers are names, going by the column's name or by leading zeros."""
    return bool(_NAMES_A_CODE.search(column) or pc.any(pc.match_substring_regex(text, r"^0\d+$")).as_py())


def read_feature(table: Table, column: str, kind: Kind) -> Feature:
    """A value for each row."""
    if kind == "category":
        coded = table.codes(column)
        names = [lower_case(name) for name in coded.values.to_pylist()]
        coded = concatenate([Coded(pa.array(names, TEXT), coded.codes)])
        return Feature(coded.codes, coded.values)
    numbers, unreadable = table.numbers(column)
    if unreadable.any() and _are_dates(table.codes(column).values):
        return Feature(_days(table, column))
    unreadable |= np.abs(numbers) > _LARGEST
    advice = f"Write it without units, or read it as categories with {shlex.quote(column + ':category')}."
    table.reject(unreadable, f"kept without their {column}, which is not a number", advice)
    return Feature(by_rows(lambda own, is_bad: np.where(is_bad, np.nan, own).astype(np.float32), numbers, unreadable))


def _are_dates(text: pa.Array) -> bool:
    """But for placeholders and a few stray words."""
    filled = text.filter(~is_placeholder(text))
    fits = mask(pc.match_substring_regex(filled, f"(?i)^({'|'.join(_DATES)})([T ,]|$)"))
    return len(filled) > 0 and fits.mean() > 2 / 3


def _days(table: Table, column: str) -> np.ndarray:
    """Since 1970."""

    def parse(values: pa.Array, where: str) -> np.ndarray:
        clock = parse_text(as_text(values), order_of(table.schema.time_format or "") or None, where).clock
        return np.where((clock == NO_TIME) | is_placeholder_date(clock), np.nan, clock // DAY)

    days, unreadable = table.numbers(column, parse)
    table.reject(unreadable, f"kept without their {column}, which is not a date, or is one such as 1970-01-01")
    return days.astype(np.float32)
