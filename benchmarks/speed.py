"""Speed beside baselines that do the same work, in one run.

python -m benchmarks.speed [hgat] [calendar] [prepare] [commands]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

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

    def beside_baseline(what: str, rate: float) -> Row:
        return what, f"{rate:,.0f} users/s", f"{baseline:,.0f} users/s in training", f"{rate / baseline:.1f}×"

    rows = []
    newcomer = events[events.user_id == "u1"].assign(user_id="new")
    for name, preset in ((f"{model}, paper", "paper"), (f"{model}, default", None)):
        profiler = hetprof.Profiler(model, preset=preset, epochs=2, settings={"refit": False}).fit(data)
        epoch = profiler.history_.iloc[-1]
        latency = statistics.median(seconds(partial(profiler.predict, newcomer)) for _ in range(30))
        rows += [
            beside_baseline(f"{name}: training", epoch.train_users / epoch.train_seconds),
            beside_baseline(
                f"{name}: predicting all users from events", shape.users / seconds(partial(profiler.predict, events))
            ),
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
        "explain": partial(model.explain, 1),
        "report": partial(model.report, folder / "report.html"),
    }
    in_python = {name: f"; in Python {seconds(call):.1f} s" for name, call in calls.items()}
    return [
        (f"hetprof {name}", f"{cost.seconds:.2f} s{in_python.get(name, '')}", "", "") for name, cost in costs.items()
    ]


def main() -> None:
    jobs: dict[str, Callable[[Path], list[Row]]] = {model: partial(networks, model) for model in PAPER_SIZES}
    jobs |= {"prepare": prepare, "commands": commands}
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
