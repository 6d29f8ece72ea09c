"""Ta-Feng grocery transactions: ta_feng_all_months_merged.csv."""

from pathlib import Path

import pandas as pd

from hetprof.tables.converter import Converted, run_converter

COLUMNS = {
    "CUSTOMER_ID": "user_id",
    "PRODUCT_ID": "item_id",
    "TRANSACTION_DT": "timestamp",
    "AGE_GROUP": "age",
    "PRODUCT_SUBCLASS": "category",
}


def convert(raw: Path) -> Converted:
    path = raw if raw.is_file() else raw / "ta_feng_all_months_merged.csv"
    rows = pd.read_csv(path, dtype=str, usecols=list(COLUMNS)).rename(columns=COLUMNS)
    rows["timestamp"] = pd.to_datetime(rows["timestamp"], format="%m/%d/%Y")
    return {
        "events": rows[["user_id", "item_id", "timestamp"]],
        "users": rows[["user_id", "age"]].drop_duplicates(),
        "items": rows[["item_id", "category"]],  # with its repeats, so that the commonest category is kept
    }


if __name__ == "__main__":
    run_converter(convert, __doc__)
