"""The layout that the CalendarGNN authors' code reads: tab-separated files with .csv names."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from hetprof.tables.converter import Converted, run_converter

YEAR = 2018
"""The files give only the month and day."""


def convert(raw: Path) -> Converted:
    sessions = pd.DataFrame(_pairs(raw / "user2sessions.csv"), columns=["user_id", "session_id", "location_id"])
    views = pd.DataFrame(_pairs(raw / "session2items.csv"), columns=["session_id", "item_id", "timestamp"])
    views["timestamp"] = f"{YEAR}-" + views["timestamp"].str[: len("MM-DDTHH:MM:SS")]
    users = _info(raw / "users_info.csv", "user_id").set_axis(["user_id", "gender", "age", "income"], axis=1)
    return {
        # Views of a session that no user has are kept, so that `prepare` counts them.
        "events": views.merge(sessions, how="left", on="session_id"),
        "users": users.assign(income=users["income"].mask(users["income"] == "0")),
        "items": _info(raw / "items_info.csv", "item_id"),
        "locations": _info(raw / "locations_info.csv", "location_id"),
    }


def _pairs(path: Path) -> Iterator[list[str]]:
    """Each line is an id, then any number of fields of the form "a,b"."""
    with path.open(encoding="utf-8-sig") as lines:
        for line in lines:
            owner, *fields = line.strip().split("\t")
            yield from ([owner, *field.split(",", 1)] for field in fields)


def _info(path: Path, id_column: str) -> pd.DataFrame:
    rows = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False, na_values="")
    return rows.rename(columns={rows.columns[0]: id_column})


if __name__ == "__main__":
    run_converter(convert, __doc__)
