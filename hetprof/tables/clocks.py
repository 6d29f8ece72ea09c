"""A time as it was written: the reading of a clock, and how far that clock is ahead of UTC."""

import re
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from hetprof.tables.values import Coded

NO_TIME = np.iinfo(np.int64).min
"""NaT as an integer; it sorts first."""
NO_ZONE = np.iinfo(np.int32).min
SECOND = 1_000_000
SECONDS_PER_DAY = 86_400
DAY = SECONDS_PER_DAY * SECOND
START_OF_ELAPSED = int(np.datetime64("2001-01-01", "us").astype(np.int64))
"""The Monday that durations and day numbers count from."""
_EARLIEST, _LATEST = np.array(["1800", "2200"], "datetime64[us]").view(np.int64)
_ZERO_DAYS = np.array(["1970-01-01", "1900-01-01", "1899-12-30", "1899-12-31"], "datetime64[D]").view(np.int64)
ZONE = r"Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?"
"""The spellings of an offset, as a regular expression."""


@dataclass(frozen=True)
class Times:
    """A column of times."""

    clock: np.ndarray
    """int64 microseconds since 1970 on the clock as written; NO_TIME for a cell that is no time."""
    offset: np.ndarray | None = None
    """int32 seconds by which that clock is ahead of UTC, NO_ZONE if it does not say. None if no cell says."""
    date_order: str | None = None


def is_placeholder_date(clock: np.ndarray) -> np.ndarray:
    """Such as 0001-01-01, 9999-12-31, and the days that programs count from, which stand in for a missing one."""
    is_zero = np.isin(clock // DAY, _ZERO_DAYS) | ((clock < 0) & (clock >= -DAY // 2) & (clock % (900 * SECOND) == 0))
    return (clock != NO_TIME) & ((clock < _EARLIEST) | (clock >= _LATEST) | is_zero)


def written_offsets(zones: pa.Array) -> np.ndarray:
    """Text that fits ZONE, in seconds."""

    def seconds(zone: str) -> int:
        match = re.search(r"([+-])(\d\d??):?(\d\d)?$", zone)
        if not match:
            return 0 if zone else NO_ZONE
        return int(f"{match[1]}1") * (3600 * int(match[2]) + 60 * int(match[3] or 0))

    coded = Coded.of(zones)
    return coded.spread(np.array([seconds(zone) for zone in coded.values.to_pylist()], np.int32), NO_ZONE)


def offsets_in_zone(clock: np.ndarray, zone: ZoneInfo) -> np.ndarray:
    """A time that a clock change repeats or skips has the offset from before the change."""
    times = pd.DatetimeIndex(clock.view("datetime64[us]"))
    instants = times.tz_localize(zone, ambiguous=np.ones(len(clock), bool), nonexistent="shift_backward")
    return (instants.tz_localize(None).as_unit("us").asi8 - instants.as_unit("us").asi8) // SECOND
