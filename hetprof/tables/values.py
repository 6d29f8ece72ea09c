"""Cells of any stored type -> clean text, numbered in byte order."""

import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.messages import logger

TEXT = pa.large_string()
PLACEHOLDERS = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "?"]
"""How programs and people write an empty cell. They mean that among numbers and times, but not among names."""
_PLAIN = {ord(plain) + 0xFEE0: plain for plain in string.ascii_letters + string.digits + "."} | {0xA0: " "}


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values and each row's number among them."""

    values: pa.Array
    codes: np.ndarray
    """int32, -1 for an empty cell."""

    @staticmethod
    def of(cells: pa.ChunkedArray | pa.Array) -> "Coded":
        """With the values as stored, in order of appearance. Work on them is then done once per value."""
        chunks = as_chunks(pc.dictionary_encode(cells)).chunks
        if not chunks:
            return Coded(pa.array([], cells.type), np.empty(0, np.int32))
        codes = np.concatenate([chunk.indices.fill_null(-1).to_numpy() for chunk in chunks])
        return Coded(chunks[-1].dictionary, codes)

    @staticmethod
    def of_dictionaries(cells: pa.ChunkedArray) -> "Coded":
        """From Arrow's own coded form, with the values sorted."""
        chunks = [Coded(c.dictionary.cast(TEXT), c.indices.fill_null(-1).to_numpy()) for c in cells.chunks]
        return concatenate(chunks)

    def dictionary(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(self.codes, self.values, mask=self.codes < 0, safe=False)

    def spread(self, per_value: np.ndarray, empty: object) -> np.ndarray:
        """One entry per value -> one per row."""
        return np.append(per_value, np.array([empty], per_value.dtype))[self.codes]

    def cells(self) -> pa.Array:
        return take(self.values, self.codes)

    def numbered_as(self, ids: pa.Array) -> "Coded":
        """Over these sorted ids, which include all of its own values."""
        return renumber([self, Coded(ids, np.empty(0, np.int32))])[0]

    def is_in(self, values: pa.Array) -> np.ndarray:
        """For each row."""
        return self.spread(mask(pc.is_in(self.values, values)), False)

    def where(self, kept: np.ndarray) -> "Coded":
        """These rows, and only the values that they use."""
        return self if kept.all() else Coded(self.values, self.codes[kept]).compacted()

    def compacted(self) -> "Coded":
        """With only the values that its rows use."""
        used = np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:] > 0
        return Coded(self.values.filter(used), self.spread(np.cumsum(used, dtype=np.int32) - 1, -1))


def renumber(columns: Sequence[Coded]) -> list[Coded]:
    """The same columns over one sorted list of distinct values. A null value becomes an empty cell."""
    values = pa.concat_arrays([column.values for column in columns])
    order = pc.sort_indices(values).to_numpy()[: len(values) - values.null_count]
    ordered = values.take(order)
    is_new = np.ones(len(order), bool)
    is_new[1:] = mask(pc.not_equal(ordered[1:], ordered[:-1]))
    numbers = np.full(len(values), -1, np.int32)
    numbers[order] = np.cumsum(is_new) - 1
    distinct = ordered.filter(is_new)
    shares = np.split(numbers, np.cumsum([len(column.values) for column in columns]))
    return [Coded(distinct, column.spread(share, -1)) for column, share in zip(columns, shares, strict=False)]


def concatenate(columns: Sequence[Coded]) -> Coded:
    columns = renumber(columns)
    return Coded(columns[0].values, np.concatenate([column.codes for column in columns]))


def as_chunks(cells: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray:
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def mask(condition: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(condition.fill_null(False), dtype=bool)


def take(values: pa.Array | pa.ChunkedArray, positions: np.ndarray) -> pa.Array | pa.ChunkedArray:
    """Null where the position is -1."""
    return values.take(pa.array(positions, mask=positions < 0))


def is_placeholder(text: pa.Array) -> np.ndarray:
    return mask(pc.is_in(pc.utf8_lower(text), pa.array(PLACEHOLDERS, TEXT)))


def flattened(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of a plain type: categoricals decoded, durations in seconds, and lists joined by "|"."""
    kind = cells.type
    if pa.types.is_duration(kind):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
    if pa.types.is_dictionary(kind):
        return flattened(cells.cast(kind.value_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pc.binary_join(cells.cast(pa.large_list(TEXT)), pa.scalar("|", TEXT))
    if kind in (pa.null(), pa.string_view(), pa.binary(), pa.large_binary()) or pa.types.is_nested(kind):
        return cells.cast(TEXT)
    if isinstance(kind, pa.BaseExtensionType):  # UUIDs, for one
        return pa.chunked_array([[None if cell is None else str(cell) for cell in cells.to_pylist()]], TEXT)
    return cells


def as_text(cells: pa.Array) -> pa.Array:
    """Trimmed, null where empty, and spelt the same whatever type the file gave the column."""
    if pa.types.is_floating(cells.type):
        # Arrow would write a long whole number with an exponent.
        whole = pc.and_(pc.equal(cells, pc.trunc(cells)), pc.less(pc.abs(cells), 2.0**63))
        digits = cells.cast(pa.int64(), safe=False).cast(TEXT)
        return pc.if_else(pc.is_nan(cells), None, pc.if_else(whole, digits, cells.cast(TEXT)))
    if pa.types.is_boolean(cells.type):
        return pc.utf8_capitalize(cells.cast(TEXT))
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(cells.cast(TEXT), r"( 00:00:00)?(\.0+)?$", "")
    text = pc.utf8_trim_whitespace(cells.cast(TEXT))
    empty = pc.equal(text, "")
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def composed(text: pa.Array) -> pa.Array:
    """With one spelling for accented letters, full-width letters and digits, and no-break spaces."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    return pa.array([cell and unicodedata.normalize("NFC", cell).translate(_PLAIN) for cell in text.to_pylist()], TEXT)


def lower_case(text: str) -> str:
    """Letter by letter. Python's own would give a final Σ another form, and split the dot off İ."""
    return text.replace("Σ", "σ").replace("İ", "i").lower()


def as_ids(cells: pa.Array, where: str) -> pa.Array:
    text = as_text(cells)
    if pa.types.is_floating(cells.type):
        numbers = np.asarray(cells)
        if (np.abs(numbers) > 2.0 ** (np.finfo(numbers.dtype).nmant + 1)).any():
            raise InputError(
                f"The ids in {where} are floating-point numbers, too long to have kept their last digits. "
                "Read them from their source as text or integers."
            )
    elif pc.all(pc.ends_with(text, ".0")).as_py() and pc.all(pc.match_substring_regex(text, r"^-?\d+\.0$")).as_py():
        return pc.utf8_slice_codeunits(text, 0, -2)  # a float column that was saved as text
    for shortened in text.filter(pc.match_substring_regex(text, r"^\d[.,]\d+E\+\d\d$"))[:1].to_pylist():
        logger.warning(f"The id {shortened!r} in {where} looks rounded by a spreadsheet, which merges distinct ids.")
    broken = text.filter(pc.match_substring(text, "\n"))
    if len(broken):
        raise InputError(f"An id in {where} runs over several lines: {broken[0].as_py()[:80]!r}. Check its quotes.")
    return text
