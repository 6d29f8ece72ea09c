"""Time and peak memory of each command on large and awkward logs.

    python -m benchmarks.scale [SHAPE...]

A fit is one epoch over a fifth of the users (20,000 at most), with validation, the baselines and saving.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.logs import Shape, write_log
from benchmarks.measuring import hetprof, markdown

SHAPES = {
    "1m": Shape(10_000, 1_000_000, 130_000, words=50_000, labelled=2_000),
    "10m": Shape(100_000, 10_000_000, 1_300_000, words=50_000),
    "jd": Shape(100_000, 53_000_000, 6_900_000, words=200_000),
    "many-users": Shape(1_000_000, 3_000_000, 100_000),
    "common-item": Shape(100_000, 900_000, 100_000, common_item=True),
    "heavy-user": Shape(10_000, 1_300_000, 100_000, heavy_user_events=1_000_000, labelled=2_000),
}


def measure(shape: Shape, folder: Path) -> dict[str, str]:
    costs = {"prepare": hetprof("prepare", *write_log(shape, folder), "--out", folder / "data")}
    for model in ("hgat", "calendar"):
        options = ["--model", model, "--epochs", 1, "--set", "refit=false", "--out", folder / model]
        costs[f"fit {model}"] = hetprof("fit", folder / "data", *options)
        costs[f"predict {model}"] = hetprof("predict", folder / model, "--out", folder / "predictions.parquet")
    return {command: str(cost) for command, cost in costs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    rows = []
    for name in parser.parse_args().shapes or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append({"log": name} | measure(SHAPES[name], Path(folder)))
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
