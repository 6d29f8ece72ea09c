"""Numbered events -> sorted sessions, with their local times."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from hetprof.batching import offsets_of, ranges
from hetprof.scratch import ArrayBuilder, spilled
from hetprof.tables import sql
from hetprof.tables.clocks import NO_TIME, SECOND
from hetprof.tables.events import Events
from hetprof.tables.features import Feature
from hetprof.tables.log import last_event
from hetprof.tables.schema import Schema
from hetprof.tables.ties import hash_ranks
from hetprof.tables.times import local_times
from hetprof.tables.values import Coded

Columns = dict[str, np.ndarray]

_ROWS_FOR_DUCKDB = 5_000
"""Fewer are sorted sooner than a query can start."""
BY_PAUSES = -1
"""The group of a user's events that have a time and no session id."""


def sessionize(events: Events, schema: Schema, zones: Coded) -> dict[str, Any]:
    """The session and event fields of a Log. `zones` has a row for each location, and a last one for no location."""
    coded = {"item": events.item, "location": events.location, "session": events.session}
    orders = {name: _HashOrder(ids.values) for name, ids in coded.items() if ids}
    builders: defaultdict[str, ArrayBuilder] = defaultdict(ArrayBuilder)
    for users, rows in events.by_users():
        own = events if isinstance(rows, slice) else events.select(rows)
        for name, column in _sessions_of(_sorted_columns(own, orders), users, schema.gap, zones).items():
            builders[name].append(column)
    columns = {name: builder.finish() for name, builder in builders.items()}

    session_time = columns["session_time"].view("datetime64[s]")
    session_events = spilled(offsets_of(columns["session_size"]))
    moment = schema.last_moment
    return {
        "user_sessions": offsets_of(columns["user_size"]),
        "session_events": session_events,
        "session_time": session_time,
        "event_seconds": columns["seconds"],
        "as_of": np.datetime64(moment, "s") if moment else last_event(session_time, session_events, columns["seconds"]),
        "session_location": columns["session_location"],
        "event_item": columns["item"],
        "event_type": columns["type"] if "type" in columns else np.zeros(len(columns["item"]), np.int16),
        "event_weight": columns.get("weight"),
        "event_features": {
            name: Feature(columns[f"feature_{number}"], feature.names)
            for number, (name, feature) in enumerate(events.features.items())
        },
    }


class _HashOrder:
    """Ids are sorted by their hashes, so that the last few of many events at one time are a fair sample of them."""

    def __init__(self, ids: pa.Array) -> None:
        ranks = hash_ranks(ids)
        self.rank_of_code = np.append(ranks, np.int32(-1))
        self.code_of_rank = np.full(len(ranks) + 1, -1, np.int32)
        self.code_of_rank[ranks] = np.arange(len(ranks), dtype=np.int32)


def _sessions_of(columns: Columns, users: slice, gap: timedelta, zones: Coded) -> Columns:
    """For the sorted events of these users: columns with a row for each user, session or event."""
    size = len(columns["user"])
    starts = np.flatnonzero(_session_starts(columns, gap))
    lengths = np.diff(starts, append=size)
    first = {name: columns[name][starts] for name in ("user", "time", "location", "offset") if name in columns}
    of_events = {name: own for name, own in columns.items() if name.startswith(("item", "type", "weight", "feature"))}
    of_events["seconds"] = np.zeros(size, np.float32)
    if "time" in columns:
        of_events["seconds"][:] = columns["time"] // SECOND - np.repeat(first["time"] // SECOND, lengths)

    if "group" in columns and "time" in columns:  # so far a user's sessions are in the order of their ids' hashes
        order = _sort({"user": first["user"], "time": first["time"], "at": np.arange(len(starts))})["at"]
        first = {name: column[order] for name, column in first.items()}
        lengths = lengths[order]
        rows = ranges(starts[order], lengths)
        of_events = {name: column[rows] for name, column in of_events.items()}

    location = first.get("location", np.full(len(starts), -1, np.int32))
    time = first.get("time", np.full(len(starts), NO_TIME))
    if "offset" in first:
        time = local_times(time, first["offset"], Coded(zones.values, zones.codes[location]))
    return of_events | {
        "user_size": np.bincount(first["user"] - users.start, minlength=users.stop - users.start),
        "session_size": lengths,
        "session_time": np.where(time == NO_TIME, NO_TIME, time // SECOND),
        "session_location": location,
    }


def _sorted_columns(events: Events, orders: dict[str, _HashOrder]) -> Columns:
    """Every column is a sort key, so that the order of the rows in the file leaves no trace."""
    ranked = {name: order.rank_of_code[getattr(events, name).codes] for name, order in orders.items()}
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
    for name in orders.keys() & ordered.keys():
        ordered[name] = orders[name].code_of_rank[ordered[name]]
    return ordered


def _groups(sessions: np.ndarray | None, locations: np.ndarray | None, times: np.ndarray | None) -> np.ndarray | None:
    """What divides a user's events, other than pauses: the session id, or for events without a time, the location."""
    untimed = np.True_ if times is None else times == NO_TIME
    if locations is None or not untimed.any():
        return sessions
    below_all_others = locations - locations.max(initial=0) - 1 + BY_PAUSES
    others = np.where(untimed, below_all_others, BY_PAUSES)
    return others if sessions is None else np.where(sessions >= 0, sessions, others)


def _session_starts(columns: Columns, gap: timedelta) -> np.ndarray:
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


def _sort(columns: Columns) -> Columns:
    if len(columns["user"]) < _ROWS_FOR_DUCKDB:
        order = np.lexsort(list(columns.values())[::-1])
        return {name: column[order] for name, column in columns.items()}
    with sql.connect() as connection:
        connection.register("unsorted", pa.table(columns))
        return connection.execute("FROM unsorted ORDER BY ALL").fetchnumpy()
