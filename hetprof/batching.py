"""Runs of rows, and cutting work into runs of a bounded size."""

from itertools import pairwise

import numpy as np

ROWS_AT_ONCE = 1 << 22
"""Of a column with a row for each event or edge. Intermediate results then stay small, whatever the log's size."""


def row_ranges(count: int) -> list[slice]:
    """At least one, so that an empty column gives an empty result."""
    return [slice(start, min(start + ROWS_AT_ONCE, count)) for start in range(0, max(count, 1), ROWS_AT_ONCE)]


def group_ranges(sizes: np.ndarray, limit: int | None = None) -> list[slice]:
    """Runs of whole groups, such as users, whose `sizes` add up to about `limit`. There is at least one."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // (limit or ROWS_AT_ONCE))) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *starts.tolist(), len(sizes)])]


def batches(members: np.ndarray, sizes: np.ndarray, limit: int | None = None) -> list[np.ndarray]:
    """The `members` in those runs."""
    return [members[run] for run in group_ranges(sizes, limit)]


def value_counts(codes: np.ndarray, size: int) -> np.ndarray:
    """How often each code from 0 up to `size` occurs; -1 is not counted. `np.bincount` would copy them all."""
    counts = np.zeros(size + 1, np.int64)
    for rows in row_ranges(len(codes)):
        counts += np.bincount(codes[rows] + 1, minlength=size + 1)
    return counts[1:]


def offsets_of(degrees: np.ndarray) -> np.ndarray:
    """Where each run starts, and where the last one ends."""
    offsets = np.zeros(len(degrees) + 1, np.int64)
    np.cumsum(degrees, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The runs starts[i], starts[i] + 1, ... of lengths[i] numbers, joined."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
