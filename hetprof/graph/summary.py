"""Each user's history as a row of numbers: activity, recency, gaps, times of day, amounts and features.

The columns follow from the reference graph alone, so a request has the same ones. NaN means that a user has no value.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hetprof.batching import batches, offsets_of
from hetprof.graph.behaviour import BehaviourGraph
from hetprof.graph.caching import once_per_behaviour
from hetprof.graph.groups import Groups
from hetprof.graph.names import take_or
from hetprof.graph.relation import Relation
from hetprof.tables.clocks import SECONDS_PER_DAY
from hetprof.threads import in_parallel

Columns = Iterator[tuple[str, np.ndarray]]
"""A name, and a value or a row of values for each user."""

WINDOWS = (7, 30, 90, 180)
"""Days back from the as-of date."""
HOUR_COLUMNS = ("clock", "part of day")
WEEKDAY_COLUMNS = ("weekday", "weekend", "part of day")
PLACE_COLUMNS = ("distinct places", "place concentration", "latitude", "longitude")
"""How the names of the columns about each begin."""
_QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
_COMMONEST_VALUES = 30
_MONTHS = 12
_EVENTS_AT_ONCE = 200_000
_EVENTS_PER_ROW = 20
"""A user's row costs as much as this many of their events."""
_REMEMBERED_USERS = 100_000


class Histories:
    """Some users' sessions and events."""

    def __init__(self, behaviour: BehaviourGraph, users: np.ndarray) -> None:
        self.behaviour = behaviour
        self.users = users
        sessions = behaviour.user_sessions.select(users)
        events = behaviour.events_of(sessions.sources)
        self.sessions = sessions.sources
        self.events = events.sources
        self.user_sessions = Groups(sessions.offsets)
        self.session_events = Groups(events.offsets)
        self.user_events = Groups(events.offsets[sessions.offsets])
        self.days_ago = (behaviour.log.as_of - behaviour.log.session_time[self.sessions]) / np.timedelta64(1, "D")
        """Of each session; NaN if it has no time."""


def summarise(behaviour: BehaviourGraph, users: np.ndarray) -> pd.DataFrame:
    """A row for each of these users."""
    parts = batches(users, behaviour.event_counts[users] + _EVENTS_PER_ROW, _EVENTS_AT_ONCE)
    results = list(in_parallel(lambda part: _summarise(Histories(behaviour, part)), parts))
    return pd.DataFrame(np.concatenate([rows for _, rows in results]), columns=results[0][0])


def summary_rows(behaviour: BehaviourGraph, users: np.ndarray) -> np.ndarray:
    """(users, columns). The latest rows are remembered, since each member of an ensemble asks for the same ones."""
    known, rows = behaviour.derived.get("summary", (users[:0], None))
    if len(known) > _REMEMBERED_USERS and not np.isin(users, known).all():
        known = users[:0]
        rows = None
    missing = np.setdiff1d(users, known)
    if rows is None or len(missing):
        added = summarise(behaviour, missing).to_numpy()
        order = np.argsort(np.concatenate([known, missing]))
        known = np.concatenate([known, missing])[order]
        rows = added if rows is None else np.concatenate([rows, added])[order]
        behaviour.derived["summary"] = (known, rows)
    return rows[np.searchsorted(known, users)]


@once_per_behaviour
def summary_columns(reference: BehaviourGraph) -> list[str]:
    """The names of the summary's columns."""
    return list(summarise(reference, np.zeros(0, int)).columns)


def _summarise(histories: Histories) -> tuple[list[str], np.ndarray]:
    names = []
    blocks = []
    for columns in (_activity, _recency, _clock, _places, _item_quantities, _event_features, _user_features):
        for name, values in columns(histories):
            names += [name] if values.ndim == 1 else [f"{name} {number}" for number in range(values.shape[1])]
            blocks.append(values)
    return names, np.column_stack(blocks).astype(np.float32)


def _columns_of(counts: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, int]:
    """For each code, its column among the categories with the largest `counts`, or -1; and the number of columns."""
    shuffled = np.random.default_rng(0).permutation(len(counts))  # so that ties fall at random
    kept = shuffled[np.argsort(-counts[shuffled], kind="stable")][: min(_COMMONEST_VALUES, np.count_nonzero(counts))]
    columns = np.full(len(counts) + 1, -1)
    columns[kept] = np.arange(len(kept))
    return columns[codes], len(kept)


