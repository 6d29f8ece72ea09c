"""Events as numbered columns in the order of the file, and as the table that prepared data keeps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from hetprof.batching import group_ranges, value_counts
from hetprof.errors import InputError
from hetprof.messages import logger
from hetprof.scratch import concatenated, spilled
from hetprof.tables.clocks import NO_TIME, SECOND
from hetprof.tables.columns import STANDARD
from hetprof.tables.features import Feature
from hetprof.tables.log import DEFAULT_EVENT_TYPE, Log
from hetprof.tables.schema import Schema
from hetprof.tables.times import local_times
from hetprof.tables.values import TEXT, Coded, concatenate

OFFSET = "timestamp.utc_offset"
_EVENTS_AT_ONCE = 2_000_000
_MOST_RUNS = 32
_OWN_COLUMNS = (*STANDARD["events"], OFFSET)


@dataclass
class Events:
    """A column that the table lacks is None."""

    user: Coded
    item: Coded
    type: Coded | None
    session: Coded | None
    location: Coded | None
    time: np.ndarray | None
    offset: np.ndarray | None
    """See `read_times`."""
    weight: np.ndarray | None
    features: dict[str, Feature]
    date_order: str | None = None
    id_type: str | None = None
    """The type that the user ids came in."""
    guest_ids: list[str] | None = None

    def select(self, rows: np.ndarray | slice) -> "Events":
        """These rows. Every id keeps its number, even if none of its events is left."""

        def cut(column: Any) -> Any:
            if isinstance(column, Coded):
                return Coded(column.values, spilled(column.codes[rows]))
            if isinstance(column, dict):
                return {name: feature.take(rows) for name, feature in column.items()}
            return spilled(column[rows]) if isinstance(column, np.ndarray) else column

        return Events(**{field.name: cut(getattr(self, field.name)) for field in fields(self)})

    def by_users(self) -> Iterator[tuple[slice, np.ndarray | slice]]:
        """Runs of users, each with its rows. There are a few dozen at most, since each costs a pass over all rows."""
        codes = self.user.codes
        limit = max(_EVENTS_AT_ONCE, len(codes) // _MOST_RUNS)
        if len(codes) <= limit:
            yield slice(0, len(self.user.values)), slice(None)
            return
        for users in group_ranges(value_counts(codes, len(self.user.values)), limit):
            yield users, np.flatnonzero((users.start <= codes) & (codes < users.stop))

    def until(self, moment: datetime | None, zones: Coded) -> "Events":
        """Without the events whose local time is after that second. `zones` is as for `sessionize`."""
        if moment is None or self.time is None:
            return self
        local = self.time
        if self.offset is not None:
            locations = np.full(len(local), -1) if self.location is None else self.location.codes
            local = local_times(self.time, self.offset, Coded(zones.values, zones.codes[locations]))
        later = (self.time != NO_TIME) & (local // SECOND > np.datetime64(moment, "s").astype(np.int64))
        if later.all():
            raise InputError(f"Every event is later than --as-of, which is {moment}.")
        if later.any():
            logger.info(f"{later.sum():,} events are later than {moment}, and are left out.")
        return self.select(~later)

    def compacted(self) -> "Events":
        """With only the ids, types and categories that the rows use."""
        return replace(
            self,
            user=self.user.compacted(),
            item=self.item.compacted(),
            type=self.type and self.type.compacted(),
            session=self.session and self.session.compacted(),
            location=self.location and self.location.compacted(),
            features={name: feature.compacted() for name, feature in self.features.items()},
        )

    @classmethod
    def join(cls, parts: Sequence["Events"]) -> "Events":
        """The rows of each part in turn. A part without offsets has no time that needs one."""

        def joined(name: str) -> Any:
            columns = [getattr(part, name) for part in parts]
            if name == "offset" and any(own is not None for own in columns):
                columns = [np.zeros_like(part.user.codes) if part.offset is None else part.offset for part in parts]
            if name == "type" and any(columns):
                plain = pa.array([DEFAULT_EVENT_TYPE], TEXT)
                columns = [part.type or Coded(plain, np.zeros_like(part.user.codes)) for part in parts]
            if isinstance(columns[0], dict):
                return {key: Feature.join([own[key] for own in columns]) for key in columns[0]}
            if isinstance(columns[0], Coded):
                return concatenate(columns)
            return concatenated(columns) if isinstance(columns[0], np.ndarray) else columns[0]

        return cls(**{field.name: joined(field.name) for field in fields(cls)})

    def to_table(self) -> pa.Table:
        """With ids as text, so that the table means the same without any other."""
        columns = {
            "user_id": self.user.dictionary(),
            "item_id": self.item.dictionary(),
            "timestamp": None if self.time is None else _timestamps(self.time, instants=self.offset is not None),
            OFFSET: self.offset,
            "session_id": self.session and self.session.dictionary(),
            "location_id": self.location and self.location.dictionary(),
            "event_type": self.type and self.type.dictionary(),
            "weight": self.weight,
        }
        columns |= {name: feature.cells() for name, feature in self.features.items()}
        return pa.table({name: column for name, column in columns.items() if column is not None})

    @classmethod
    def of_table(cls, table: pa.Table) -> "Events":
        """The reverse of `to_table`."""

        def coded(name: str) -> Any:
            return Coded.of_dictionaries(table[name]) if name in table.column_names else None

        def numbers(name: str) -> np.ndarray | None:
            return spilled(table[name].to_numpy()) if name in table.column_names else None

        times = numbers("timestamp")
        return cls(
            user=coded("user_id"),
            item=coded("item_id"),
            type=coded("event_type"),
            session=coded("session_id"),
            location=coded("location_id"),
            time=None if times is None else times.view(np.int64),
            offset=numbers(OFFSET),
            weight=numbers("weight"),
            features={name: Feature.of_cells(table[name]) for name in table.column_names if name not in _OWN_COLUMNS},
        )


def _timestamps(micros: np.ndarray, instants: bool) -> pa.Array:
    return pa.array(micros, mask=micros == NO_TIME).view(pa.timestamp("us", "UTC" if instants else None))


def events_of_sessions(log: Log, schema: Schema) -> pa.Table:
    """As much of the events as a log still knows: each has its session's time and location.

    A microsecond between events keeps their order.
    """
    sizes = np.diff(log.session_events)
    session = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    start = log.session_time.astype("datetime64[us]").view(np.int64)[session]
    position = np.arange(len(session)) - log.session_events[session]
    present = schema.optional_columns("events")
    locations = Coded(log.locations["location_id"].combine_chunks(), log.session_location[session])
    events = Events(
        user=Coded(log.user_ids, np.repeat(np.arange(len(log.user_ids), dtype=np.int32), np.diff(log.user_events))),
        item=Coded(log.items["item_id"].combine_chunks(), log.event_item),
        type=Coded(pa.array(log.event_types, TEXT), log.event_type.astype(np.int32))
        if "event_type" in present
        else None,
        session=Coded(pa.array(np.arange(len(sizes))).cast(TEXT), session) if "session_id" in present else None,
        location=locations if "location_id" in present else None,
        time=np.where(start == NO_TIME, NO_TIME, start + position) if "timestamp" in present else None,
        offset=None,
        weight=log.event_weight,
        features=log.event_features,
    )
    return events.to_table()
