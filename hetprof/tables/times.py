"""The events' timestamps as instants, and as the users' local times."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.batching import row_ranges
from hetprof.errors import InputError, see_recipe
from hetprof.scratch import by_rows, concatenated, picked, spilled
from hetprof.tables.clocks import (
    DAY,
    NO_TIME,
    NO_ZONE,
    SECOND,
    START_OF_ELAPSED,
    ZONE,
    Times,
    is_placeholder_date,
    offsets_in_zone,
    written_offsets,
)
from hetprof.tables.dates import AmbiguousDates, order_of, parse_as_told, parse_numbers, parse_text
from hetprof.tables.numbers import as_numbers, is_numeric, looks_numeric
from hetprof.tables.schema import UNIX_FORMATS, Schema, time_zone
from hetprof.tables.table import Table
from hetprof.tables.values import Coded, as_text, is_placeholder, mask

_ADVICE = (
    "Give its format with --time-format: strptime codes such as '%d/%m/%Y %H:%M'; unix or unix-ms; or for a count from "
    "any start, such as day numbers, --time-format days, hours or seconds. "
    f"{see_recipe('Date and time in two columns')}"
)


def read_times(events: Table) -> tuple[np.ndarray, np.ndarray | None, str | None]:
    """Each event's time, the offset of the clock that it was written in, and the order of day and month.

    Times are microseconds in UTC. If they have no zone, they are as written and the offsets are None.
    """
    schema = events.schema
    stored = events.stored("timestamp")
    parsed: dict[int, tuple[Times, np.ndarray]] = {}
    for index, (cells, where) in enumerate(stored):
        with suppress(AmbiguousDates):  # another file may settle it
            parsed[index] = _parse(cells, schema, schema.date_order, where)
    orders = {times.date_order for times, _ in parsed.values()} - {None}
    order = orders.pop() if len(orders) == 1 else None
    parts = [parsed.get(index) or _parse(cells, schema, order, where) for index, (cells, where) in enumerate(stored)]
    clock = concatenated(times.clock for times, _ in parts)
    unreadable = np.concatenate([unreadable for _, unreadable in parts])
    events.reject(unreadable, "kept without a time, since the timestamp cannot be read", _ADVICE)
    stands_in = by_rows(is_placeholder_date, clock)
    if schema.time_format in UNIX_FORMATS and 2 * np.sum(np.abs(clock[clock != NO_TIME]) < 365 * DAY) > len(clock):
        stands_in &= np.abs(clock) > 365 * DAY  # they count from a start of their own
    events.reject((clock == NO_TIME) & ~unreadable, "kept without a time, since the timestamp is empty")
    events.reject(stands_in, "kept without a time, since the timestamp is a placeholder such as 1970-01-01", _ADVICE)
    if stands_in.any():
        clock = by_rows(lambda own, is_unknown: np.where(is_unknown, NO_TIME, own), clock, stands_in)

    has_offsets = "utc_offset" in events
    source_timezone = schema.source_timezone or ("UTC" if has_offsets else None)
    if source_timezone is None and all(times.offset is None for times, _ in parts):
        return clock, None, order
    offset = np.concatenate(
        [np.full(len(times.clock), NO_ZONE, np.int32) if times.offset is None else times.offset for times, _ in parts]
    )
    timed = clock != NO_TIME
    plain = timed & (offset == NO_ZONE)
    if source_timezone:
        offset[plain] = by_rows(partial(offsets_in_zone, zone=time_zone(source_timezone)), picked(clock, plain))
    elif (plain == timed).all():
        return clock, None, order
    elif plain.any():
        raise InputError(
            "Some timestamps have a zone or are Unix time, and others have none, such as "
            f"{pd.Timestamp(clock[plain][0], unit='us')}. Name the zone of those with --source-timezone."
        )
    offset[~timed] = 0
    instants = by_rows(lambda own, seconds: own - seconds.astype(np.int64) * SECOND, clock, offset)
    if has_offsets:
        given, unusable = events.numbers("utc_offset", _offset_seconds)
        advice = "Give it in minutes east of UTC, or as +05:30."
        events.reject(unusable, "kept on the clock of their timestamp, since the utc_offset cannot be read", advice)
        offset = np.where(timed & ~np.isnan(given), given, offset).astype(np.int32)
    return instants, spilled(offset), order


def _offset_seconds(values: pa.Array, where: str) -> np.ndarray:
    """From +05:30, or from a number of hours, minutes or seconds: no zone is over 14 hours away."""
    text = as_text(values)
    is_clock = mask(pc.match_substring_regex(text, rf"^(?:{ZONE})$")) & mask(
        pc.match_substring_regex(text, "[:A-Z]|^[+-]0\\d\\d\\d$")
    )
    numbers = as_numbers(pc.if_else(is_clock, None, text), ".", where)
    seconds = np.select([np.abs(numbers) <= 14, np.abs(numbers) <= 14 * 60], [numbers * 3600, numbers * 60], numbers)
    seconds[is_clock] = written_offsets(text.filter(is_clock))
    return np.where((np.abs(seconds) <= 14 * 3600) & (seconds % 900 == 0), seconds, np.nan)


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
    if pa.types.is_duration(cells.type):
        micros = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
        cells = pc.add(micros, START_OF_ELAPSED).cast(pa.timestamp("us"))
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
    pieces = [cells[rows] for rows in row_ranges(len(cells))]
    micros = concatenated(np.asarray(own.cast(pa.timestamp("us", zone), safe=False)).view(np.int64) for own in pieces)
    if zone is None:
        return Times(micros)

    def on_its_clock(own: np.ndarray) -> np.ndarray:
        instants = pa.array(own.view("datetime64[us]")).view(pa.timestamp("us", zone))
        return pd.DatetimeIndex(instants.to_pandas()).tz_localize(None).as_unit("us").asi8

    clock = by_rows(on_its_clock, micros)
    return Times(clock, by_rows(lambda local, utc: ((local - utc) // SECOND).astype(np.int32), clock, micros))
