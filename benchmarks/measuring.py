"""Timing commands, and printing tables."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import pandas as pd


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def python(*arguments: object) -> Cost:
    """Wall time and peak resident memory of a new Python process."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            output.seek(0)
            sys.exit(f"{output.read()}\n{arguments} failed")
    return Cost(seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def hetprof(*arguments: object) -> Cost:
    return python("-m", "hetprof", *arguments)


def markdown(table: pd.DataFrame) -> str:
    rows = [list(table.columns), ["---"] * table.shape[1], *table.fillna("").to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
