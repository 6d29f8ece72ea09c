"""Online Retail, a year of a gift wholesaler's invoices: "Online Retail.xlsx", or the same as CSV.

The last 90 days only give the labels: whether a customer bought again, and for how much.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from hetprof.tables.converter import Converted, run_converter

COLUMNS = {
    "CustomerID": "user_id",
    "StockCode": "item_id",
    "InvoiceDate": "timestamp",
    "InvoiceNo": "session_id",
    "Quantity": "quantity",
    "UnitPrice": "price",
    "Description": "title",
}
SPEND_BANDS = {"under 400": -np.inf, "400 to 1000": 400, "over 1000": 1000}
LABEL_DAYS = 90


def convert(raw: Path) -> Converted:
    path = raw if raw.is_file() else next(raw.glob("Online*Retail.*"), raw / "Online Retail.xlsx")
    read = pd.read_excel if path.suffix == ".xlsx" else pd.read_csv
    rows = read(path, dtype=str, usecols=list(COLUMNS)).rename(columns=COLUMNS)
    rows = rows.dropna(subset="user_id")  # guests
    rows["user_id"] = rows["user_id"].str.removesuffix(".0")
    rows["timestamp"] = pd.to_datetime(rows["timestamp"])
    rows["quantity"] = pd.to_numeric(rows["quantity"])
    rows["amount"] = rows["quantity"] * pd.to_numeric(rows["price"])
    is_later = rows["timestamp"] > rows["timestamp"].max() - pd.Timedelta(days=LABEL_DAYS)
    history = rows[~is_later]
    later = rows[is_later]

    customers = pd.Index(history["user_id"].unique(), name="user_id")
    bought = customers.isin(later["user_id"][later["quantity"] > 0])
    spent = later.groupby("user_id")["amount"].sum().reindex(customers, fill_value=0)
    users = {
        "churn": pd.Series(np.where(bought, "no", "yes"), customers),
        "spend": pd.cut(spent, [*SPEND_BANDS.values(), np.inf], right=False, labels=list(SPEND_BANDS)).where(bought),
    }
    return {
        "events": history[["user_id", "item_id", "timestamp", "session_id", "quantity", "amount"]],
        "users": pd.DataFrame(users).reset_index(),
        "items": rows[["item_id", "title"]],  # with its repeats, so that the commonest title is kept
        "later-events": later[["user_id", "item_id", "timestamp", "session_id", "quantity", "amount"]],
    }


if __name__ == "__main__":
    run_converter(convert, __doc__, event_features=["quantity", "amount"])
