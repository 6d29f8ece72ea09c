"""Text that a spreadsheet would run as a formula gets a leading apostrophe in CSV files, and loses it when read."""

import pyarrow as pa
import pyarrow.compute as pc

from hetprof.scratch import collected_column

# Apostrophes before the sign are escaped too, so that reading always gives the original back.
_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = r"[+-]\d+(\.\d+)?([eE][+-]?\d+)?$"
_WORD = r"[\pL\pN_-]+$"
"""Such as the id -Kx3a. It can call nothing, and must still join."""


def _is_formula(text: pa.Array) -> pa.Array:
    return pc.and_not(pc.match_substring_regex(text, f"^{_FORMULA}"), pc.match_substring_regex(text, f"^{_NUMBER}"))


def escape(text: pa.Array) -> pa.Array:
    """For writing."""
    can_compute = pc.and_not(_is_formula(text), pc.match_substring_regex(text, f"^{_WORD}"))
    return pc.if_else(can_compute, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unescape(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """The reverse of `escape`."""

    def unescaped(chunk: pa.Array) -> pa.Array:
        rest = pc.utf8_slice_codeunits(chunk, 1)
        return pc.if_else(pc.and_(pc.starts_with(chunk, "'"), _is_formula(rest)), rest, chunk)

    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return collected_column(map(unescaped, text.chunks), text.type)
