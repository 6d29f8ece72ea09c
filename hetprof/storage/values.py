"""Nested values as plain files: JSON for the structure, and npy, Parquet or safetensors for each array."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from hetprof.files import new_file

STRUCTURE = "state.json"

State = dict[str, Any]
"""Nested dicts and lists of JSON values, NumPy arrays, Arrow tables and arrays, `Weights` and `LargeTable`s."""


class Weights(dict[str, np.ndarray]):
    """Named arrays that are stored together, as one safetensors file."""


@dataclass(frozen=True, eq=False)
class LargeTable:
    """A table that loading leaves in its Parquet file, until its rows are asked for."""

    content: pa.Table | pa.Buffer

    def read(self) -> pa.Table:
        return self.content if isinstance(self.content, pa.Table) else _read_parquet(self.content)

    def write(self, file: IO[bytes]) -> None:
        if isinstance(self.content, pa.Buffer):
            file.write(self.content)
            return
        # Each row group repeats a column's dictionary, so there are few of them.
        coded = [field.name for field in self.content.schema if pa.types.is_dictionary(field.type)]
        sizes = {"row_group_size": 1 << 24, "dictionary_pagesize_limit": 1 << 30}
        pq.write_table(self.content, file, use_dictionary=coded, write_statistics=False, **sizes)


def write_state(state: State, store: Path) -> None:
    """Write the structure and each array as files in this empty folder."""
    structure = _write(state, store, "", count())
    with new_file(store / STRUCTURE) as file:
        file.write(json.dumps(structure, indent=1).encode())


def read_state(content_of: Callable[[str], pa.Buffer], only: Collection[str] | None = None) -> State:
    """`content_of` gives the bytes of each file of a store. Arrays are read-only views of them."""
    structure = json.loads(content_of(STRUCTURE).to_pybytes())["$map"]
    return {key: _read(value, content_of) for key, value in structure.items() if only is None or key in only}


def _write(value: Any, store: Path, name: str, numbers: Iterator[int]) -> Any:
    """Write the arrays under `value` to files, and return it with a reference in the place of each."""
    if isinstance(value, Weights):
        tag = "$file"
        suffix = ".safetensors"
    elif isinstance(value, np.ndarray):
        tag = "$file"
        suffix = ".npy"
    elif isinstance(value, pa.Table):
        tag = "$file"
        suffix = ".parquet"
    elif isinstance(value, pa.Array):
        tag = "$column"
        suffix = ".parquet"
    elif isinstance(value, LargeTable):
        tag = "$large"
        suffix = ".parquet"
    elif isinstance(value, Mapping):
        return {"$map": {key: _write(child, store, f"{name}.{key}", numbers) for key, child in value.items()}}
    elif isinstance(value, list | tuple):
        return [_write(child, store, name, numbers) for child in value]
    else:
        return value
    # Keys may be the user's column names, so they are only a hint in the file's name.
    hint = re.sub(r"[^a-z0-9_.]", "_", name.lower())[:80]
    file_name = f"{next(numbers):03}{hint}{suffix}"
    with new_file(store / file_name) as file:
        _write_file(value, file)
    return {tag: file_name}


def _write_file(value: Any, file: IO[bytes]) -> None:
    if isinstance(value, Weights):
        file.write(safetensors.numpy.save(value))
    elif isinstance(value, np.ndarray):
        np.save(file, value, allow_pickle=False)
    elif isinstance(value, pa.Table):
        pq.write_table(value, file)
    elif isinstance(value, pa.Array):
        pq.write_table(pa.table({"value": value}), file, use_dictionary=False)
    else:
        value.write(file)


def _read(value: Any, content_of: Callable[[str], pa.Buffer]) -> Any:
    if isinstance(value, list):
        return [_read(child, content_of) for child in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "$map":
        return {key: _read(child, content_of) for key, child in content.items()}
    if content.endswith(".safetensors"):
        return Weights(safetensors.numpy.load(content_of(content).to_pybytes()))
    if content.endswith(".npy"):
        return _view_npy(content_of(content))
    if tag == "$large":
        return LargeTable(content_of(content))
    table = _read_parquet(content_of(content)).combine_chunks()
    return table["value"].combine_chunks() if tag == "$column" else table


def _read_parquet(content: pa.Buffer) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read()


def _view_npy(content: pa.Buffer) -> np.ndarray:
    """NumPy's own memory maps would each hold a file open."""
    header = pa.BufferReader(content)
    np.lib.format.read_magic(header)
    shape, column_major, dtype = np.lib.format.read_array_header_1_0(header)
    flat = np.frombuffer(content, dtype, math.prod(shape), header.tell())
    return flat.reshape(shape, order="F" if column_major else "C")
