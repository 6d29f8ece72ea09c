"""Dates and times written as text or numbers -> microseconds, in the one format that fits a column."""

import re
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.tables.clocks import NO_TIME, SECOND, START_OF_ELAPSED, ZONE, Times, written_offsets
from hetprof.tables.numbers import as_numbers
from hetprof.tables.schema import ELAPSED_FORMATS, UNIX_FORMATS
from hetprof.tables.time_formats import HOURS_AHEAD, parse_with_format
from hetprof.tables.values import Coded, mask

_DATE_CLOCK_ZONE = (
    r"(?i)^(?P<date>.+?)(?:(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    rf"[\s\pZ]*(?P<half>[AP]M)?\s*(?P<zone>{ZONE})?(?: UTC)?)?$"
)
_DATE_FORMATS = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"]
_DATE_FORMATS += [f"%d %{month} %{year}" for month in "bB" for year in "Yy"] + ["%b %d %Y", "%B %d %Y", "%Y %b %d"]
_COMPACT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_REWRITES = [
    (r"^\[(.*)\]$", r"\1"),
    (r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +| \([a-z ]+\)$", ""),
    (r"^(\d\d?/[A-Za-z]{3}/\d{4}):", r"\1 "),
    (r"^([A-Za-z]{3}) +(\d\d?) (\d\d:.*) (\d{4})$", r"\1 \2 \4 \3"),
]
_EXCEL_START = int(np.datetime64("1899-12-30", "us").astype(np.int64))
_EXCEL_RANGE = (25_570, 60_000)
"""1970 to 2064."""
_UNIX_RANGE = (1e8, 4.2e9)
"""In seconds, 1973 to 2103: narrow enough that a number fits one unit at most."""


class AmbiguousDates(InputError):
    """Day and month could be either way round."""


def order_of(time_format: str) -> str:
    """Such as "dmy"; empty for a format that leaves no doubt, and so says nothing about other spellings."""
    order = "".join(re.findall("%-?([dmy])", time_format.replace("%Y", "%y")))
    return order if len(order) == 3 and not time_format.startswith("%Y") else ""


def parse_as_told(text: pa.Array, time_format: str, source_timezone: str | None) -> Times:
    """By the user's --time-format."""
    if time_format in UNIX_FORMATS:
        return _unix(as_numbers(text, ".", "the timestamps"), UNIX_FORMATS[time_format])
    if time_format in ELAPSED_FORMATS:
        return _counted(as_numbers(text, ".", "the timestamps") * ELAPSED_FORMATS[time_format], START_OF_ELAPSED)
    if time_format == "excel":
        return _from_excel(as_numbers(text, ".", "the timestamps"))
    return parse_with_format(text, time_format, source_timezone)


def parse_numbers(numbers: np.ndarray) -> Times:
    """Dates such as 20240131, Excel's day numbers, or Unix time in the unit that gives a likely year."""
    typical = np.nanmedian(numbers) if not np.isnan(numbers).all() else 0
    digits = f"{typical:.0f}"
    if len(digits) in _COMPACT_FORMATS and digits.startswith(("19", "20")):
        return parse_with_format(pa.array([f"{number:.0f}" for number in numbers]), _COMPACT_FORMATS[len(digits)])
    is_excel_day = (_EXCEL_RANGE[0] <= numbers) & (numbers < _EXCEL_RANGE[1])
    if is_excel_day.sum() > 0.9 * np.count_nonzero(numbers > 1):
        return _from_excel(np.where(is_excel_day, numbers, np.nan))
    unit = next((unit for unit in (1e6, 1e3, 1) if typical * unit < _UNIX_RANGE[1] * SECOND), 1e-3)
    seconds = numbers * (unit / SECOND)
    return _unix(np.where((_UNIX_RANGE[0] <= seconds) & (seconds < _UNIX_RANGE[1]), numbers, np.nan), unit)


def _unix(numbers: np.ndarray, unit: float) -> Times:
    return Times(_counted(numbers * unit, 0).clock, np.zeros(len(numbers), np.int32))


def _from_excel(days: np.ndarray) -> Times:
    return _counted(np.round(days * 86_400) * SECOND, _EXCEL_START)


def _counted(micros: np.ndarray, start: int) -> Times:
    known = np.abs(micros) < 2e17  # over six thousand years
    return Times(np.where(known, np.where(known, micros, 0).round().astype(np.int64) + start, NO_TIME))


def _in_usual_order(text: pa.Array) -> pa.Array:
    """The times of web servers, e-mail, Twitter and JavaScript, as a date, a clock and an offset."""
    if not pc.any(pc.match_substring_regex(text, "[A-Za-z]{3}")).as_py():
        return text
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    names = pc.extract_regex(text, r"\d(?: [AP]M)? (?P<name>[A-Z]{2,4})$").flatten()[0]
    for name in set(names.unique().to_pylist()) & HOURS_AHEAD.keys():
        text = pc.replace_substring_regex(text, f" {name}$", f" {HOURS_AHEAD[name]:+03}")
    return text


def parse_text(text: pa.Array, date_order: str | None, where: str) -> Times:
    """A date, perhaps a clock time, and perhaps a zone. `date_order` settles dates that fit two orders."""
    date, *numbers, half, zone = pc.extract_regex(_in_usual_order(text), _DATE_CLOCK_ZONE).flatten()
    hour, minute, second = (
        np.asarray(pc.replace_substring(pc.utf8_lpad(part.fill_null(""), 1, "0"), ",", ".").cast(pa.float64()))
        for part in numbers
    )
    morning, afternoon = (mask(pc.starts_with(half, letter, ignore_case=True)) for letter in "ap")
    hour = hour + 12 * (afternoon & (hour < 12)) - 12 * (morning & (hour == 12))
    dates = Coded.of(date)
    days, date_order = _parse_dates(dates.values.to_pylist(), date_order, where)
    day = dates.spread(days, NO_TIME)
    clock = day + np.round((3600 * hour + 60 * minute + second) * SECOND).astype(np.int64)
    return Times(np.where((day == NO_TIME) | (hour > 24), NO_TIME, clock), written_offsets(zone), date_order)


def _parse_dates(dates: list[str], date_order: str | None, where: str) -> tuple[np.ndarray, str | None]:
    """The midnights, and the order of day and month if it was in question."""
    if len(dates) > 100_000:  # centuries of days: these are not dates, and trying each would take minutes
        return np.full(len(dates), NO_TIME), None
    words = [re.sub(r"[\s/.,年月日-]+", " ", date).strip() for date in dates]
    readings = {form: np.array([_midnight(date, form) for date in words], np.int64) for form in _DATE_FORMATS}
    readable = np.any([days != NO_TIME for days in readings.values()], axis=0)
    if not readable.any():
        return np.full(len(dates), NO_TIME), None
    fitting = {form: days for form, days in readings.items() if (days[readable] != NO_TIME).all()}
    if not fitting:
        best = max(readings.values(), key=lambda days: (days != NO_TIME).sum())
        one = dates[(best != NO_TIME).argmax()]
        other = dates[(readable & (best == NO_TIME)).argmax()]
        raise InputError(
            f"No one date format fits {where}, which has both {one!r} and {other!r}. Write its dates one way, "
            "or give --time-format, and those that do not fit it are counted and kept without a time."
        )
    if all("." in date for date in np.array(dates)[readable]):
        date_order = "dmy"  # no country writes the month first with dots
    form = next((form for form in fitting if order_of(form) == date_order), next(iter(fitting)))
    differs = np.any([days != fitting[form] for days in fitting.values()], axis=0)
    if differs.any() and order_of(form) != date_order:
        example = dates[differs.argmax()]
        mark = next((mark for mark in "/-." if mark in example), " ")
        options = " or ".join(f"--time-format '{form.replace(' ', mark)}'" for form in fitting)
        raise AmbiguousDates(f"In {where}, {example!r} is ambiguous: is the day or the month first? Give {options}.")
    settled = len(fitting) == 1 or differs.any()  # 1/1/2024 says nothing about the order
    return fitting[form], (settled and order_of(form)) or None


def _midnight(date: str, form: str) -> int:
    try:
        return int(np.datetime64(datetime.strptime(date, form), "us").astype(np.int64))
    except ValueError:
        return NO_TIME
