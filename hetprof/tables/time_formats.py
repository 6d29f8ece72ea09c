"""Times in a format that the user gives. The zone is cut out of the text, and the rest is parsed once, as a clock."""

import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.errors import InputError
from hetprof.tables.clocks import NO_TIME, NO_ZONE, ZONE, Times, offsets_in_zone, written_offsets
from hetprof.tables.schema import time_zone
from hetprof.tables.values import Coded

HOURS_AHEAD = {
    **dict.fromkeys(["Z", "UT", "UTC", "GMT", "WET"], 0),
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
    **{"WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
"""Not CST, IST or BST, each of which is the name of several zones."""
_ZONE_GROUPS = {"%z": f"(?P<offset>{ZONE})", "%:z": f"(?P<offset>{ZONE})", "%Z": r"(?P<name>[a-z][\w/+\-]*|[+-]\d+)"}
_DIGITS = {"%Y": r"\d{4}", "%f": r"\d+", "%j": r"\d{1,3}", **{f"%{code}": r" ?\d\d?" for code in "dmyHIMS"}}


def parse_with_format(text: pa.Array, time_format: str, source_timezone: str | None = None) -> Times:
    """By strptime codes. `source_timezone` settles an abbreviation that several zones share."""
    pieces = _pieces(time_format)
    if not any(piece in _ZONE_GROUPS for piece in pieces):
        return Times(_clocks(text, time_format))
    try:
        found = pc.extract_regex(text, _pattern(pieces))
    except pa.ArrowInvalid:
        raise InputError(f"--time-format {time_format!r} has the same zone code twice.") from None
    groups = dict(zip([field.name for field in found.type], found.flatten(), strict=True))
    stretches = [cells for name, cells in groups.items() if name.startswith("clock")]
    without_zones = pc.binary_join_element_wise(*stretches, pa.scalar("@", text.type))
    clock = _clocks(without_zones, "".join("@" if piece in _ZONE_GROUPS else piece for piece in pieces))
    if "offset" in groups:
        return Times(clock, written_offsets(groups["offset"]))
    return Times(clock, _named_offsets(groups["name"], clock, source_timezone))


def _pieces(time_format: str) -> list[str]:
    """Codes, and the literal text between them. A literal Z, UTC or offset at the end is a zone too."""
    if not re.search("%:?[zZ]", time_format):
        time_format = re.sub(r"(?<!%)(Z|UTC|GMT|[+-]\d\d:?\d\d)$", "%z", time_format)
    return re.findall(r"%:z|%.|[^%]+|%", time_format)


def _pattern(pieces: list[str]) -> str:
    """A regular expression with a group for each zone, and for each stretch of text around them."""
    pattern = "(?i)^(?P<clock>"
    for position, piece in enumerate(pieces):
        if piece in _ZONE_GROUPS:
            pattern += f"){_ZONE_GROUPS[piece]}(?P<clock{position}>"
        elif piece.startswith("%"):
            pattern += _DIGITS.get(piece, "[ap]m" if piece == "%p" else ".+?")
        else:
            pattern += r"\s+".join(map(re.escape, re.split(r"\s+", piece)))
    return pattern + ")$"


def _clocks(text: pa.Array, time_format: str) -> np.ndarray:
    try:
        parsed = pd.to_datetime(text.to_pandas(), format=time_format, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"--time-format is not a strptime format: {error}.") from None
    return parsed.to_numpy("datetime64[us]").view(np.int64)


def _named_offsets(names: pa.Array, clock: np.ndarray, source_timezone: str | None) -> np.ndarray:
    coded = Coded.of(names)
    offsets = np.full(len(clock), NO_ZONE, np.int32)
    for code, name in enumerate(coded.values.to_pylist()):
        rows = (coded.codes == code) & (clock != NO_TIME)
        if name.upper() in HOURS_AHEAD:
            offsets[rows] = 3600 * HOURS_AHEAD[name.upper()]
        elif re.fullmatch(ZONE, name, re.IGNORECASE):
            offsets[rows] = written_offsets(pa.array([name]))[0]
        elif rows.any():
            offsets[rows] = offsets_in_zone(clock[rows], _zone_called(name, source_timezone))
    return offsets


def _zone_called(name: str, source_timezone: str | None) -> ZoneInfo:
    try:
        return time_zone(name)
    except InputError:
        if source_timezone:
            return time_zone(source_timezone)
    raise InputError(
        f"The timestamps name the zone {name!r}, which does not say where they were written. "
        "Name that place's zone with --source-timezone, such as America/Chicago or Asia/Kolkata."
    )