def _spread_of(name: str, groups: Groups, values: np.ndarray, levels: tuple[float, ...] = _QUANTILES) -> Columns:
    known = ~np.isnan(values)
    groups = groups.where(known)
    values = values[known]
    yield f"{name} mean", groups.mean(values)
    yield f"{name} deviation", groups.deviation(values)
    if levels:
        for level, quantile in zip(levels, groups.quantiles(values, levels), strict=True):
            yield f"{name} quantile {level}", quantile


def _activity(histories: Histories) -> Columns:
    behaviour = histories.behaviour
    reference = histories.behaviour.reference
    events = histories.user_events.sizes
    items = behaviour.user_items.select(histories.users)
    yield "total events", events
    yield "total sessions", histories.user_sessions.sizes
    yield "distinct items", items.degrees
    yield "events per item", events / np.where(items.degrees, items.degrees, np.nan)
    yield from _spread_of("session events", histories.user_sessions, histories.session_events.sizes * 1.0, (0.5, 1))
    # An item that a single user has is no more popular than one that the run has never seen.
    users = take_or(reference.items.id.users, behaviour.items.reference_numbers[items.sources], 1)
    yield from _spread_of("item popularity", Groups(items.offsets), np.log(np.maximum(users, 1)), ())
    if (types := len(reference.log.event_types)) > 1:
        yield "event type share", histories.user_events.shares(behaviour.event_types[histories.events], types)
        yield "total of event type", histories.user_events.counts(behaviour.event_types[histories.events], types)
    if reference.log.links is not None:
        yield "links", behaviour.neighbours.degrees[histories.users]


