"""Held-out ROC AUC of models on any folders of tables, as a lead over the better of `linear` and `trees`.

    python -m benchmarks.accuracy FOLDER... [--model hgat] [--model hgat:paper] [--model hgat:damping=false]

A folder holds events, users and optionally items, locations and links, in any format, with class labels.
Labelled users are cut into five folds. A model sees every event, and the labels of the other four folds.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import hetprof
from benchmarks.measuring import markdown
from hetprof.comparison import profiler_named
from hetprof.messages import quiet
from hetprof.prepared import active_labels
from hetprof.tables import Schema
from hetprof.tables.rejections import Rejections
from hetprof.tables.table import Table
from hetprof.training.verdicts import RIVALS

TABLES = ("events", "users", "items", "locations", "links")


def prepare_folder(folder: Path, labels: bool = True) -> hetprof.Dataset:
    """Every other column of the events is a feature."""
    files = {name: file for name in TABLES for file in folder.glob(f"{name}.*") if labels or name != "users"}
    features = Table.open("events", files["events"], Schema(), Rejections()).other_columns()
    return hetprof.prepare(**files, event_features=features)


def score_folder(folder: Path, specs: list[str], folds: int) -> list[dict[str, object]]:
    data = prepare_folder(folder)
    users, labels = active_labels(data.behaviour, data.labels)
    labels = labels[data.behaviour.event_counts[users] > 0]
    rows = []
    for train, _ in list(KFold(5, shuffle=True, random_state=0).split(labels))[:folds]:
        for spec in specs:
            start = time.perf_counter()
            model = profiler_named(spec, test_size=0).fit(data, labels.iloc[train])
            seconds = time.perf_counter() - start
            table = model.evaluate(data)
            for row in table[table.model == model.model].itertuples():
                task = f"{folder.name} {row.target}"
                rows.append({"model": spec, "task": task, "auc": 100 * row.auc, "seconds": seconds})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", action="append", help="NAME[:paper][:SETTING=VALUE]...; repeatable")
    parser.add_argument("--folds", type=int, default=5, help="how many of the five to run")
    options = parser.parse_args()
    specs = list(dict.fromkeys([*RIVALS, *(options.model or ["auto", "hgat", "calendar"])]))
    with quiet():
        results = pd.DataFrame(
            [row for folder in options.folders for row in score_folder(folder, specs, options.folds)]
        )
    auc, seconds = (results.pivot_table(figure, "model", "task", sort=False) for figure in ("auc", "seconds"))
    lead = auc - auc.loc[list(RIVALS)].max()
    table = lead.assign(mean=lead.mean(axis=1), worst=lead.min(axis=1)).map("{:+.1f}".format)
    for name in RIVALS:
        table.loc[name] = [*auc.loc[name].map("{:.1f}".format), "", ""]
    print(markdown(table.assign(**{"slowest fit, s": np.ceil(seconds.max(axis=1)).astype(int)}).reset_index()))


if __name__ == "__main__":
    main()
