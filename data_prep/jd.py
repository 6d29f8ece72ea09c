"""JD.com clicks and orders, the data of the HGAT paper: user, item_info, user_click and user_order."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from hetprof.tables.converter import Converted, run_converter

ITEM_COLUMNS = {
    "seg_name": "title",
    "cid1": "category1",
    "cid2": "category2",
    "cid3": "category3",
    "brand_code": "brand",
}


def convert(raw: Path) -> Converted:
    users = pd.read_csv(raw / "user", dtype=str, usecols=["user_id", "gender", "age_range"])
    return {"events": _events(raw), "users": users.rename(columns={"age_range": "age"}), "items": _items(raw)}


def _events(raw: Path) -> Iterator[pd.DataFrame]:
    for kind in ("click", "order"):
        for rows in _chunks(raw / f"user_{kind}", ["user_id", "item_id", "datetime"]):
            yield rows.rename(columns={"datetime": "timestamp"}).assign(event_type=kind)


def _items(raw: Path) -> Iterator[pd.DataFrame]:
    for rows in _chunks(raw / "item_info", ["item_id", *ITEM_COLUMNS, "price"]):
        yield rows.rename(columns=ITEM_COLUMNS)


def _chunks(path: Path, columns: list[str]) -> Iterator[pd.DataFrame]:
    """The full files have tens of millions of rows."""
    with pd.read_csv(path, dtype="string", usecols=columns, chunksize=1_000_000) as chunks:
        yield from (chunk[columns] for chunk in chunks)


if __name__ == "__main__":
    run_converter(convert, __doc__)
