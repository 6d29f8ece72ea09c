"""What the plots and tables read from a run: its targets, its held-out users and samples of the others."""

from collections.abc import Callable
from functools import wraps
from typing import Protocol, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from hetprof.errors import InputError, unknown
from hetprof.run import Run
from hetprof.training.assessment import Evaluation
from hetprof.training.bands import natural_order
from hetprof.training.targets import Target

MIN_USERS = 5
"""Nothing is named that fewer users have."""
_SAMPLE_EVENTS = 1_000_000
_SMALLEST_SAMPLE = 200

T = TypeVar("T")


class HasRun(Protocol):
    """A fitted model."""

    @property
    def run(self) -> Run: ...


Fitted = Run | HasRun
"""A fitted `Profiler`, or its run."""


def run_of(model: Fitted) -> Run:
    """The run itself, or that of a fitted model."""
    if isinstance(model, Run):
        return model
    if not hasattr(type(model), "run"):
        raise InputError(f"A fitted Profiler is needed here, not a {type(model).__name__}.")
    return model.run


def once_per_run(compute: Callable[[Run], T]) -> Callable[[Run], T]:
    """Keep the result for as long as the run lives."""
    results: WeakKeyDictionary[Run, T] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(run: Run) -> T:
        if run not in results:
            results[run] = compute(run)
        return results[run]

    return remembered


def find_target(run: Run, name: str | None) -> tuple[int, Target]:
    """The target with its number. Without a name it is the first."""
    run.check_has_targets()
    names = [target.name for target in run.predictor.targets]
    if name is not None and name not in names:
        raise unknown("target", name, names)
    number = 0 if name is None else names.index(name)
    return number, run.predictor.targets[number]


def class_names(run: Run, target: Target) -> dict[int, str]:
    """By class number, in reading order: ranges such as "15-24K" rise, and a very rare class goes unnamed."""
    encoded = target.encode(run.data.labels[target.name].dropna())
    users = np.bincount(encoded[~np.isnan(encoded)].astype(int), minlength=len(target.classes))
    common = np.flatnonzero(users >= MIN_USERS).tolist()
    if not target.is_ordered and (order := natural_order([target.classes[c] for c in common])):
        common = [target.classes.index(name) for name in order]
    rare = np.flatnonzero(users < MIN_USERS).tolist()
    return {c: target.classes[c] for c in common} | {c: f"(rare class {n})" for n, c in enumerate(rare, 1)}


def evaluation_of(run: Run, target: str | None) -> Evaluation:
    """One target's held-out labels and predictions."""
    number, found = find_target(run, target)
    evaluation = run.assessment.of_target(number)
    if not len(evaluation.users):
        raise InputError(f"No held-out user has a label for {found.name}, so it cannot be scored.")
    return evaluation


def sample_users(run: Run, preferred: np.ndarray, others: np.ndarray, most: int) -> np.ndarray:
    """A repeatable sample of bounded size and events, which takes `others` only when `preferred` runs out."""
    rng = np.random.default_rng(0)
    users = np.concatenate([rng.permutation(preferred), rng.permutation(np.setdiff1d(others, preferred))])
    users = users[run.behaviour.event_counts[users] > 0][:most]
    affordable = np.searchsorted(run.behaviour.event_counts[users].cumsum(), _SAMPLE_EVENTS)
    return users[: max(int(affordable), _SMALLEST_SAMPLE)]
