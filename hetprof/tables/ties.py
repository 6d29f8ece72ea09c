"""An order among ids that has nothing to do with their spelling, for breaking ties."""

import zlib

import numpy as np
import pyarrow as pa

_IDS_AT_ONCE = 100_000
_GOLDEN_RATIO = np.uint32(0x9E3779B1)


def id_hashes(ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """uint32, the same for an id in any table, process and version of a library."""
    checksums = np.empty(len(ids), np.uint32)
    for start in range(0, len(ids), _IDS_AT_ONCE):
        spellings = ids[start : start + _IDS_AT_ONCE].cast(pa.large_binary()).to_numpy(zero_copy_only=False)
        checksums[start : start + len(spellings)] = np.fromiter(map(zlib.crc32, spellings), np.uint32)
    # A checksum is linear in the text's bits, so ids that are spelt alike would keep a pattern.
    return checksums * _GOLDEN_RATIO


def hash_ranks(ids: pa.Array) -> np.ndarray:
    """Each id's place when they are sorted by hash."""
    ranks = np.empty(len(ids), np.int32)
    ranks[np.argsort(id_hashes(ids), kind="stable")] = np.arange(len(ids))
    return ranks
