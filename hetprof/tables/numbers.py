"""Text -> numbers, in the one style that fits a column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.tables.values import as_text, is_placeholder, mask

_SPACES = " \u00a0\u202f'’"


def _style(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    return rf"^[+\-−]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}


def is_numeric(cells: pa.Array | pa.ChunkedArray) -> bool:
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)


def looks_numeric(text: pa.Array) -> bool:
    """Whether these distinct values are numbers, but for placeholders and a few stray words."""
    text = text.filter(~is_placeholder(text)).drop_null()
    fits = [mask(pc.match_substring_regex(text, style)) for style in _STYLES.values()]
    return len(text) > 0 and np.logical_or(*fits).mean() >= 0.9


def as_numbers(cells: pa.Array, decimal: str | None, where: str) -> np.ndarray:
    """float64, NaN for what is not a finite number. `decimal` settles a column that fits both styles."""
    if not is_numeric(cells):
        cells = _plain_spelling(as_text(cells), decimal, where)
    elif cells.type != pa.float64():
        cells = cells.cast(pa.string())  # so that 0.1 in 32 bits is 0.1
    numbers = np.asarray(cells.cast(pa.float64()))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _plain_spelling(text: pa.Array, decimal: str | None, where: str) -> pa.Array:
    point, comma = (mask(pc.match_substring_regex(text, style)) for style in _STYLES.values())
    only_point, only_comma = text.filter(point & ~comma), text.filter(comma & ~point)
    if len(only_point) and len(only_comma):
        raise InputError(
            f"{where} mixes decimal points and commas, as in {only_point[0].as_py()!r} and {only_comma[0].as_py()!r}. "
            "Write all its numbers one way."
        )
    if len(only_point) or len(only_comma):
        decimal = "," if len(only_comma) else "."
    elif decimal is None:
        unsure = text.filter(point & mask(pc.match_substring(text, ",")))
        if len(unsure):
            raise InputError(
                f"In {where}, the comma in {unsure[0].as_py()!r} may mark decimals or thousands. "
                "Name the decimal mark with --decimal ',' or --decimal '.'."
            )
    text = pc.if_else(point | comma, text, None)
    text = pc.replace_substring_regex(text, f"[{'.' if decimal == ',' else ','}{_SPACES}+]", "")
    return pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")


def as_codes(cells: pa.Array, decimal: str | None, where: str) -> pa.Array:
    """Text, in which a column of numbers has one spelling for each: 7.0 is "7" and 1,50 is "1.5", but 007 stays."""
    text = as_text(cells)
    if is_numeric(cells) and not pa.types.is_decimal(cells.type):
        return text
    marked = mask(pc.match_substring_regex(text, "[.,]"))
    if not marked.any() or not looks_numeric(text):
        return text
    numbers = as_numbers(cells, decimal, where)
    return pc.if_else(marked & ~np.isnan(numbers), as_text(pa.array(numbers)), text)
