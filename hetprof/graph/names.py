"""Numbering by name."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def number(names: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each name's number (-1 for null) among the distinct names, and those in sorted order."""
    encoded = names.dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    rank = np.full(len(order) + 1, -1, np.int32)
    rank[order] = np.arange(len(order))
    return rank[encoded.indices.fill_null(-1).to_numpy()], encoded.dictionary.take(order).cast(pa.large_string())


def find(names: pa.Array, known: pa.Array) -> np.ndarray:
    """Each name's position in the sorted `known`, or -1.

    It is a binary search, so that a small request costs little however much is known.
    """
    if not len(known):
        return np.full(len(names), -1)
    names = names.cast(known.type)
    position = np.zeros(len(names), np.int64)
    span = len(known)
    while span > 1:
        half = span // 2
        position += half * pc.less_equal(known.take(position + half), names).to_numpy(zero_copy_only=False)
        span -= half
    return np.where(pc.equal(known.take(position), names).to_numpy(zero_copy_only=False), position, -1)


def take_or(values: np.ndarray, numbers: np.ndarray, otherwise: float) -> np.ndarray:
    """values[numbers], and `otherwise` where the number is -1."""
    return np.where(numbers >= 0, values[numbers], otherwise) if len(values) else np.full(len(numbers), otherwise)
