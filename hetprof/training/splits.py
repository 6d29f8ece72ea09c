"""Which users test, validate and train. A hash of seed and id decides, so row order and labels of others cannot."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pandas as pd

from hetprof.training.targets import Labels, Targets

MAX_VALIDATION_USERS = 5_000


def lottery(user_ids: Iterable[str], seed: int, purpose: str) -> np.ndarray:
    """A number in [0, 1) for each user."""
    digests = b"".join(blake2b(f"{purpose}/{seed}/{user}".encode(), digest_size=8).digest() for user in user_ids)
    return np.frombuffer(digests, "<u8") / 2.0**64


def is_test(user_ids: Iterable[str], seed: int, size: float) -> np.ndarray:
    return lottery(user_ids, seed, "test") < size


def is_validation(user_ids: Iterable[str], strata: np.ndarray, seed: int, size: float) -> np.ndarray:
    """Every so-many-th user along the labels, so that each class is represented in proportion."""
    order = np.lexsort((lottery(user_ids, seed, "validation"), *strata.T[::-1]))
    size = min(max(size, 1 / len(order)), MAX_VALIDATION_USERS / len(order))
    chosen = np.empty(len(order), bool)
    chosen[order] = np.diff(np.floor(np.arange(len(order) + 1) * size + 0.5)) > 0
    return chosen


def learning_labels(targets: Targets, users: np.ndarray, labels: pd.DataFrame, seed: int, size: float) -> Labels:
    """The labels of users who do not test, of whom a share of `size` validates."""
    values = targets.encode(labels)
    # Regression labels are not stratified: conformal intervals need a plain random sample.
    strata = np.where([bool(target.classes) for target in targets], values, values * 0)
    return Labels(users, values, is_validation(labels.index, strata, seed, size))
