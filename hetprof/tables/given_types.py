"""Ids and labels are read as text. This notes the types that they came in, and gives them back in those."""

from collections.abc import Iterable

import pyarrow as pa

from hetprof.tables.values import TEXT, as_text


def type_name(types: Iterable[pa.DataType]) -> str | None:
    """The one type of a column's parts, as Arrow names it. Anything but numbers and booleans is "string"."""
    names = {str(kind) if _is_kept(kind) else "string" for kind in types}
    if len(names) > 1:
        return "int64" if all("int" in name for name in names) else "string"
    return next(iter(names), None)


def in_type(text: pa.Array, name: str | None) -> pa.Array:
    """The text in that type if every value reads back the same, and else as it is: 007 is no integer."""
    if name in (None, "string"):
        return text
    for kind in (name, "int64") if "int" in str(name) else (name,):
        try:
            typed = text.cast(pa.type_for_alias(kind))
        except pa.ArrowInvalid:
            continue
        if as_text(typed).equals(text.cast(TEXT)):
            return typed
    return text


def _is_kept(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_boolean(kind) or kind in (pa.float32(), pa.float64())