def _recency(histories: Histories) -> Columns:
    if not histories.behaviour.census.has_times:
        return
    timed = ~np.isnan(histories.days_ago)
    sessions = histories.user_sessions.where(timed)
    days_ago = histories.days_ago[timed]
    latest = sessions.last(days_ago)
    earliest = sessions.first(days_ago)
    unknown = np.where(sessions.sizes, 0, np.nan)
    yield "days since last", latest
    yield "days since first", earliest
    yield "days active", earliest - latest
    yield "sessions per day", sessions.sizes / (earliest + WINDOWS[0])
    yield from _spread_of("days ago", sessions, days_ago, ())
    for days in WINDOWS:
        yield f"total sessions in {days} days", sessions.sum(days_ago <= days) + unknown
        yield (
            f"total events in {days} days",
            sessions.sum((days_ago <= days) * histories.session_events.sizes[timed]) + unknown,
        )
        yield f"share of sessions in {days} days", sessions.mean(days_ago <= days)
        yield f"sessions fading over {days} days", sessions.sum(np.exp(-days_ago.clip(0) / days)) + unknown

    yield "share of sessions by months ago", sessions.shares((days_ago // 30).clip(0, _MONTHS).astype(int), _MONTHS + 1)

    follows = np.diff(sessions.owners, prepend=-1) == 0
    gaps = -np.diff(days_ago, prepend=0)
    for days in (1, 7, 30):
        yield (
            f"active spells of {days} days",
            sessions.sum(~follows | (np.diff(days_ago // days, prepend=0) != 0)) + unknown,
        )
    between = sessions.where(follows)
    yield from _spread_of("gap", between, gaps[follows], (0, 0.5, 0.9, 1))
    yield "last gap", between.last(gaps[follows])
    yield "days since last, in gaps", latest / (between.mean(gaps[follows]) + 1)


def _clock(histories: Histories) -> Columns:
    behaviour = histories.behaviour
    reference = histories.behaviour.reference
    timed = ~np.isnan(histories.days_ago)
    sessions = histories.user_sessions.where(timed)
    days, seconds = np.divmod(behaviour.log.session_time[histories.sessions[timed]].astype(np.int64), SECONDS_PER_DAY)
    weekdays = (days + 3) % 7  # 1970 began on a Thursday
    if reference.units.varies("weekday"):
        yield "weekday share", sessions.shares(weekdays, 7)
        yield "weekend share", sessions.mean(weekdays >= 5)
    if reference.units.varies("hour"):
        yield from _spread_of("clock", sessions, seconds / 3600, (0, 0.1, 0.5, 0.9, 1))
        yield "part of day share", sessions.shares(seconds // (3 * 3600) + 8 * (weekdays >= 5), 16)
        yield from _spread_of("session seconds", sessions, behaviour.log.session_seconds[histories.sessions[timed]], ())


def _places(histories: Histories) -> Columns:
    behaviour = histories.behaviour
    reference = histories.behaviour.reference
    if len(reference.log.locations) < 2:
        return
    locations = behaviour.log.session_location[histories.sessions]
    sessions = histories.user_sessions.where(locations >= 0)
    locations = locations[locations >= 0]
    visits = Relation(offsets_of(sessions.sizes), locations, len(behaviour.log.locations)).summed()
    yield "distinct places", np.where(visits.degrees, visits.degrees, np.nan)
    shares = visits.edge_weights / sessions.sizes[visits.destinations]
    yield "place concentration", Groups(visits.offsets).sum(shares**2) + np.where(visits.degrees, 0, np.nan)
    if "latitude" in reference.log.locations.column_names:
        for axis, name in enumerate(("latitude", "longitude")):
            yield from _spread_of(name, sessions, behaviour.coordinates[locations, axis], (0, 0.5, 1))


def _item_quantities(histories: Histories) -> Columns:
    behaviour = histories.behaviour
    reference = histories.behaviour.reference
    for name, field in behaviour.items.fields.items():
        if field.bins is None:
            continue
        items = behaviour.log.event_item[histories.events]
        known = behaviour.items.reference_numbers[items]
        values = take_or(reference.log.items[name].to_numpy(), known, np.nan)
        if behaviour.adapted_to and name in behaviour.log.items.column_names:
            values = np.where(np.isnan(values), behaviour.log.items[name].to_numpy()[items], values)
        yield from _spread_of(f"item {name}", histories.user_events, values, (0, 0.5, 1))
        yield f"total item {name}", histories.user_events.sum(np.nan_to_num(values))


def _event_features(histories: Histories) -> Columns:
    behaviour = histories.behaviour
    reference = histories.behaviour.reference
    by_user = histories.user_events
    types = len(reference.log.event_types)
    for name, values in behaviour.features.event_values.items():
        raw, scaled, relative = (own[histories.events] for own in values)
        yield from _spread_of(name, by_user, scaled)
        yield from _spread_of(f"relative {name}", by_user, relative)
        unknown = np.where(by_user.sum(~np.isnan(raw)), 0, np.nan)
        yield f"share without {name}", by_user.mean(np.isnan(raw))
        yield f"share of negative {name}", by_user.mean(raw < 0) + unknown
        raw = np.nan_to_num(raw)
        yield f"total {name}", by_user.sum(raw) + unknown
        of_sessions = histories.session_events.sum(raw)
        for column, figures in _spread_of(f"session {name}", histories.user_sessions, of_sessions, (0, 0.5, 1)):
            yield column, figures + unknown
        if behaviour.census.has_times:
            yield f"last session {name}", histories.user_sessions.last(of_sessions) + unknown
            for days in WINDOWS:
                recent = histories.user_sessions.sum(of_sessions * (histories.days_ago <= days))
                yield f"total {name} in {days} days", recent + unknown
        for event_type in range(types if 1 < types <= _COMMONEST_VALUES else 0):
            chosen = (behaviour.event_types[histories.events] == event_type) & ~np.isnan(scaled)
            yield f"{name} mean of event type {event_type}", by_user.where(chosen).mean(scaled[chosen])
    for name, codes in behaviour.features.event_categories.items():
        counts = behaviour.census.event_categories[name]
        yield f"{name} share", by_user.shares(*_columns_of(counts, codes[histories.events]))


def _user_features(histories: Histories) -> Columns:
    for name, values in histories.behaviour.features.of_users.items():
        if values.dtype.kind == "f":
            yield f"user {name}", values[histories.users]
        else:
            codes = values[histories.users]
            columns, width = _columns_of(histories.behaviour.census.user_categories[name], codes)
            yield f"user {name} is", np.where(codes[:, None] < 0, np.nan, columns[:, None] == np.arange(width))
