"""Numbered events -> sorted sessions, with their local times."""

from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from hetprof.tables import sql
from hetprof.tables.clocks import NO_TIME, SECOND
from hetprof.tables.events import Events
from hetprof.tables.features import Feature
from hetprof.tables.log import last_event
from hetprof.tables.schema import Schema
from hetprof.tables.ties import hash_ranks
from hetprof.tables.times import local_times
from hetprof.tables.values import Coded

BY_PAUSES = -1
"""The group of a user's events that have a time and no session id."""


def sessionize(events: Events, schema: Schema, zones: Coded) -> dict[str, Any]:
    """The session and event fields of a Log. `zones` has a row for each location, and a last one for no location."""
    columns = _sorted_columns(events)
    size = len(columns["user"])
    starts = np.flatnonzero(_session_starts(columns, schema.gap))
    lengths = np.diff(starts, append=size)
    first = {name: column[starts] for name, column in columns.items()}
    seconds = np.zeros(size, np.float32)
    if "time" in columns:
        seconds[:] = columns["time"] // SECOND - np.repeat(first["time"] // SECOND, lengths)

    rows: slice | np.ndarray = slice(None)
    if "group" in first and "time" in first:  # so far a user's sessions are in the order of their ids' hashes
        order = _sort({"user": first["user"], "time": first["time"], "at": np.arange(len(starts))})["at"]
        first = {name: column[order] for name, column in first.items()}
        lengths = lengths[order]
        moved = np.cumsum(lengths) - lengths
        rows, starts = np.repeat(starts[order] - moved, lengths) + np.arange(size), moved

    location = first.get("location", np.full(len(starts), -1, np.int32))
    time = first.get("time", np.full(len(starts), NO_TIME))
    if "offset" in first:
        time = local_times(time, first["offset"], Coded(zones.values, zones.codes[location]))
    session_time = np.where(time == NO_TIME, NO_TIME, time // SECOND).view("datetime64[s]")
    session_events = np.append(starts, size)
    seconds = seconds[rows]
    moment = schema.last_moment
    return {
        "user_sessions": np.searchsorted(first["user"], np.arange(len(events.user.values) + 1, dtype=np.int32)),
        "session_events": session_events,
        "session_time": session_time,
        "event_seconds": seconds,
        "as_of": np.datetime64(moment, "s") if moment else last_event(session_time, session_events, seconds),
        "session_location": location,
        "event_item": columns["item"][rows],
        "event_type": columns["type"][rows] if "type" in columns else np.zeros(size, np.int16),
        "event_weight": columns["weight"][rows] if "weight" in columns else None,
        "event_features": {
            name: Feature(columns[f"feature_{number}"][rows], feature.names)
            for number, (name, feature) in enumerate(events.features.items())
        },
    }


def _sorted_columns(events: Events) -> dict[str, np.ndarray]:
    """Every column is a sort key, so that the order of the rows in the file leaves no trace.

    Ids are sorted by their hashes, so that the last few of many events at one time are a fair sample of them.
    """
    coded = {"item": events.item, "location": events.location, "session": events.session}
    ranks = {name: hash_ranks(ids.values) for name, ids in coded.items() if ids}
    ranked = {name: ids.spread(ranks[name], -1) for name, ids in coded.items() if ids}
    columns = {
        "user": events.user.codes,
        "group": _groups(ranked.get("session"), ranked.get("location"), events.time),
        "time": events.time,
        "item": ranked["item"],
        "type": events.type.codes.astype(np.int16) if events.type else None,
        "weight": events.weight,
        "location": ranked.get("location"),
        "offset": events.offset,
    }
    columns |= {f"feature_{number}": feature.values for number, feature in enumerate(events.features.values())}
    ordered = _sort({name: column for name, column in columns.items() if column is not None})
    for name in ranks.keys() & ordered.keys():
        numbers = np.append(np.argsort(ranks[name]), -1).astype(np.int32)
        ordered[name] = numbers[ordered[name]]
    return ordered


def _groups(sessions: np.ndarray | None, locations: np.ndarray | None, times: np.ndarray | None) -> np.ndarray | None:
    """What divides a user's events, other than pauses: the session id, or for events without a time, the location."""
    untimed = np.True_ if times is None else times == NO_TIME
    if locations is None or not untimed.any():
        return sessions
    below_all_others = locations - locations.max(initial=0) - 1 + BY_PAUSES
    others = np.where(untimed, below_all_others, BY_PAUSES)
    return others if sessions is None else np.where(sessions >= 0, sessions, others)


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
    return np.append(True, starts)[: len(columns["user"])]


def _sort(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    with sql.connect() as connection:
        connection.register("unsorted", pa.table(columns))
        return connection.execute("FROM unsorted ORDER BY ALL").fetchnumpy()
