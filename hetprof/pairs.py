"""Two whole numbers as one key, which NumPy can sort and count."""

import numpy as np

_BASE = 2**31
"""The second number is below this. Stored runs hold such keys, so it cannot change."""


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Keys that sort by `first`, and then by `second`, which is 0 or more."""
    return first.astype(np.int64) * _BASE + second


def distinct_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair once, in that order."""
    return np.divmod(np.unique(pair_keys(first, second)), _BASE)
