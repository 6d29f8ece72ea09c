"""The events' timestamps as instants, and as the users' local times."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.tables.clocks import NO_TIME, NO_ZONE, SECOND, Times, offsets_in_zone
from hetprof.tables.dates import AmbiguousDates, order_of, parse_as_told, parse_numbers, parse_text
from hetprof.tables.numbers import as_numbers, is_numeric, looks_numeric
from hetprof.tables.schema import Schema, time_zone
from hetprof.tables.table import Table
from hetprof.tables.values import Coded, as_text, is_placeholder, mask

EARLIEST, LATEST = np.array(["1800", "2200"], "datetime64[us]").view(np.int64)
"""Dates beyond these, such as 0001-01-01 and 9999-12-31, stand in for a missing one."""


def read_times(events: Table) -> tuple[np.ndarray, np.ndarray | None, str | None]:
    """Each event's time, the offset of the clock that it was written in, and the order of day and month.

    Times are microseconds in UTC. If they have no zone, they are as written and the offsets are None.
    """
    schema, stored = events.schema, events.stored("timestamp")
    parsed: dict[int, tuple[Times, np.ndarray]] = {}
    for index, (cells, where) in enumerate(stored):
        with suppress(AmbiguousDates):  # another file may settle it
            parsed[index] = _parse(cells, schema, schema.date_order, where)
    orders = {times.date_order for times, _ in parsed.values()} - {None}
    order = orders.pop() if len(orders) == 1 else None
    parts = [parsed.get(index) or _parse(cells, schema, order, where) for index, (cells, where) in enumerate(stored)]
    clock = np.concatenate([times.clock for times, _ in parts])
    unreadable = np.concatenate([unreadable for _, unreadable in parts])
    unreadable |= (clock != NO_TIME) & ((clock < EARLIEST) | (clock >= LATEST))
    clock[unreadable] = NO_TIME
    events.reject(
        unreadable,
        "kept without a time, since the timestamp cannot be read",
        "Give its format with --time-format, as strptime codes such as '%d/%m/%Y %H:%M', or 'unix' or 'unix-ms'.",
    )
    events.reject((clock == NO_TIME) & ~unreadable, "kept without a time, since the timestamp is empty")

    if schema.source_timezone is None and all(times.offset is None for times, _ in parts):
        return clock, None, order
    offset = np.concatenate(
        [np.full(len(times.clock), NO_ZONE, np.int32) if times.offset is None else times.offset for times, _ in parts]
    )
    timed = clock != NO_TIME
    plain = timed & (offset == NO_ZONE)
    if schema.source_timezone:
        offset[plain] = offsets_in_zone(clock[plain], time_zone(schema.source_timezone))
    elif (plain == timed).all():
        return clock, None, order
    elif plain.any():
        raise InputError(
            "Some timestamps have a zone or are Unix time, and others have none, such as "
            f"{pd.Timestamp(clock[plain][0], unit='us')}. Name the zone of those with --source-timezone."
        )
    offset[~timed] = 0
    return clock - offset.astype(np.int64) * SECOND, offset, order


def local_times(utc: np.ndarray, offset: np.ndarray, zones: Coded) -> np.ndarray:
    """Each instant on the clock of its zone, or on the one that it was written in if it has none."""
    local = utc + offset.astype(np.int64) * SECOND
    for code, name in enumerate(zones.values.to_pylist()):
        rows = np.flatnonzero(zones.codes == code)
        instants = pd.DatetimeIndex(utc[rows].view("datetime64[us]"), tz="UTC")
        local[rows] = instants.tz_convert(time_zone(name)).tz_localize(None).asi8
    return local


def _parse(cells: pa.ChunkedArray, schema: Schema, date_order: str | None, where: str) -> tuple[Times, np.ndarray]:
    """One part's times, and which cells hold something that is not one."""
    if schema.time_format is None and cells.type in (pa.string(), pa.large_string()):
        with suppress(pa.ArrowInvalid):  # the usual ISO spellings need no search for a format
            in_utc = pc.all(pc.ends_with(cells, "Z")).as_py()
            cells = cells.cast(pa.timestamp("us", "UTC" if in_utc else None))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _typed(cells), np.zeros(len(cells), bool)

    coded = Coded.of(cells)
    text = as_text(coded.values)
    filled = mask(text.is_valid()) & ~is_placeholder(text)
    times = _parse_values(coded.values if is_numeric(cells) else text, filled, schema, date_order, where)
    offset = None if times.offset is None else coded.spread(times.offset, NO_ZONE)
    unreadable = coded.spread(filled & (times.clock == NO_TIME), False)
    return Times(coded.spread(times.clock, NO_TIME), offset, times.date_order), unreadable


def _parse_values(values: pa.Array, filled: np.ndarray, schema: Schema, date_order: str | None, where: str) -> Times:
    def detect(order: str | None) -> Times:
        if is_numeric(values) or looks_numeric(values):
            return parse_numbers(as_numbers(values, ".", where))
        return parse_text(values, order, where)

    if schema.time_format is None:
        return detect(date_order)
    order = order_of(schema.time_format) or date_order
    given = parse_as_told(as_text(values), schema.time_format, schema.source_timezone)
    if (given.clock[filled] != NO_TIME).all():
        return given
    # The format may be for another of the files, or for the date alone. Its order of day and month holds.
    try:
        found = detect(order)
    except InputError:
        if (given.clock == NO_TIME).all():
            raise
        return given
    allowed = found.date_order in (None, order)
    return found if allowed and (found.clock != NO_TIME).sum() > (given.clock != NO_TIME).sum() else given


def _typed(cells: pa.ChunkedArray) -> Times:
    zone = getattr(cells.type, "tz", None)
    cells = cells.cast(pa.timestamp("us", zone), safe=False)
    micros = np.asarray(cells).view(np.int64)
    if zone is None:
        return Times(micros)
    instants = pd.DatetimeIndex(cells.to_pandas())
    clock = instants.tz_localize(None).as_unit("us").asi8
    return Times(clock, ((clock - micros) // SECOND).astype(np.int32))
