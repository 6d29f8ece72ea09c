"""Users remembered by salted hashes of their ids."""

import secrets
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pyarrow as pa

from hetprof.storage import State

_NOBODY = 0


@dataclass(frozen=True, eq=False)
class Pseudonyms:
    """No id can be read from them. Whoever has an id, or guesses it, can tell whether it is among them."""

    hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    salt: str = field(default_factory=lambda: secrets.token_hex(16))

    @classmethod
    def of(cls, ids: pa.Array) -> "Pseudonyms":
        return cls().adding(ids)

    def __len__(self) -> int:
        return len(self.hashes)

    def adding(self, ids: pa.Array) -> "Pseudonyms":
        return replace(self, hashes=np.concatenate([self.hashes, self.hash(ids)]))

    def includes(self, other: "Pseudonyms") -> bool:
        return self.salt == other.salt and bool(np.isin(other.hashes, self.hashes).all())

    def blanking(self, positions: np.ndarray) -> "Pseudonyms":
        """The others keep their positions."""
        hashes = self.hashes.copy()
        hashes[positions] = _NOBODY
        return replace(self, hashes=hashes)

    def find(self, ids: pa.Array) -> np.ndarray:
        """Each id's position, or -1."""
        if not len(self):
            return np.full(len(ids), -1)
        wanted = self.hash(ids)
        positions = self._order.take(np.searchsorted(self.hashes, wanted, sorter=self._order), mode="clip")
        return np.where(self.hashes[positions] == wanted, positions, -1)

    def hash(self, ids: pa.Array) -> np.ndarray:
        salt = bytes.fromhex(self.salt)
        spellings = ids.cast(pa.large_binary()).to_pylist()
        return np.frombuffer(b"".join(blake2b(own, digest_size=8, salt=salt).digest() for own in spellings), "<u8")

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.hashes)

    def state(self) -> State:
        return {"hashes": self.hashes, "salt": self.salt}
