"""The PAKDD'15 gender prediction competition: trainingData.csv and trainingLabels.csv. A user is one visit."""

from pathlib import Path

import pandas as pd

from hetprof.tables.converter import Converted, run_converter


def convert(raw: Path) -> Converted:
    visits = pd.read_csv(raw / "trainingData.csv", header=None, dtype=str)
    visits.columns = ["user_id", "timestamp", "end", "views"]
    genders = pd.read_csv(raw / "trainingLabels.csv", header=None, dtype=str)[0]
    if len(genders) != len(visits):
        raise ValueError(f"labels join to visits by line, but there are {len(genders)} for {len(visits)} visits")
    views = visits.assign(views=visits["views"].str.split(";")).explode("views", ignore_index=True)
    # A view is a path from the widest category down to the product: A00001/B00001/C00001/D00001/
    levels = ["category1", "category2", "category3", "item_id"]
    views[levels] = views["views"].str.strip("/").str.split("/", expand=True)
    return {
        "events": views[["user_id", "item_id", "timestamp"]],
        "users": visits[["user_id"]].assign(gender=genders),
        "items": views[["item_id", *levels[:3]]],
    }


if __name__ == "__main__":
    run_converter(convert, __doc__)
