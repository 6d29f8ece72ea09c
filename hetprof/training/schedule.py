"""How many users a step takes, and when training stops."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hetprof.storage import State
from hetprof.training.settings import TrainingSettings

_SMALLEST_BATCH = 32
_LARGEST_BATCH = 256
_USUAL_STEPS = 40
"""In an epoch. Fewer and larger steps would be quicker, but miss faint signals."""
_FEWEST_EPOCHS = 30
_FEWEST_STEPS_IN_ALL = 1_000
"""By default, training may last until it has had both."""
_PATIENT_STEPS = 80
"""Small data has short epochs, so patience lasts at least this many steps."""
_LEAST_GAIN = 1e-3
_LEAST_TOTAL_GAIN = 0.5
"""In nats: for each validation user, and for all of them together."""


@dataclass(frozen=True)
class Schedule:
    """The course of one training, from the settings and the amount of data."""

    batch_size: int
    steps: int
    """In an epoch."""
    epochs: int
    """At most."""
    patience: int

    @classmethod
    def of(cls, settings: TrainingSettings, users: int) -> "Schedule":
        batch_size = settings.batch_size or int(np.clip(users // _USUAL_STEPS, _SMALLEST_BATCH, _LARGEST_BATCH))
        steps = math.ceil(users / batch_size)
        return cls(
            batch_size=batch_size,
            steps=steps,
            epochs=settings.epochs or max(_FEWEST_EPOCHS, _FEWEST_STEPS_IN_ALL // steps),
            patience=max(settings.patience, math.ceil(_PATIENT_STEPS / steps)),
        )

    def is_improving(self, history: list[State], validation_users: int) -> bool:
        losses = _losses(history)
        if len(losses) <= self.patience:
            return True
        gain = min(losses[: -self.patience]) - min(losses[-self.patience :])
        return gain > max(_LEAST_GAIN, _LEAST_TOTAL_GAIN / max(validation_users, 1))


def best_epoch(history: list[State]) -> int:
    """That of the least validation loss, from 1."""
    return int(np.argmin(_losses(history))) + 1


def likely_best_epoch(history: list[State], validation_users: int) -> int:
    """Epochs weighted by their likelihood. With few users, the very best one is mostly luck."""
    weights = softmax(-validation_users * np.array(_losses(history)))
    return round(float(weights @ np.arange(1, len(history) + 1)))


def _losses(history: list[State]) -> list[float]:
    """Without validation, each epoch counts as better than the last."""
    return [record.get("validation_loss", -record["epoch"]) for record in history]
