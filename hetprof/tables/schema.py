"""How the tables are read: the user's options, and what the first reading settled."""

import io
import re
import shlex
from datetime import datetime, timedelta
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import BaseModel, ConfigDict, field_validator

from hetprof.errors import InputError, unknown
from hetprof.tables.columns import OPTIONAL, STANDARD

Kind = Literal["category", "number"]
UNIX_FORMATS = {"unix": 1_000_000, "unix-ms": 1_000}
"""Time formats that count from 1970, with the microseconds in their unit."""
ELAPSED_FORMATS = {"days": 86_400_000_000, "hours": 3_600_000_000, "seconds": 1_000_000}
"""Likewise, those that count from no particular date."""
COUNTED_TIMES = (*UNIX_FORMATS, *ELAPSED_FORMATS, "excel")
_OPTION_FOR = {"events": "--event-feature", "users": "--user-feature", "items": "--attribute"}
_SECONDS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hours?": 3600, "d|days?": 86400}


class Schema(BaseModel):
    """`read_tables` returns a copy with the fields from `columns` down filled in; `read_request` replays it."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    map: dict[str, str] = {}
    """Standard name -> the user's column. A key such as "users.user_id" holds for one table only."""
    labels: list[str] | None = None
    attributes: list[str] | None = None
    """Column names, each perhaps followed by ":number" or ":category"."""
    event_features: list[str] = []
    user_features: list[str] = []
    """Likewise, of the events and of the users table."""
    as_of: str | None = None
    """Later events are left out. A date includes its whole day."""
    missing: list[str] = []
    """Values that mean "no label"."""
    keep: list[str] = []
    """Values such as NA, unknown or NULL that are a label or an id after all."""
    ignore: list[str] = []
    """Columns that are not read, in any table."""
    timezone: str | None = None
    source_timezone: str | None = None
    session_gap: str = "30m"
    time_format: str | None = None
    """strptime codes, or one of `COUNTED_TIMES`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for columns in which "1,234" could be read either way."""
    encoding: str | None = None
    """Of the text files that are not UTF-8."""

    columns: dict[str, dict[str, str]] = {}
    """Table -> standard name -> the column that was read as it."""
    label_columns: list[str] = []
    attribute_kinds: dict[str, Kind] = {}
    event_feature_kinds: dict[str, Kind] = {}
    user_feature_kinds: dict[str, Kind] = {}
    unused_columns: dict[str, list[str]] = {}
    flat_tables: list[str] = []
    """The tables that were read from rows of events."""
    date_order: str | None = None
    """Such as "mdy": how the first reading's dates were written, which settles a later ambiguous file."""
    guest_ids: list[str] = []
    """User ids that stand for many people."""
    placeholders: dict[str, list[float]] = {}
    """For user features, numbers such as 999 that stand for none."""
    composes_ids: bool = True
    """Whether Unicode's forms of one text are one id."""
    has_instants: bool = False
    """Whether the first reading's times had zones."""
    id_type: str | None = None
    """Arrow's name for the type that the user ids came in, and are given back in. None if their format has none."""
    label_types: dict[str, str] = {}
    """Likewise for each label column."""

    @field_validator("as_of", mode="before")
    @classmethod
    def _dates_as_text(cls, value: Any) -> Any:
        """Python and YAML have types for dates."""
        return value.isoformat() if hasattr(value, "isoformat") else value

    @classmethod
    def option_names(cls) -> list[str]:
        names = list(cls.model_fields)
        return names[: names.index("columns")]

    def options(self) -> Self:
        """The user's choices alone."""
        return type(self)(**{name: getattr(self, name) for name in self.option_names()})

    def check(self) -> None:
        """Raise InputError for an option that cannot work, whatever the files hold."""
        keys = [key for table, names in STANDARD.items() for name in names for key in (name, f"{table}.{name}")]
        for key in self.map:
            if key not in keys:
                choices = dict.fromkeys(choice for choice in keys if ("." in choice) == ("." in key))
                raise InputError(f"--map takes STANDARD=YOURS. {unknown('standard column', key, choices)}")
        for name in filter(None, (self.timezone, self.source_timezone)):
            time_zone(name)
        _ = self.gap, self.last_moment
        if self.time_format and self.time_format not in COUNTED_TIMES and not re.search("%[Yy]", self.time_format):
            raise InputError(
                f"--time-format {self.time_format!r} has no year. Give strptime codes such as '%d/%m/%Y %H:%M', "
                f"or one of {', '.join(COUNTED_TIMES)}."
            )
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is unknown. Try cp1252, gb18030 or utf-16.") from None

    @property
    def gap(self) -> timedelta:
        """The longest pause within a session."""
        for unit, seconds in _SECONDS.items():
            if match := re.fullmatch(rf"(\d{{1,7}}(?:\.\d+)?) ?(?:{unit})", self.session_gap.strip().lower()):
                return timedelta(seconds=float(match[1]) * seconds)
        raise InputError(f"--session-gap {self.session_gap!r} is not a duration such as 90s, 30m, 2h or 1d.")

    @property
    def last_moment(self) -> datetime | None:
        """The last second that `as_of` includes, in the users' local time."""
        if self.as_of is None:
            return None
        moment = local_moment(self.as_of, "--as-of")
        return moment if ":" in self.as_of else moment + timedelta(days=1, seconds=-1)

    def optional_columns(self, table: str) -> list[str]:
        """Those that the first reading had."""
        return [name for name in OPTIONAL[table] if name in self.columns.get(table, {})]

    def named_attributes(self) -> dict[str, Kind | None]:
        return with_kinds(self.attributes or [], "--attribute")

    def _unused(self, table: str) -> str:
        unused = self.unused_columns.get(table)
        if not unused:
            return ""
        option = _OPTION_FOR.get(table)
        advice = f" (to use {'one' if unused[1:] else 'it'}: {option} {shlex.quote(unused[0])})" if option else ""
        return f"; not used: {', '.join(unused)}{advice}"

    def describe(self) -> str:
        """A few lines on how each column was understood."""
        lines = {}
        for table, columns in self.columns.items():
            names = [name if name == column else f"{name} (from {column})" for name, column in columns.items()]
            if table == "users":
                names += [f"{name} (label)" for name in self.label_columns]
            if table == "items":
                names += [f"{name} (attribute: {kind})" for name, kind in self.attribute_kinds.items()]
            features = {"events": self.event_feature_kinds, "users": self.user_feature_kinds}.get(table, {})
            names += [f"{name} (feature: {kind})" for name, kind in features.items()]
            lines[table] = ", ".join(names) + self._unused(table)
        events = self.columns.get("events", {})
        if "session_id" in events:
            lines["sessions"] = "as in session_id"
        elif "timestamp" in events:
            lines["sessions"] = f"a pause of over {self.session_gap} starts a new one"
        else:
            lines["sessions"] = "one per user and location, since there is no timestamp"
        if "timestamp" in events:
            zones = ["the location's zone"] if "timezone" in self.columns.get("locations", {}) else []
            target = ", else ".join([*zones, self.timezone or "the clock that they were written in"])
            plain = f"in {self.source_timezone}" if self.source_timezone else "local"
            order = f"; dates are {'/'.join(self.date_order)}" if self.date_order else ""
            lines["times"] = f"those without a zone are {plain}; instants go to {target}{order}"
        if self.missing:
            lines["no label"] = ", ".join(map(shlex.quote, self.missing))
        return "\n".join(f"{topic:<10} {text}" for topic, text in lines.items())


def with_kinds(columns: list[str], option: str) -> dict[str, Kind | None]:
    """Each column, with its kind if ":number" or ":category" follows its name."""
    named: dict[str, Kind | None] = {}
    for column in columns:
        name, _, kind = column.rpartition(":")
        if name and kind in ("number", "category"):
            if named.get(name) not in (None, kind):
                raise InputError(f"{option} names {name!r} both as a number and as a category. Keep one.")
            named[name] = "number" if kind == "number" else "category"
        else:
            named.setdefault(column, None)
    return named


def time_zone(name: str) -> ZoneInfo:
    """By its IANA name, in any letter case."""
    try:
        if name != "localtime":  # the machine's own zone must never matter
            return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower() != "localtime":
                return ZoneInfo(known)
    raise InputError(f"There is no time zone {name!r}. Use an IANA name, such as America/New_York or UTC.")


def local_moment(text: str, option: str) -> datetime:
    """An ISO date or time without a zone. `option` names it in a message."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{option} {text!r} is not a date such as 2024-03-31 or 2024-03-31T18:00.") from None
    if moment.tzinfo:
        raise InputError(f"{option} is in the users' local time, so write {text!r} without a zone.")
    return moment
