"""Small logs and fitted models that several tests share."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import hetprof
from hetprof.datasets import planted
from hetprof.models import MODELS

BUILT_IN = {
    name: model for name, model in MODELS.items() if getattr(model, "module", model).__module__.startswith("hetprof")
}


def rich_tables(users=90, seed=0):
    """Every optional column, with the gaps that real tables have."""
    rng = np.random.default_rng(seed)
    tables = planted("items", users=users, sessions=5, seed=seed)
    events, items, labels = tables["events"], tables["items"], tables["users"]
    events["event_type"] = rng.choice(["click", "order"], len(events), p=[0.7, 0.3])
    events["weight"] = rng.choice([0.0, 1, 2, 5], len(events), p=[0.05, 0.6, 0.25, 0.1])
    events.loc[rng.random(len(events)) < 0.1, "location_id"] = None
    items["price"] = rng.random(len(items)) * 50
    items["tags"] = ["new|sale", "sale", None, "new|eco|sale"] * (len(items) // 4)
    items.loc[::7, "title"] = None
    items.loc[::21, ["category", "price", "tags"]] = None
    labels.loc[::9, "tier"] = None
    labels.loc[::11, "spend"] = None
    locations = {
        "location_id": ["p0", "p1", "p2", "p3", "p4"],
        "country": ["NL", "NL", "BE", "BE", None],
        "region": ["Utrecht", None, "Namur", "Liège", None],
        "city": ["Zeist", "Delft", None, "Huy", None],
        "latitude": [52.09, 52.01, 50.47, 50.52, None],
        "longitude": [5.23, 4.36, 4.87, 5.24, None],
    }
    return {"events": events.sample(frac=0.8, random_state=0), "users": labels[:-10], "items": items[:-5]} | {
        "locations": pd.DataFrame(locations)
    }


@cache
def rich_data():
    return hetprof.prepare(**rich_tables(), word_dimensions=12)


@cache
def planted_data(signal, **options):
    return hetprof.prepare(**planted(signal, **options), word_dimensions=32)


@cache
def fitted(signal, model, epochs=10, **options):
    """Trained for the target `group`, with a large test split."""
    profiler = hetprof.Profiler(model, ["group"], test_size=0.3, epochs=epochs, settings={"refit": False})
    return profiler.fit(planted_data(signal, **options))


def score(profiler, metric="auc", target="group", model=None):
    return profiler.metrics_.set_index(["target", "model"]).loc[(target, model or profiler.model), metric]


def write_tables(tables, folder):
    """The arguments of `hetprof prepare` for these tables."""
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [f"--{name}={folder / name}.csv" for name in tables]


def stored_text(folder):
    """All that can be read in a folder's files. Parquet is compressed, and numbers are binary, so those are decoded."""
    texts = []
    for path in sorted(own for own in Path(folder).rglob("*") if own.is_file()):
        if path.suffix == ".parquet":
            table = pq.read_table(path)
            texts += [str(table.to_pydict())]
            texts += [str(own.dictionary.to_pylist()) for c in table for own in c.chunks if hasattr(own, "dictionary")]
        elif path.suffix == ".npy":
            texts.append(str(np.load(path).tolist()))
        elif path.suffix != ".safetensors":
            texts.append(path.read_text("utf-8"))
    return "\n".join(texts)
