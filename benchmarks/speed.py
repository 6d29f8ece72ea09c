"""Speed beside baselines that do the same work, in one run.

python -m benchmarks.speed [hgat] [calendar] [prepare] [commands] [small]
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import hetprof
from benchmarks import measuring
from benchmarks.logs import Shape, write_log
from benchmarks.stock_networks import StockCalendar, StockHGAT, training_rate
from hetprof.messages import logger

PAPER_SIZES = {
    "hgat": (StockHGAT, Shape(54_161, 817_136, 203_712, 10_218, 8, skew=1, links=1_350_000, labelled=3_000)),
    "calendar": (StockCalendar, Shape(3_000, 3_000 * 62 * 3, 7_984, skew=1, locations=7_393, labelled=1_200)),
}
PANDAS_SCRIPT = """
import sys, pandas as pd
log = pd.read_csv(sys.argv[1], parse_dates=["timestamp"])
for column in ("user_id", "item_id"):
    log[column] = log[column].factorize()[0]
log = log.sort_values(["user_id", "timestamp"])
log["session"] = (log.user_id.diff().ne(0) | log.timestamp.diff().gt(pd.Timedelta(minutes=30))).cumsum()
log.to_parquet(sys.argv[1] + ".sessions")
log.value_counts(["user_id", "item_id"], sort=False).reset_index().to_parquet(sys.argv[1] + ".pairs")
"""

Row = tuple[str, str, str, str]


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def networks(model: str, folder: Path) -> list[Row]:
    stock, shape = PAPER_SIZES[model]
    measuring.hetprof("prepare", *write_log(shape, folder), "--out", folder / "data")
    data = hetprof.Dataset.load(folder / "data")
    events = pd.read_parquet(folder / "events.parquet")
    baseline = training_rate(stock, data)

    rows = []
    newcomer = events[events.user_id == "u1"].assign(user_id="new")
    for name, preset in ((f"{model}, paper", "paper"), (f"{model}, default", None)):
        profiler = hetprof.Profiler(model, preset=preset, epochs=2, settings={"refit": False}).fit(data)
        epoch = profiler.history_.iloc[-1]
        training = epoch.train_users / epoch.train_seconds
        predicting = shape.users / seconds(partial(profiler.predict, events))
        latency = statistics.median(seconds(partial(profiler.predict, newcomer)) for _ in range(30))
        # Only the published network does the baseline's work.
        beside = (f"{baseline:,.0f} users/s", f"{training / baseline:.1f}×") if preset else ("", "")
        rows += [
            (f"{name}: training", f"{training:,.0f} users/s", *beside),
            (f"{name}: predicting all users from events", f"{predicting:,.0f} users/s", "", ""),
            (f"{name}: one new user", f"{1000 * latency:.0f} ms", "", ""),
        ]
    return rows


def prepare(folder: Path) -> list[Row]:
    events, _ = write_log(Shape(100_000, 10_000_000, 1_000_000, extension="csv"), folder)
    ours = measuring.hetprof("prepare", events, "--out", folder / "data")
    theirs = measuring.python("-c", PANDAS_SCRIPT, folder / "events.csv")
    return [("prepare, 10M CSV events", str(ours), str(theirs), f"{theirs.seconds / ours.seconds:.1f}×")]


def commands(folder: Path) -> list[Row]:
    """On the example: each command, beside its Python call in a process that is already running."""
    data = folder / "data"
    run = folder / "run"
    costs = {
        "--help": measuring.hetprof("--help"),
        "prepare": measuring.hetprof("prepare", "--out", data),
        "fit": measuring.hetprof("fit", data, "--out", run),
        "predict": measuring.hetprof("predict", run, "--out", folder / "out.csv"),
        "embed": measuring.hetprof("embed", run, "--out", folder / "out.parquet"),
        "evaluate": measuring.hetprof("evaluate", run),
        "shares": measuring.hetprof("shares", run),
        "explain": measuring.hetprof("explain", run, "--user", 1),
        "report": measuring.hetprof("report", run),
    }
    model = hetprof.load(run)
    calls: dict[str, Callable[[], object]] = {
        "prepare": hetprof.prepare,
        "fit": partial(hetprof.Profiler().fit, model.run.data),
        "predict": model.predict,
        "embed": model.embed,
        "evaluate": model.evaluate,
        "shares": model.shares,
        "explain": partial(model.explain, 1),
        "report": partial(model.report, folder / "report.html"),
    }
    in_python = {name: f"; in Python {seconds(call):.1f} s" for name, call in calls.items()}
    return [
        (f"hetprof {name}", f"{cost.seconds:.2f} s{in_python.get(name, '')}", "", "") for name, cost in costs.items()
    ]


def small(folder: Path) -> list[Row]:
    """`compare` on 500 users with 21 events each and one thread, and `predict` for one of them."""
    rows = []
    one_thread = {"OMP_NUM_THREADS": "1"}
    for signal, strength in (("no", 0), ("a clear", 0.4)):
        tables = hetprof.datasets.planted(users=500, sessions=7, strength=strength)
        hetprof.prepare(**tables, labels="group").save(folder / "data")
        with patch.dict(os.environ, one_thread):
            cost = measuring.hetprof("compare", folder / "data")
        rows.append((f"hetprof compare, 500 users, {signal} signal", f"{cost.seconds:.1f} s", "", ""))
    tables["events"].head(21).to_csv(folder / "one.csv", index=False)
    for model in ("auto", "hgat", "calendar"):
        measuring.hetprof("fit", folder / "data", "--model", model, "--test-size", 0.2, "--out", folder / model)
        cost = measuring.hetprof("predict", folder / model, "--events", folder / "one.csv", "--out", folder / "out.csv")
        rows.append((f"hetprof predict, one user, {model}", f"{cost.seconds:.2f} s", "", ""))
    return rows


def main() -> None:
    jobs: dict[str, Callable[[Path], list[Row]]] = {model: partial(networks, model) for model in PAPER_SIZES}
    jobs |= {"prepare": prepare, "commands": commands, "small": small}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", help=", ".join(jobs))
    logger.setLevel("ERROR")
    rows = []
    for name in parser.parse_args().jobs or jobs:
        with tempfile.TemporaryDirectory() as folder:
            rows += jobs[name](Path(folder))
    print(measuring.markdown(pd.DataFrame(rows, columns=["what", "hetprof", "baseline", "ratio"])))


if __name__ == "__main__":
    main()
