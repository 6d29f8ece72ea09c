"""Cells as ids, which are names: one spelling for each, and none for a program's way of writing nothing."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.batching import value_counts
from hetprof.errors import InputError
from hetprof.tables.values import NULL_MARKERS, TEXT, Coded, as_text, composed, mask, without

NO_ID = [*NULL_MARKERS, "None", "undefined", "N/A", "(not set)"]
GUESTS = ["0", "-1", "anonymous", "anon", "guest", "unknown", "00000000-0000-0000-0000-000000000000"]
_TOTALS = ("total", "totals", "grand total")
_GUEST_FACTOR = 3
_FEWEST_OTHERS = 5
_SPREADSHEET_DIGITS = 15


def as_ids(cells: pa.Array, where: str, keep: Collection[str] = (), compose: bool = True) -> pa.Array:
    """`keep` lists markers that are ids after all."""
    text = without(as_text(cells), [marker for marker in NO_ID if marker not in keep])
    if pa.types.is_integer(cells.type):
        return text
    if pa.types.is_floating(cells.type):
        numbers = np.asarray(cells)
        if (np.abs(numbers) > 2.0 ** (np.finfo(numbers.dtype).nmant + 1)).any():
            raise InputError(
                f"The ids in {where} are floating-point numbers, too long to have kept their last digits. "
                "Read them from their source as text or integers."
            )
        return text
    zeros = "." + "0" * (cells.type.scale if pa.types.is_decimal(cells.type) else 1)
    if pc.all(pc.ends_with(text, zeros)).as_py() and pc.all(pc.match_substring_regex(text, r"^-?\d+\.0+$")).as_py():
        return pc.utf8_slice_codeunits(text, 0, -len(zeros))  # whole numbers in a column of fractions
    for shortened in text.filter(pc.match_substring_regex(text, r"^\d([.,]\d+)?E\+\d\d$|^\d\.\d+e\+\d\d$"))[:1]:
        raise _rounded(shortened.as_py(), where)
    for broken in text.filter(pc.match_substring(text, "\n"))[:1]:
        raise InputError(f"An id in {where} runs over several lines: {broken.as_py()[:80]!r}. Check its quotes.")
    return as_text(composed(text)) if compose else text


def check_not_cut_short(ids: pa.Array, where: str) -> None:
    """A spreadsheet keeps 15 digits of a number, and writes zeros for the rest."""
    long = ids.filter(pc.greater(pc.binary_length(ids), _SPREADSHEET_DIGITS))
    is_cut = mask(pc.match_substring_regex(long, rf"^[1-9]\d{{{_SPREADSHEET_DIGITS - 1}}}0+$"))
    zeros = pc.sum(pc.subtract(pc.binary_length(long), _SPREADSHEET_DIGITS), min_count=0).as_py()
    has_all_digits = pc.any(pc.match_substring_regex(long, rf"^\d{{{_SPREADSHEET_DIGITS - 1}}}[1-9]")).as_py()
    if is_cut.all() and zeros >= 8 and has_all_digits:
        raise _rounded(long[0].as_py(), where)


def without_total_row(ids: Coded, keep: Collection[str]) -> Coded:
    """A spreadsheet's last row may hold sums, under the id Total."""
    if len(ids.codes) < 2 or (last := ids.codes[-1]) < 0:
        return ids
    name = ids.values[last].as_py()
    if name.casefold().rstrip(":") not in _TOTALS or name in keep or (ids.codes[:-1] == last).any():
        return ids
    return Coded(ids.values, np.append(ids.codes[:-1], np.int32(-1))).compacted()


def guest_ids(users: Coded, keep: Collection[str]) -> list[str]:
    """Ids such as 0 or anonymous that hold far more events than any real user."""
    events = value_counts(users.codes, len(users.values))
    is_guest = mask(pc.is_in(pc.utf8_lower(users.values), pa.array(GUESTS, TEXT)))
    if np.count_nonzero(~is_guest) < _FEWEST_OTHERS:
        return []
    guests = users.values.filter(is_guest & (events > _GUEST_FACTOR * events[~is_guest].max())).to_pylist()
    return [guest for guest in guests if guest not in keep]


def _rounded(example: str, where: str) -> InputError:
    return InputError(
        f"The id {example!r} in {where} was rounded by a spreadsheet, which merges distinct ids. Export the file "
        "again without opening it in one, or import that column as text."
    )
