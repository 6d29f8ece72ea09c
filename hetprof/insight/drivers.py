"""What goes with each class: how the predictions for users who have a thing differ from everyone's."""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hetprof.errors import InputError
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.calendar import PLACE
from hetprof.graph.relation import Relation
from hetprof.insight.explain import name_input
from hetprof.insight.runs import MIN_USERS, Fitted, class_names, find_target, once_per_run, run_of, sample_users
from hetprof.insight.variants import CLOCKS, ITEM, UNIT
from hetprof.run import Run
from hetprof.training.assessment import Outcome

SHRINKAGE = 30
"""Each thing is counted as if this many average users had it too, so that rare ones do not lead by luck."""
_SAMPLE_USERS = 1_500
_NO_SHIFT = 1e-6
_COLUMNS = ["target", "label", "kind", "value", "title", "users", "shift"]


@dataclass(frozen=True, eq=False)
class Holdings:
    """Which sampled users have which things of one kind. Things that too few of them have are left out."""

    numbers: np.ndarray
    holders: sp.csr_array
    """(things, users), of ones."""

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Holdings":
        """`matrix` is (users, things), and may repeat its entries."""
        has = Relation.of_matrix(matrix).summed().matrix().astype(bool).astype(np.float32)
        numbers = np.flatnonzero(has.sum(0) >= MIN_USERS)
        return cls(numbers, has[:, numbers].T.tocsr())

    @property
    def users(self) -> np.ndarray:
        return np.diff(self.holders.indptr)

    def shifts(self, predictions: np.ndarray) -> np.ndarray:
        """(things, labels), from (users, labels) predictions."""
        return self.holders @ (predictions - predictions.mean(0)) / (self.users + SHRINKAGE)[:, None]


@dataclass(frozen=True, eq=False)
class Sample:
    """Some users, with their predictions and the things that they have."""

    users: np.ndarray
    outcomes: list[Outcome]
    holdings: dict[str, Holdings]


@once_per_run
def driver_sample(run: Run) -> Sample:
    """Users whose labels the model learned come last, since their predictions partly repeat those labels."""
    fresh = np.setdiff1d(np.arange(run.behaviour.num_users), run.learned_from)
    users = sample_users(run, fresh, run.learned_from, _SAMPLE_USERS)
    outcomes = run.predictor.predict(run.behaviour, users)
    return Sample(users, outcomes, {kind: Holdings.of(matrix) for kind, matrix in _by_kind(run.behaviour, users)})


def drivers(model: Fitted, target: str | None = None, top: int = 5) -> pd.DataFrame:
    """For each class and kind of thing (word, attribute, item, place, hour, weekday), the `top` that go with it.

    `shift` is the mean predicted probability of `label` among the sampled `users` who have the thing, minus the
    mean among all sampled users, times users / (users + 30). For regression, `label` is "higher" or "lower" and
    the shift is in the target's units. It is an association: `explain` measures what a removal changes.
    """
    if top < 1:
        raise InputError(f"top must be 1 or more, not {top}.")
    run = run_of(model)
    _, found = find_target(run, target)
    labels, predictions = _predictions(run, target)
    holdings = driver_sample(run).holdings
    shifts = {kind: held.shifts(predictions) for kind, held in holdings.items()}
    rows = []
    for column, label in enumerate(labels):
        for kind, held in holdings.items():
            own = shifts[kind][:, column]
            for n in np.argsort(-own, kind="stable")[:top]:
                if own[n] > _NO_SHIFT * found.scale:
                    name = name_input(run.behaviour, kind, int(held.numbers[n]))
                    sign = -1 if not found.classes and label == "lower" else 1
                    rows.append((found.name, label, *name, held.users[n], sign * own[n]))
    return pd.DataFrame(rows, columns=_COLUMNS)


def rhythm(model: Fitted, target: str | None = None) -> pd.DataFrame:
    """The `shift` of `drivers` for each hour of the week: a row per label and weekday, and a column per hour.

    It is NaN where fewer than five sampled users have a session.
    """
    run = run_of(model)
    if not has_rhythm(run):
        raise InputError("These events have no times of day, so there is no hour × weekday map.")
    behaviour = run.behaviour
    labels, predictions = _predictions(run, target)
    sessions = behaviour.timed_sessions.select(driver_sample(run).users)
    slots = behaviour.units.keys("weekday", sessions.sources) * 24 + behaviour.units.keys("hour", sessions.sources)
    held = Holdings.of(sessions.renumber(slots, 7 * 24).matrix())
    shifts = np.full((len(labels), 7 * 24), np.nan)
    shifts[:, held.numbers] = held.shifts(predictions).T
    if not find_target(run, target)[1].classes:
        labels = labels[:1]
        shifts = shifts[:1]
    index = pd.MultiIndex.from_product([labels, list(calendar.day_name)], names=["label", "weekday"])
    return pd.DataFrame(shifts.reshape(-1, 24), index, pd.RangeIndex(24, name="hour"))


def has_rhythm(run: Run) -> bool:
    """Whether the events have times of day."""
    return UNIT + "hour" in driver_sample(run).holdings


def _predictions(run: Run, target: str | None) -> tuple[list[str], np.ndarray]:
    """The labels, and (users, labels) figures that rise with each."""
    number, found = find_target(run, target)
    outcome = driver_sample(run).outcomes[number]
    if not found.classes:
        return ["higher", "lower"], outcome.predicted[:, None] * np.array([1, -1])
    names = class_names(run, found)
    return list(names.values()), outcome.spread[:, list(names)]


def _by_kind(behaviour: BehaviourGraph, users: np.ndarray) -> Iterator[tuple[str, sp.csr_array]]:
    """(users, things) matrices, under the kinds that `name_input` reads."""
    items = replace(behaviour.user_items.select(users), weights=None)
    compact, numbers = items.compacted()
    for name, field in reversed(list(behaviour.items.fields.items())[1:]):
        yield name, compact.matrix() @ field.of(numbers).matrix()
    yield ITEM, items.matrix()
    sessions = behaviour.user_sessions.select(users)
    for unit in (PLACE, *CLOCKS):
        keys = behaviour.units.keys(unit, sessions.sources)
        if len(np.unique(keys[keys >= 0])) > 1:
            yield UNIT + unit, sessions.renumber(keys, int(keys.max()) + 1).matrix()
