"""MovieLens 1M: ratings.dat, users.dat and movies.dat."""

from pathlib import Path

import pandas as pd

from hetprof.tables.converter import Converted, run_converter

AGE_BANDS = {"1": "Under 18", "18": "18-24", "25": "25-34", "35": "35-44", "45": "45-49", "50": "50-55", "56": "56+"}


def convert(raw: Path) -> Converted:
    users = _read(raw / "users.dat", ["user_id", "gender", "age", "occupation", "zip"]).drop(columns="zip")
    return {
        "events": _read(raw / "ratings.dat", ["user_id", "item_id", "weight", "timestamp"]),
        "users": users.assign(age=users["age"].map(AGE_BANDS)),
        "items": _read(raw / "movies.dat", ["item_id", "title", "genre"]),
    }


def _read(path: Path, names: list[str]) -> pd.DataFrame:
    with path.open(encoding="latin-1") as lines:
        return pd.DataFrame([line.strip().split("::") for line in lines if line.strip()], columns=names)


if __name__ == "__main__":
    run_converter(convert, __doc__)
