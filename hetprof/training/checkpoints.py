"""What an interrupted fit needs in order to end with the same model."""

import time
from pathlib import Path

from hetprof import storage
from hetprof.errors import InputError
from hetprof.storage import State
from hetprof.training import distributed

_WORK_PER_SAVE = 20
"""Training runs this many times as long as a save took, before the next one."""


class Checkpoints:
    """The latest state of each stage of one fit. Without a folder it keeps nothing."""

    def __init__(self, folder: Path | None = None, fingerprint: str = "") -> None:
        self.folder = folder
        self.fingerprint = fingerprint
        self._due = 0.0

    def load(self, stage: str) -> State | None:
        return distributed.from_first_rank(lambda: self._read(stage))

    @property
    def is_due(self) -> bool:
        return self.folder is not None and time.monotonic() >= self._due

    def save(self, stage: str, state: State) -> None:
        if self.folder is None or distributed.rank() > 0:
            return
        start = time.monotonic()
        storage.save(self.folder / stage, "checkpoint", state | {"fingerprint": self.fingerprint}, overwrite=True)
        self._due = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - start)

    def _read(self, stage: str) -> State | None:
        if self.folder is None or not storage.is_finished(self.folder / stage):
            return None
        state = storage.load(self.folder / stage, "checkpoint")
        if state["fingerprint"] != self.fingerprint:
            raise InputError(
                f"{self.folder.parent} was started with other data, labels or options. "
                "Repeat the same command with --resume, or start again without it."
            )
        return state
