"""Cells of any stored type -> clean text, numbered in byte order."""

import string
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.batching import value_counts
from hetprof.scratch import by_rows, collected_column, concatenated, picked

TEXT = pa.large_string()
PLACEHOLDERS = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "?"]
"""How programs and people write an empty cell. They mean that among numbers and times, but not among names."""
NULL_MARKERS = ["NULL", "null", "Null", "(null)", "\\N", "NaN", "nan", "NAN", "<NA>", "NaT", "#N/A"]
"""Those that mean it among names too."""
_PLAIN = {ord(plain) + 0xFEE0: plain for plain in string.ascii_letters + string.digits + "."}
_PLAIN |= {0xA0: " ", 0x200B: "", 0x200E: "", 0x200F: "", 0xFEFF: ""}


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
        codes = concatenated(chunk.indices.fill_null(-1).to_numpy() for chunk in chunks)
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
        return by_rows(np.append(per_value, np.array([empty], per_value.dtype)).take, self.codes)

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
        return self if kept.all() else Coded(self.values, picked(self.codes, kept)).compacted()

    def compacted(self) -> "Coded":
        """With only the values that its rows use."""
        used = value_counts(self.codes, len(self.values)) > 0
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
    """The rows of each in turn, over one sorted list of values."""
    columns = renumber(columns)
    return Coded(columns[0].values, concatenated(column.codes for column in columns))


def as_chunks(cells: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray:
    """An array as a column of one chunk."""
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def mask(condition: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """As NumPy booleans, with false for null."""
    return np.asarray(condition.fill_null(False), dtype=bool)


def take(values: pa.Array | pa.ChunkedArray, positions: np.ndarray) -> pa.Array | pa.ChunkedArray:
    """Null where the position is -1."""
    return values.take(pa.array(positions, mask=positions < 0))


def is_placeholder(text: pa.Array) -> np.ndarray:
    """Whether each cell is one of `PLACEHOLDERS`."""
    return mask(pc.is_in(pc.utf8_lower(text), pa.array(PLACEHOLDERS, TEXT)))


def without(text: pa.Array, values: Sequence[str]) -> pa.Array:
    """Empty in the place of these."""
    found = pc.is_in(text, pa.array(values, text.type))
    return pc.if_else(found, None, text) if pc.any(found).as_py() else text


def is_list(kind: pa.DataType) -> bool:
    """Of any of Arrow's kinds."""
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def flattened(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of a plain type: categoricals decoded, durations in seconds, and lists joined by "|"."""
    kind = cells.type
    if pa.types.is_duration(kind):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
    if pa.types.is_dictionary(kind):
        parts = (flattened(as_chunks(chunk.dictionary)).take(chunk.indices) for chunk in cells.chunks)
        first = next(parts, pa.chunked_array([], TEXT))
        return collected_column((chunk for part in chain([first], parts) for chunk in part.chunks), first.type)
    if is_list(kind):
        elements = flattened(pc.list_flatten(cells)).combine_chunks()
        offsets = np.append(0, np.cumsum(pc.list_value_length(cells).fill_null(0).to_numpy(), dtype=np.int64))
        known = np.append(0, np.cumsum(mask(elements.is_valid())))
        lists = pa.LargeListArray.from_arrays(known[offsets], as_text(elements.drop_null()).fill_null(""))
        return as_chunks(pc.binary_join(lists, pa.scalar("|", TEXT)))
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return _from_bytes(cells)
    if kind in (pa.null(), pa.string_view()) or pa.types.is_nested(kind):
        return cells.cast(TEXT)
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name.startswith("pandas."):  # intervals and periods
            return as_chunks(
                pa.array(cells.to_pandas().astype(object).map(str, na_action="ignore"), TEXT, from_pandas=True)
            )
        return flattened(pa.chunked_array([chunk.storage for chunk in cells.chunks], kind.storage_type))
    return cells


def _from_bytes(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text if it is that; else UUIDs, or hexadecimal."""
    is_uuid = cells.type == pa.binary(16)
    cells = cells.cast(pa.large_binary())
    if not is_uuid:
        with suppress(pa.ArrowInvalid):
            return cells.cast(TEXT)
    coded = Coded.of(cells)
    names = [str(UUID(bytes=own)) if len(own) == 16 else own.hex() for own in coded.values.to_pylist()]
    return as_chunks(take(pa.array(names, TEXT), coded.codes))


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
    """With one spelling for accented and full-width characters and no-break spaces, and no invisible marks."""
    is_other = ~mask(pc.string_is_ascii(text)) & mask(text.is_valid())
    if not is_other.any():
        return text
    changed = [unicodedata.normalize("NFC", cell.translate(_PLAIN)) for cell in text.filter(is_other).to_pylist()]
    return pc.replace_with_mask(text.cast(TEXT), pa.array(is_other), pa.array(changed, TEXT))


def lower_case(text: str) -> str:
    """Letter by letter. Python's own would give a final Σ another form, and split the dot off İ."""
    return text.replace("Σ", "σ").replace("İ", "i").lower()
