"""Open e-commerce 1.0, crowdsourced Amazon purchase histories: amazon-purchases.csv and survey.csv."""

from pathlib import Path

import pandas as pd

from hetprof.tables.converter import Converted, run_converter

PURCHASE_COLUMNS = {
    "Survey ResponseID": "user_id",
    "ASIN/ISBN (Product Code)": "item_id",
    "Order Date": "timestamp",
    "Shipping Address State": "location_id",
    "Title": "title",
    "Category": "category",
}
SURVEY_COLUMNS = {
    "Survey ResponseID": "user_id",
    "Q-demos-gender": "gender",
    "Q-demos-age": "age",
    "Q-demos-income": "income",
}


def convert(raw: Path) -> Converted:
    purchases = _read(raw / "amazon-purchases.csv", PURCHASE_COLUMNS)
    survey = _read(raw / "survey.csv", SURVEY_COLUMNS)
    return {
        "events": purchases[["user_id", "item_id", "timestamp", "location_id"]],
        "users": survey.mask(survey == "Prefer not to say"),
        # With its repeats, so that an item whose title changed keeps the commonest.
        "items": purchases[["item_id", "title", "category"]].dropna(subset="item_id"),
    }


def _read(path: Path, columns: dict[str, str]) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype=str, usecols=list(columns), keep_default_na=False, na_values="")
    return rows[list(columns)].rename(columns=columns)


if __name__ == "__main__":
    run_converter(convert, __doc__)
