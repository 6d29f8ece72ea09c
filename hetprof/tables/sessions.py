"""Numbered events -> sorted sessions, with their local times."""

from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from hetprof.tables import sql
from hetprof.tables.dates import NO_TIME, SECOND
from hetprof.tables.events import Events
from hetprof.tables.times import local_times
from hetprof.tables.values import Coded

BY_PAUSES = -1
"""The group of a user's events that have a time and no session id."""


def sessionize(events: Events, gap: timedelta, zones: Coded) -> dict[str, Any]:
    """The session and event fields of a Log. `zones` has a row for each location, and a last one for no location."""
    columns = _sorted_columns(events)
    size = len(columns["user"])
    starts = np.flatnonzero(_session_starts(columns, gap))
    lengths = np.diff(starts, append=size)
    first = {name: column[starts] for name, column in columns.items()}

    rows: slice | np.ndarray = slice(None)
    if "group" in first and "time" in first:  # so far a user's sessions are in the order of their ids
        order = _sort({"user": first["user"], "time": first["time"], "at": np.arange(len(starts))})["at"]
        first = {name: column[order] for name, column in first.items()}
        lengths = lengths[order]
        moved = np.cumsum(lengths) - lengths
        rows, starts = np.repeat(starts[order] - moved, lengths) + np.arange(size), moved

    location = first.get("location", np.full(len(starts), -1, np.int32))
    time = first.get("time", np.full(len(starts), NO_TIME))
    if "offset" in first:
        time = local_times(time, first["offset"], Coded(zones.values, zones.codes[location]))
    return {
        "user_sessions": np.searchsorted(first["user"], np.arange(len(events.user.values) + 1, dtype=np.int32)),
        "session_events": np.append(starts, size),
        "session_time": np.where(time == NO_TIME, NO_TIME, time // SECOND).view("datetime64[s]"),
        "session_location": location,
        "event_item": columns["item"][rows],
        "event_type": columns["type"][rows] if "type" in columns else np.zeros(size, np.int16),
        "event_weight": columns["weight"][rows] if "weight" in columns else None,
    }


def _sorted_columns(events: Events) -> dict[str, np.ndarray]:
    """Every column is a sort key, so that the order of the rows in the file leaves no trace."""
    columns = {
        "user": events.user.codes,
        "group": _groups(events),
        "time": events.time,
        "item": events.item.codes,
        "type": events.type.codes.astype(np.int16) if events.type else None,
        "weight": events.weight,
        "location": events.location.codes if events.location else None,
        "offset": events.offset,
    }
    return _sort({name: column for name, column in columns.items() if column is not None})


def _groups(events: Events) -> np.ndarray | None:
    """What divides a user's events, other than pauses: the session id, or for events without a time, the location."""
    groups = events.session.codes if events.session else None
    untimed = np.True_ if events.time is None else events.time == NO_TIME
    if events.location is None or not untimed.any():
        return groups
    below_all_others = events.location.codes - len(events.location.values) + BY_PAUSES
    others = np.where(untimed, below_all_others, BY_PAUSES)
    return others if groups is None else np.where(groups >= 0, groups, others)


def _session_starts(columns: dict[str, np.ndarray], gap: timedelta) -> np.ndarray:
    def changes(column: np.ndarray) -> np.ndarray:
        return column[1:] != column[:-1]

    starts = changes(columns["user"])
    if "group" in columns:
        starts |= changes(columns["group"])
    if "time" in columns:
        pauses = np.diff(columns["time"]) > gap // timedelta(microseconds=1)
        if "group" in columns:
            pauses &= columns["group"][1:] == BY_PAUSES
        starts |= pauses | changes(columns["time"] == NO_TIME)
    return np.append(True, starts)


def _sort(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    with sql.connect() as connection:
        connection.register("unsorted", pa.table(columns))
        return connection.execute("FROM unsorted ORDER BY ALL").fetchnumpy()
