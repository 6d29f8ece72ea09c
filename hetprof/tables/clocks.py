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
ZONE = r"Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?"
"""The spellings of an offset, as a regular expression."""


@dataclass(frozen=True)
class Times:
    clock: np.ndarray
    """int64 microseconds since 1970 on the clock as written; NO_TIME for a cell that is no time."""
    offset: np.ndarray | None = None
    """int32 seconds by which that clock is ahead of UTC, NO_ZONE if it does not say. None if no cell says."""
    date_order: str | None = None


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
