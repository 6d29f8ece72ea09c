"""Statistics of values that are grouped in runs, as each user's events are."""

from collections.abc import Sequence

import numpy as np

from hetprof.batching import offsets_of


class Groups:
    """Group g holds the values from offsets[g] up to offsets[g + 1]. A statistic of no values is NaN."""

    def __init__(self, offsets: np.ndarray) -> None:
        self.offsets = offsets
        self.sizes = np.diff(offsets)
        self.owners = np.repeat(np.arange(len(self.sizes)), self.sizes)

    def where(self, kept: np.ndarray) -> "Groups":
        return self if kept.all() else Groups(offsets_of(np.bincount(self.owners[kept], minlength=len(self.sizes))))

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values, len(self.sizes))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / np.where(self.sizes, self.sizes, np.nan)

    def deviation(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(self.mean(np.square(values - self.mean(values)[self.owners])))

    def first(self, values: np.ndarray) -> np.ndarray:
        return self._at(values, self.offsets[:-1])

    def last(self, values: np.ndarray) -> np.ndarray:
        return self._at(values, self.offsets[1:] - 1)

    def quantiles(self, values: np.ndarray, levels: Sequence[float]) -> list[np.ndarray]:
        # NumPy sorts complex numbers by their real parts first, and sooner than it would sort by two keys.
        ordered = np.sort(self.owners + 1j * values.astype(np.float64)).imag
        quantiles = []
        for level in levels:
            below, share = np.divmod(level * (self.sizes - 1), 1)
            lower = self._at(ordered, self.offsets[:-1] + below.astype(int))
            upper = self._at(ordered, self.offsets[:-1] + below.astype(int) + (share > 0))
            quantiles.append(lower + share * (upper - lower))
        return quantiles

    def counts(self, codes: np.ndarray, width: int) -> np.ndarray:
        """(groups, width): how often each code from 0 up occurs. Negative ones are not counted."""
        cells = (self.owners * width + codes)[codes >= 0]
        return np.bincount(cells, minlength=len(self.sizes) * width).reshape(len(self.sizes), width)

    def shares(self, codes: np.ndarray, width: int) -> np.ndarray:
        return self.counts(codes, width) / np.where(self.sizes, self.sizes, np.nan)[:, None]

    def _at(self, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        picked = np.full(len(self.sizes), np.nan)
        picked[self.sizes > 0] = values[positions[self.sizes > 0]]
        return picked


def has_any(flags: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each group, whether some flag of it is true."""
    found = np.diff(offsets) > 0
    found[found] = np.logical_or.reduceat(flags, offsets[:-1][found])
    return found
