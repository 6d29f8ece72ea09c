"""MovieLens 100K: u.data, u.user, u.item and u.genre."""

import csv
from pathlib import Path

import pandas as pd

from hetprof.tables.converter import Converted, run_converter


def convert(raw: Path) -> Converted:
    genres = _read(raw / "u.genre", "|", ["name", "flag"]).sort_values("flag", key=pd.to_numeric)["name"].tolist()
    movies = _read(raw / "u.item", "|", ["item_id", "title", "date", "video_date", "url", *genres])
    movies["genre"] = ["|".join(genre for genre in genres if row[genre] == "1") for row in movies.to_dict("records")]
    return {
        "events": _read(raw / "u.data", "\t", ["user_id", "item_id", "weight", "timestamp"]),
        "users": _read(raw / "u.user", "|", ["user_id", "age", "gender", "occupation", "zip"]).drop(columns="zip"),
        "items": movies[["item_id", "title", "genre"]],
    }


def _read(path: Path, delimiter: str, names: list[str]) -> pd.DataFrame:
    rows = pd.read_csv(
        path, sep=delimiter, header=None, dtype=str, encoding="latin-1", quoting=csv.QUOTE_NONE, keep_default_na=False
    )
    return rows.set_axis(names, axis=1)


if __name__ == "__main__":
    run_converter(convert, __doc__)
