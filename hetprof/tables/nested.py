"""Fields inside other fields, by their dotted paths, and lists that stand for several rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.tables.part import Part
from hetprof.tables.values import is_list, take

FieldPath = tuple[str, ...]


def with_nested_fields(part: Part, types: list[pa.DataType]) -> Part:
    """Each struct, or list of structs, gives way to its fields. `types` are those of the part's columns."""
    leaves = [(position, *leaf) for position, kind in enumerate(types) for leaf in _leaves(kind, ())]
    header = [".".join([part.header[position], *path]) for position, path, _ in leaves]
    on_request = {name for name, (_, path, kind) in zip(header, leaves, strict=True) if path or not _is_plain(kind)}

    def load(positions: list[int]) -> list[pa.ChunkedArray]:
        wanted = [leaves[position] for position in positions]
        columns = list(dict.fromkeys(column for column, _, _ in wanted))
        loaded = dict(zip(columns, part.load(columns), strict=True))
        return [_field(loaded[column], path) for column, path, _ in wanted]

    return replace(part, header=header, load=load, on_request=frozenset(on_request))


def exploded(columns: dict[str, pa.ChunkedArray], by: str) -> dict[str, pa.ChunkedArray]:
    """A row for each element of the lists in one column. Lists of the same lengths go along, and other cells repeat.

    An empty list leaves one row, with an empty cell.
    """
    lengths = _lengths(columns[by])
    rows = np.repeat(np.arange(len(lengths)), np.maximum(lengths, 1))
    has_element = lengths[rows] > 0
    elements = np.where(has_element, np.cumsum(has_element) - 1, -1)
    spread = {}
    for name, cells in columns.items():
        goes_along = is_list(cells.type) and np.array_equal(_lengths(cells), lengths)
        spread[name] = take(pc.list_flatten(cells), elements) if goes_along else cells.take(rows)
    return spread


def _lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _leaves(kind: pa.DataType, path: FieldPath) -> Iterator[tuple[FieldPath, pa.DataType]]:
    inner = kind.value_type if is_list(kind) else kind
    if pa.types.is_struct(inner) and inner.num_fields:
        for field in inner:
            yield from _leaves(field.type, (*path, field.name))
    else:
        yield path, kind


def _is_plain(kind: pa.DataType) -> bool:
    """Whether it is text, a number or a time, or a short list of them. Lists of fractions are vectors."""
    if is_list(kind):
        return not (pa.types.is_nested(kind.value_type) or pa.types.is_floating(kind.value_type))
    return not pa.types.is_nested(kind)


def _field(cells: pa.ChunkedArray, path: FieldPath) -> pa.ChunkedArray:
    if not path:
        return cells
    if not is_list(cells.type):
        return _field(pc.struct_field(cells, [cells.type.get_field_index(path[0])]), path[1:])
    return _each_element(cells, lambda elements: _field(elements, path))


def _each_element(lists: pa.ChunkedArray, change: Callable[[pa.ChunkedArray], pa.ChunkedArray]) -> pa.ChunkedArray:
    offsets = np.append(0, np.cumsum(_lengths(lists), dtype=np.int64))
    return pa.chunked_array([pa.LargeListArray.from_arrays(offsets, change(pc.list_flatten(lists)).combine_chunks())])
