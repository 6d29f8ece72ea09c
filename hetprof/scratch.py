"""Arrays and tables too large to hold, as memory maps of nameless files in the temporary folder.

The system keeps in memory as much of them as it has room for, and frees a file when its last array is gone.
"""

import mmap
import tempfile
from collections.abc import Callable, Iterable
from itertools import chain
from typing import IO, TypeVar

import numpy as np
import pyarrow as pa

from hetprof.batching import row_ranges

LARGE_BYTES = 1 << 27

OptionalArray = TypeVar("OptionalArray", np.ndarray, np.ndarray | None)


class ArrayBuilder:
    """Joins arrays of one type along their first axis, in a file once they are large."""

    def __init__(self) -> None:
        self._held: list[np.ndarray] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def append(self, part: np.ndarray) -> None:
        self._held.append(part)
        self._bytes += part.nbytes
        if self._file is None and self._bytes >= LARGE_BYTES:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  (`finish` closes it)
        if self._file:
            for own in self._held:
                self._file.write(np.ascontiguousarray(own, self._held[0].dtype).reshape(-1).view(np.uint8).data)
            self._held = [self._held[0][:0].copy()]

    def finish(self) -> np.ndarray:
        first = self._held[0]
        if self._file is None:
            return first if len(self._held) == 1 else np.concatenate(self._held)
        with self._file as file:
            return np.frombuffer(_mapped(file), first.dtype).reshape(-1, *first.shape[1:])


def concatenated(parts: Iterable[np.ndarray]) -> np.ndarray:
    """As `np.concatenate`, without ever holding a large result."""
    builder = ArrayBuilder()
    for part in parts:
        builder.append(part)
    return builder.finish()


def spilled(array: OptionalArray) -> OptionalArray:
    """The array, or if it is large a copy that takes none of the process's own memory."""
    return array if array is None else concatenated([array])


def by_rows(function: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
    """`function(*columns)`, for one that treats each row by itself, in bounded memory."""
    return concatenated(function(*(column[rows] for column in columns)) for rows in row_ranges(len(columns[0])))


def picked(column: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """`column[is_kept]`, in bounded memory."""
    return column if is_kept.all() else by_rows(np.compress, is_kept, column)


def collected_table(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """A table of these batches, in a file if they are large."""
    batches = iter(batches)
    held = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.get_total_buffer_size()  # nbytes refuses string views in some releases of pyarrow
        if size >= 4 * LARGE_BYTES:
            break
    else:
        return pa.Table.from_batches(held, schema)
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for batch in chain(held, batches):
                writer.write_batch(batch)
        return pa.ipc.open_stream(pa.py_buffer(_mapped(file))).read_all()


def collected_column(chunks: Iterable[pa.Array], kind: pa.DataType) -> pa.ChunkedArray:
    """Likewise, a column."""
    schema = pa.schema([("cells", kind)])
    return collected_table((pa.record_batch([chunk], schema=schema) for chunk in chunks), schema).column(0)


def _mapped(file: IO[bytes]) -> mmap.mmap:
    file.flush()
    return mmap.mmap(file.fileno(), 0)
