"""Text -> numbers, in the one style that fits a column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.tables.values import as_text, composed, is_placeholder, mask

_SPACES = " \u00a0\u202f'’"


def _style(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"
    return rf"^[+\-−]?(\p{{Sc}}\pZ?)?{number}(\pZ?[\p{{Sc}}%])?$"  # Sc: a currency sign


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}


def is_numeric(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Whether the cells are stored as numbers."""
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)


def looks_numeric(text: pa.Array) -> bool:
    """Whether these distinct values are numbers, but for placeholders and a few stray words."""
    text = _with_leading_minus(composed(text.filter(~is_placeholder(text)).drop_null()))
    fits = [mask(pc.match_substring_regex(text, style)) for style in _STYLES.values()]
    return len(text) > 0 and np.logical_or(*fits).mean() > 2 / 3


def as_numbers(cells: pa.Array, decimal: str | None, where: str) -> np.ndarray:
    """float64, NaN for what is not a finite number. `decimal` settles a column that fits both styles."""
    if not is_numeric(cells):
        text = _with_leading_minus(composed(as_text(cells)))
        plain = _plain_spelling(text, decimal, where)
        # The exponent moves the point in the text, so 7% is exactly the number that 0.07 is.
        is_percent = pc.and_(pc.ends_with(text, "%"), pc.invert(pc.match_substring_regex(text, "[eE]")))
        cells = pc.if_else(is_percent, pc.utf8_replace_slice(plain, 1 << 30, 1 << 30, "e-2"), plain)
    elif cells.type != pa.float64():
        cells = cells.cast(pa.string())  # so that 0.1 in 32 bits is 0.1
    numbers = np.asarray(cells.cast(pa.float64()))
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _with_leading_minus(text: pa.Array) -> pa.Array:
    """Accounts write a refund as (12.50) or 12.50-."""
    return pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$|^(\p{Sc})-(.+)$", r"-\1\2\3\4")


def _plain_spelling(text: pa.Array, decimal: str | None, where: str) -> pa.Array:
    point, comma = (mask(pc.match_substring_regex(text, style)) for style in _STYLES.values())
    only_point = text.filter(point & ~comma)
    only_comma = text.filter(comma & ~point)
    if bool(len(only_point)) != bool(len(only_comma)):
        decimal = "," if len(only_comma) else "."
    elif decimal is None:
        # Money has no three decimals, so the comma in $70,000 marks thousands.
        unsure = only_comma or text.filter(point & mask(pc.match_substring_regex(text, r"^[^\p{Sc}]*,[^\p{Sc}]*$")))
        if len(unsure):
            example = " and ".join(repr(number) for number in only_point[:1].to_pylist() + unsure[:1].to_pylist())
            raise InputError(
                f"It is not clear whether commas mark decimals or thousands in {where}, which has {example}. "
                "Name the decimal mark with --decimal ',' or --decimal '.'."
            )
    fitting, thousands = (comma, ".") if decimal == "," else (point, ",")
    text = pc.replace_substring_regex(pc.if_else(fitting, text, None), rf"[{thousands}{_SPACES}+%\p{{Sc}}\pZ]", "")
    return pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")


def as_codes(cells: pa.Array, decimal: str | None, where: str) -> pa.Array:
    """Text, in which a column of numbers has one spelling for each: 7.0 is "7" and 1,50 is "1.5", but 007 stays."""
    text = composed(as_text(cells))
    if is_numeric(cells) and not pa.types.is_decimal(cells.type):
        return text
    marked = mask(pc.match_substring_regex(text, r"[.,\p{Sc}]"))
    if not marked.any() or pc.any(pc.ends_with(text, "%")).as_py() or not looks_numeric(text):
        return text
    numbers = as_numbers(cells, decimal, where)
    return pc.if_else(marked & ~np.isnan(numbers), as_text(pa.array(numbers)), text)
