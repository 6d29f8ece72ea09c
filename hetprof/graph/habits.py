"""What some users are like on the whole, in a few numbers that name none of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.names import take_or
from hetprof.graph.summary import Histories, summarise
from hetprof.storage import State

EVENTS = "events per user"
HOURS = "hours of the day"
WEEKDAYS = "weekdays"
EVENT_TYPES = "event types"
LEVELS = np.linspace(0.025, 0.975, 39)
_SAMPLE_USERS = 1_000
_SAMPLE_EVENTS = 200_000
_SMALLEST_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Habits:
    """The distributions by which a request is compared with a fit."""

    users: int
    """Of the sample that was measured."""
    numbers: dict[str, np.ndarray]
    """Quantiles over the users, at `LEVELS`."""
    mixes: dict[str, np.ndarray]
    """(2, kinds): the mean and the variance of users' shares of each kind."""
    days_ago: list[float]
    """Of the newest and the oldest session; empty without times."""
    lone_items: float
    """The share of events whose item no other user of the reference has."""

    @classmethod
    def of(cls, behaviour: BehaviourGraph, users: np.ndarray) -> "Habits":
        users = behaviour.sample_users(users, _SAMPLE_USERS, _SAMPLE_EVENTS, _SMALLEST_SAMPLE)
        histories = Histories(behaviour, users)
        summary = summarise(behaviour, users)
        days_ago = histories.days_ago[~np.isnan(histories.days_ago)]
        return cls(
            users=len(users),
            numbers={
                name: np.nanquantile(values, LEVELS)
                for name, values in _numbers(behaviour, summary).items()
                if not np.isnan(values).all()
            },
            mixes={
                name: np.stack([np.nanmean(shares, axis=0), np.nanvar(shares, axis=0)]).astype(float)
                for name, shares in _mixes(histories, summary).items()
                if not np.isnan(shares).all()
            },
            days_ago=[float(days_ago.min()), float(days_ago.max())] if len(days_ago) else [],
            lone_items=_lone_share(histories),
        )

    def state(self) -> State:
        return {
            "users": self.users,
            "numbers": self.numbers,
            "mixes": self.mixes,
            "days_ago": self.days_ago,
            "lone_items": self.lone_items,
        }


def _numbers(behaviour: BehaviourGraph, summary: pd.DataFrame) -> dict[str, np.ndarray]:
    events = summary.iloc[:, 0].to_numpy(float)
    numbers = {EVENTS: events}
    for name in behaviour.features.event_values:
        totals = summary[[f"total {name}"]].iloc[:, -1].to_numpy(float)
        numbers[f"{name} per event"] = totals / np.maximum(events, 1)
    for name, feature in behaviour.reference.log.user_features.items():
        if feature.kind == "number":
            numbers[name] = summary[[f"user {name}"]].iloc[:, -1].to_numpy(float)
    return numbers


def _mixes(histories: Histories, summary: pd.DataFrame) -> dict[str, np.ndarray]:
    behaviour = histories.behaviour
    columns = {WEEKDAYS: "weekday share", EVENT_TYPES: "event type share"}
    columns |= {f"values of {name}": f"{name} share" for name in behaviour.features.event_categories}
    columns |= {f"values of {name}": f"user {name} is" for name in behaviour.features.of_users}
    stems = summary.columns.str.rpartition(" ").get_level_values(0)
    mixes = {name: summary.loc[:, stems == stem].to_numpy(float) for name, stem in columns.items()}
    if behaviour.reference.units.varies("hour"):
        hours = behaviour.units.keys("hour", histories.sessions)
        mixes[HOURS] = histories.user_sessions.where(hours >= 0).shares(hours[hours >= 0], 24)
    return mixes


def _lone_share(histories: Histories) -> float:
    behaviour = histories.behaviour
    if not len(histories.events):
        return 0.0
    known = behaviour.items.reference_numbers[behaviour.log.event_item[histories.events]]
    holders = take_or(behaviour.reference.items.id.users, known, 0)
    is_own = np.repeat(behaviour.reference_numbers[histories.users] >= 0, histories.user_events.sizes)
    return float(np.mean(holders <= is_own))
