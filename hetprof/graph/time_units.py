"""The calendar's units. A new one is one function, marked with `time_unit`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetprof.errors import unknown

UnitFunction = Callable[[pd.DatetimeIndex], ArrayLike]


@dataclass(frozen=True)
class TimeUnit:
    """A function from times to units, with what `time_unit` was told of it."""

    function: UnitFunction
    period: int
    pattern: str

    def keys(self, times: np.ndarray) -> np.ndarray:
        """Each time's unit, or -1 for an unknown time."""
        known = ~np.isnat(times)
        keys = np.full(len(times), -1, np.int32)
        keys[known] = np.asarray(self.function(pd.DatetimeIndex(times[known])))
        return keys


_UNITS: dict[str, TimeUnit] = {}


def time_unit(period: int, pattern: str | None = None) -> Callable[[UnitFunction], UnitFunction]:
    """Register a function from local times to units, for the setting `time_units`.

    The function takes a `DatetimeIndex`, and gives whole numbers, 0 or more, that rise in calendar order. Times with
    the same number share a unit, which has the name of the function.

    Parameters
    ----------
    period : int
        Units whose numbers are equal modulo this share an embedding.
    pattern : str, optional
        The name of its pattern's columns in `embed`.

    Returns
    -------
    decorator

    Examples
    --------
    >>> @hetprof.time_unit(period=4)
    ... def quarter(times):
    ...     return times.year * 4 + times.quarter - 1
    >>> "quarter" in data.to_graph(time_units=["quarter"]).ntypes
    True
    """

    def register(function: UnitFunction) -> UnitFunction:
        _UNITS[function.__name__] = TimeUnit(function, period, pattern or function.__name__)
        return function

    return register


def get_unit(name: str) -> TimeUnit:
    """The registered unit of this name."""
    if name not in _UNITS:
        raise unknown("time unit", name, _UNITS)
    return _UNITS[name]


@time_unit(24, "hourly")
def hour(times: pd.DatetimeIndex) -> ArrayLike:
    """Of the day."""
    return times.hour


@time_unit(54, "weekly")
def week(times: pd.DatetimeIndex) -> ArrayLike:
    """The ISO week, of its year."""
    iso = times.isocalendar()
    return iso.year.to_numpy(np.int64) * 54 + iso.week.to_numpy(np.int64)


@time_unit(7)
def weekday(times: pd.DatetimeIndex) -> ArrayLike:
    """From 0 for Monday."""
    return times.day_of_week


@time_unit(12, "monthly")
def month(times: pd.DatetimeIndex) -> ArrayLike:
    """Of its year."""
    return times.year * 12 + times.month - 1


@time_unit(4)
def part_of_day(times: pd.DatetimeIndex) -> ArrayLike:
    """Night, morning, afternoon and evening, six hours each."""
    return times.hour // 6
