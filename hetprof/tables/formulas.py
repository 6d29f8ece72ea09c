"""Text that a spreadsheet would run as a formula gets a leading apostrophe in CSV files, and loses it when read."""

import pyarrow as pa
import pyarrow.compute as pc

# Apostrophes before the sign are escaped too, so that reading always gives the original back.
_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = r"[+-]\d+(\.\d+)?([eE][+-]?\d+)?$"
_WORD = r"[\pL\pN_-]+$"
"""Such as the id -Kx3a. It can call nothing, and must still join."""


def _is_formula(text: pa.Array) -> pa.Array:
    return pc.and_not(pc.match_substring_regex(text, f"^{_FORMULA}"), pc.match_substring_regex(text, f"^{_NUMBER}"))


def escape(text: pa.Array) -> pa.Array:
    can_compute = pc.and_not(_is_formula(text), pc.match_substring_regex(text, f"^{_WORD}"))
    return pc.if_else(can_compute, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unescape(text: pa.ChunkedArray) -> pa.ChunkedArray:
    marked = pc.starts_with(text, "'")
    if not pc.any(marked).as_py():
        return text
    rest = pc.utf8_slice_codeunits(text, 1)
    return pc.if_else(pc.and_(marked, _is_formula(rest)), rest, text)
