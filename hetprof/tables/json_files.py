"""JSON Lines, parsed by DuckDB with every value as text."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from hetprof.errors import InputError
from hetprof.tables import sql
from hetprof.tables.decoding import TextFile
from hetprof.tables.part import MAX_LINE_BYTES, EmptyFile, Part, Reading

Steps = tuple[str | None, ...]
"""Keys from the top of an object. None steps into each element of a list."""
_OBJECTS = f"read_json_objects($path, format='auto', maximum_object_size={MAX_LINE_BYTES})"


def open_json(path: Path, reading: Reading) -> Part:
    """Its columns are the dotted paths of all its fields."""
    file = TextFile.of(path, reading.schema.encoding)

    def run(query: str, **parameters: object) -> pa.Table:
        with file.plain_copy() as copy, sql.connect() as connection:
            try:
                return sql.fetch(connection, query, path=copy, **parameters)
            except duckdb.InvalidInputException as error:
                detail = str(error).splitlines()[0].replace(copy, path.name)
                raise InputError(f"{path} is not JSON Lines with one object per line. {detail}") from None

    # A key may first appear on the last line, so the header is the keys of all lines.
    shapes = run(f"SELECT DISTINCT json_structure(json) AS shape FROM {_OBJECTS} ORDER BY length(shape) DESC, shape")
    objects = [shape for shape in map(json.loads, shapes["shape"].to_pylist()) if isinstance(shape, dict)]
    fields = _fields([leaf for shape in objects for leaf in _leaves(shape, ())])
    if not fields:
        raise EmptyFile(f"{path} is empty.")
    leaves = list(fields.values())

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        wanted = [leaves[position] for position in positions]
        # One pass takes all the top pointers, as JSON where there is a list to step into.
        pointers = [_pointer(steps[: steps.index(None)] if None in steps else steps) for steps in wanted]
        inner = [_pointer(steps[steps.index(None) + 1 :]) if None in steps else "" for steps in wanted]
        cells = [
            f"{_elements(n) if None in steps else f'cells[{n}]'} AS c{n}" for n, steps in enumerate(wanted, start=1)
        ]
        query = f"SELECT {', '.join(cells)} FROM (SELECT json ->> $pointers AS cells, $inner AS ends FROM {_OBJECTS})"
        return run(query, pointers=pointers, inner=inner).columns

    nested = frozenset(name for name, steps in fields.items() if len([key for key in steps if key is not None]) > 1)
    return Part(str(path), path.resolve(), list(fields), load, on_request=nested, encoding=file.encoding)


def _elements(number: int) -> str:
    """A field that is a list on some lines may be one value on others."""
    cell = f"cells[{number}]"
    return f"""CASE WHEN starts_with({cell}, '[') AND json_valid({cell})
        THEN list_transform(json_extract({cell}, '$[*]'), lambda own: json_extract_string(own, ends[{number}]))
        ELSE [{cell}] END"""


def _leaves(shape: Any, steps: Steps) -> Iterator[tuple[Steps, bool]]:
    """Each with whether it was seen to hold a value. Lists within lists are left as text."""
    if isinstance(shape, dict) and shape:
        for key, child in shape.items():
            yield from _leaves(child, (*steps, key))
    elif isinstance(shape, list) and None not in steps:
        yield from _leaves(shape[0], (*steps, None))
    else:
        yield steps, shape != "NULL" and steps != () and not (shape == "JSON" and steps[-1] is None)


def _fields(leaves: list[tuple[Steps, bool]]) -> dict[str, Steps]:
    """By dotted name. A key that is an object on some lines, and empty on the others, is no field itself."""
    parents = {_name(steps[:length]) for steps, _ in leaves for length, key in enumerate(steps) if key is not None}
    fields: dict[str, Steps] = {}
    for steps, has_value in leaves:
        name = _name(steps)
        if name and (has_value or name not in parents) and (name not in fields or None in steps):
            fields[name] = steps
    return fields


def _name(steps: Steps) -> str:
    return ".".join(key.strip() for key in steps if key is not None)


def _pointer(steps: Steps) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in steps if key is not None) or "$"
