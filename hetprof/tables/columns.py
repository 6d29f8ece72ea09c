"""The standard columns of each table, and how the names in a header are matched to them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

REQUIRED = {
    "events": ["user_id", "item_id"],
    "users": ["user_id"],
    "items": ["item_id"],
    "locations": ["location_id"],
    "links": ["user_id", "other_user_id"],
}
OPTIONAL = {
    "events": ["timestamp", "session_id", "location_id", "event_type", "weight", "utc_offset"],
    "users": [],
    "items": ["title"],
    "locations": ["country", "region", "city", "latitude", "longitude", "timezone"],
    "links": [],
}
STANDARD = {table: REQUIRED[table] + OPTIONAL[table] for table in REQUIRED}


def name_key(name: str) -> str:
    """What is left of a column name without its letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def spellings(table: str, standard: str, mapping: Mapping[str, str]) -> list[str]:
    """What a standard column may be called in this table, the most specific name first."""
    return [mapping[key] for key in (f"{table}.{standard}", standard) if key in mapping] + [standard]


def find_column(header: Sequence[str], names: Iterable[str]) -> str | None:
    """The header's spelling of the first of these names that it holds."""
    for name in names:
        if name in header:
            return name
        key = name_key(name)
        for column in header:
            if name_key(column) == key:
                return column
    return None
