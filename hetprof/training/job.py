"""The circumstances of one fit."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from hetprof.training.checkpoints import Checkpoints

T = TypeVar("T")


class SharedWork:
    """What a model, its members and the baselines need alike, and compute once.

    Attributes
    ----------
    seconds : dict
        How long each piece took.
    asked : set
        The keys that have been asked for. Clear it to learn what the next model needs.
    """

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        self.seconds: dict[Hashable, float] = {}
        self.asked: set[Hashable] = set()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        self.asked.add(key)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                start = time.perf_counter()
                self._results[key] = compute()
                self.seconds[key] = time.perf_counter() - start
        return self._results[key]


@dataclass(frozen=True)
class Job:
    """What a model is told about a fit, besides its data."""

    seed: int = 0
    device: str = "cpu"
    """As the user named it, so perhaps "auto"."""
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    shared: SharedWork = field(default_factory=SharedWork)
