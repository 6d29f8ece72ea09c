"""A behaviour log as checked, numbered tables."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hetprof.batching import offsets_of, ranges, row_ranges
from hetprof.scratch import spilled
from hetprof.storage import State
from hetprof.tables.features import Feature

DEFAULT_EVENT_TYPE = "event"
NEGATIVE = " (negative)"
"""After the type of an event whose weight was below 0."""


@dataclass(frozen=True)
class Log:
    """Users, items and locations are numbered in the byte order of their ids.

    Sessions are sorted by user, then time. Events are sorted by session, then time. Ties break by hashes of ids.
    """

    user_ids: pa.Array
    """large_string: everyone in the events or the links, or with a user feature."""
    items: pa.Table
    """Every item in the events or the items table: `item_id`, `title` if given, then the attributes.
    Text is large_string (several categories joined by "|"), quantities are float64, and empty cells are null."""
    locations: pa.Table
    """Every location in the events or the locations table: `location_id`, then whichever were given of
    `country`, `region`, `city`, `timezone` (large_string), `latitude` and `longitude` (float64)."""
    event_types: list[str]
    """Sorted. Events without a type have DEFAULT_EVENT_TYPE."""

    user_sessions: np.ndarray
    """int64 offsets: user u owns sessions user_sessions[u] up to user_sessions[u + 1]."""
    session_events: np.ndarray
    """int64 offsets of each session's events."""
    session_time: np.ndarray
    """datetime64[s]: the local time of the first event, NaT if unknown."""
    session_location: np.ndarray
    """int32: the location of the first event, -1 if unknown."""

    event_item: np.ndarray
    """int32"""
    event_seconds: np.ndarray
    """float32: since the session's first event."""
    event_type: np.ndarray
    """int16"""
    event_weight: np.ndarray | None
    """float32, 0 or more; None where the log has no weights."""

    event_features: dict[str, Feature]
    user_features: dict[str, Feature]
    as_of: np.datetime64
    """The local second that recency counts back from. NaT where there are no times."""

    links: np.ndarray | None
    """int32, shape (2, links): each undirected link once, the smaller user first, sorted, without self-links.
    None where no links table was given."""

    @cached_property
    def user_events(self) -> np.ndarray:
        """Offsets of each user's events."""
        return self.session_events[self.user_sessions]

    @cached_property
    def session_seconds(self) -> np.ndarray:
        """From each session's first event to its last."""
        return spilled(self.event_seconds[self.session_events[1:] - 1])

    def checksum(self) -> str:
        """Equal for logs that were read from the same rows, in any order or format."""
        return f"{_checksum(self.state(), 0):08x}-{len(self.event_item)}"

    def state(self) -> State:
        return {
            "user_ids": self.user_ids,
            "items": self.items,
            "locations": self.locations,
            "event_types": self.event_types,
            "user_sessions": self.user_sessions,
            "session_events": self.session_events,
            "session_time": self.session_time,
            "session_location": self.session_location,
            "event_item": self.event_item,
            "event_type": self.event_type,
            "event_weight": self.event_weight,
            "event_seconds": self.event_seconds,
            "event_features": {name: feature.state() for name, feature in self.event_features.items()},
            "user_features": {name: feature.state() for name, feature in self.user_features.items()},
            "as_of": str(self.as_of),
            "links": self.links,
        }

    @classmethod
    def restore(cls, state: State) -> "Log":
        parsed: State = {"as_of": np.datetime64(state["as_of"], "s")}
        for part in ("event_features", "user_features"):
            parsed[part] = {name: Feature(**feature) for name, feature in state[part].items()}
        return cls(**state | parsed)

    def spans(self, users: np.ndarray, skipped: np.ndarray, lengths: np.ndarray) -> "Log":
        """A user for each span of a history: `lengths` events, after the first `skipped`. Only their items stay."""
        events = ranges(self.user_events[users] + skipped, lengths)
        user_events = offsets_of(lengths)
        sessions = np.searchsorted(self.session_events, events, side="right") - 1
        is_first = np.diff(sessions, prepend=-1) != 0
        is_first[user_events[:-1][lengths > 0]] = True
        starts = np.flatnonzero(is_first)
        items, event_items = np.unique(self.event_item[events], return_inverse=True)
        return self.rearranged(
            users=users,
            user_sessions=np.searchsorted(starts, user_events),
            sessions=sessions[starts],
            session_events=np.append(starts, len(events)),
            events=events,
            items=self.items.take(items),
            event_item=event_items.astype(np.int32),
        )

    def rearranged(
        self,
        users: np.ndarray,
        user_sessions: np.ndarray,
        sessions: np.ndarray,
        session_events: np.ndarray,
        events: np.ndarray,
        **changes: Any,
    ) -> "Log":
        """These users, sessions and events, grouped by these offsets, and without links.

        A session starts at the first event that it has left.
        """
        delays = self.event_seconds[events[session_events[:-1]]]
        taken = {
            "user_ids": self.user_ids.take(users),
            "user_features": {name: feature.take(users) for name, feature in self.user_features.items()},
            "user_sessions": user_sessions,
            "session_events": session_events,
            "session_time": self.session_time[sessions] + delays.astype("timedelta64[s]"),
            "event_seconds": self.event_seconds[events] - np.repeat(delays, np.diff(session_events)),
            "session_location": self.session_location[sessions],
            "event_item": self.event_item[events],
            "event_type": self.event_type[events],
            "event_weight": None if self.event_weight is None else self.event_weight[events],
            "event_features": {name: feature.take(events) for name, feature in self.event_features.items()},
            "links": None,
        }
        return replace(self, **taken | changes)


def last_event(session_time: np.ndarray, session_events: np.ndarray, event_seconds: np.ndarray) -> np.datetime64:
    """Its time, or NaT where there are no times."""
    last = np.datetime64("NaT", "s")
    for rows in row_ranges(len(session_time)):
        lengths = event_seconds[session_events[1:][rows] - 1].astype("timedelta64[s]")
        last = np.fmax.reduce(session_time[rows] + lengths, initial=last)
    return last


def _checksum(value: Any, running: int) -> int:
    if isinstance(value, pa.Table):
        value = {name: value[name].combine_chunks() for name in value.column_names}
    if isinstance(value, dict):
        for name, child in value.items():
            running = _checksum(child, zlib.crc32(name.encode(), running))
        return running
    if isinstance(value, pa.Array) and pa.types.is_large_string(value.type) and len(value):
        _, offsets, text = value.buffers()
        ends = np.frombuffer(offsets, np.int64)[value.offset : value.offset + len(value) + 1]
        return _checksum(np.diff(ends), zlib.crc32(text[ends[0] : ends[-1]] if text else b"", running))
    if isinstance(value, pa.Array):
        value = value.to_numpy(zero_copy_only=False) if len(value) else None
    if isinstance(value, np.ndarray):
        return zlib.crc32(np.ascontiguousarray(value).ravel().view(np.uint8).data, running)
    return zlib.crc32(repr(value).encode(), running)
