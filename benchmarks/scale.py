"""Time and peak memory of each command on large and awkward logs.

    python -m benchmarks.scale [SHAPE...] [--model hgat]

A fifth of the users have labels, 20,000 at most. A fit of auto is whole, and that of a network is one epoch.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.logs import Shape, write_log
from benchmarks.measuring import hetprof, markdown

SHAPES = {
    "1m": Shape(10_000, 1_000_000, 130_000, words=50_000, labelled=2_000, signal=0.2),
    "10m": Shape(100_000, 10_000_000, 1_300_000, words=50_000, signal=0.2),
    "53m": Shape(100_000, 53_000_000, 6_900_000, words=200_000, signal=0.2),
    "150m": Shape(2_000_000, 150_000_000, 1_000_000, signal=0.2),
    "many-users": Shape(1_000_000, 3_000_000, 100_000),
    "common-item": Shape(100_000, 900_000, 100_000, common_item=True),
    "heavy-user": Shape(10_000, 1_300_000, 100_000, heavy_user_events=1_000_000, labelled=2_000),
}


def measure(shape: Shape, models: list[str], folder: Path) -> dict[str, str]:
    costs = {"prepare": hetprof("prepare", *write_log(shape, folder), "--out", folder / "data")}
    for model in models:
        brief = [] if model == "auto" else ["--epochs", 1, "--set", "refit=false"]
        costs[f"fit {model}"] = hetprof("fit", folder / "data", "--model", model, *brief, "--out", folder / model)
        costs[f"predict {model}"] = hetprof("predict", folder / model, "--out", folder / "predictions.parquet")
    return {command: str(cost) for command, cost in costs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    parser.add_argument("--model", action="append", help="repeatable; by default auto")
    arguments = parser.parse_args()
    rows = []
    for name in arguments.shapes or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append({"log": name} | measure(SHAPES[name], arguments.model or ["auto"], Path(folder)))
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
