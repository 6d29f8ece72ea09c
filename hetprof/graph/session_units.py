"""Which hour, week, weekday or place each session of a log is in."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetprof.batching import row_ranges
from hetprof.graph.calendar import PLACE, WEEK
from hetprof.graph.census import Census
from hetprof.graph.time_units import get_unit
from hetprof.tables.log import Log


@dataclass(frozen=True, eq=False)
class SessionUnits:
    """The units of a log's sessions, in the terms of the reference."""

    log: Log
    census: Census
    """The reference's. It remembers what has been counted here."""
    reference: "SessionUnits | None"
    """None for the reference's own."""

    def keys(self, unit: str, sessions: np.ndarray) -> np.ndarray:
        """Each session's hour, week or other unit; for a place, its location's number in this log."""
        if unit == PLACE:
            return self.log.session_location[sessions]
        return get_unit(unit).keys(self.log.session_time[sessions])

    def weeks_ago(self, times: np.ndarray) -> np.ndarray:
        """Whole weeks from each time to the as-of date; -1 for an unknown time."""
        weeks = (self.log.as_of - times) / np.timedelta64(7, "D")
        return np.where(np.isnan(weeks), -1, np.maximum(weeks, 0)).astype(np.int32)

    def tokens(self, unit: str, sessions: np.ndarray) -> np.ndarray:
        """Which embedding the time unit of each of these timed sessions has.

        A week's counts back from the as-of date, so that it means the same in a later log.
        """
        if unit != WEEK:
            return self.keys(unit, sessions).astype(np.int64) % get_unit(unit).period
        days = self.log.session_time[sessions].astype("datetime64[D]")
        mondays = np.busday_offset(days, 0, roll="backward", weekmask="Mon")
        return self.weeks_ago(mondays).astype(np.int64)

    def session_counts(self, unit: str) -> np.ndarray:
        """For each token of a time unit, how many of the reference's sessions have it."""
        if unit not in self.census.unit_sessions:
            self.census.unit_sessions[unit] = (self.reference or self)._count_sessions(unit)
        return self.census.unit_sessions[unit]

    def varies(self, unit: str) -> bool:
        """Whether the unit tells the reference's sessions apart: hours do not, in a log of dates."""
        if unit not in self.census.varies:
            self.census.varies[unit] = (self.reference or self)._has_two_keys(unit)
        return self.census.varies[unit]

    def _count_sessions(self, unit: str) -> np.ndarray:
        counts = np.zeros(1 if unit == WEEK else get_unit(unit).period)
        for sessions in self._timed_sessions():
            # The unit is worked out once for each minute.
            minutes, _ = pd.factorize(self.log.session_time[sessions].astype(np.int64) // 60)
            one_of_each = np.zeros(minutes.max(initial=-1) + 1, int)
            one_of_each[minutes] = sessions
            more = np.bincount(self.tokens(unit, one_of_each), np.bincount(minutes), len(counts))
            counts = np.pad(counts, (0, len(more) - len(counts))) + more
        return counts

    def _has_two_keys(self, unit: str) -> bool:
        seen: set[int] = set()
        for sessions in self._timed_sessions():
            for part in (sessions[:: len(sessions) // 1_000 + 1], sessions):  # a sample nearly always tells
                seen.update(pd.unique(self.keys(unit, part))[:2].tolist())
                if len(seen) > 1:
                    return True
        return False

    def _timed_sessions(self) -> Iterator[np.ndarray]:
        for rows in row_ranges(len(self.log.session_time)):
            yield rows.start + np.flatnonzero(~np.isnat(self.log.session_time[rows]))
