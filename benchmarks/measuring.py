"""Timing commands, and printing tables."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def python(*arguments: object) -> Cost:
    """Wall time and peak private memory of a new Python process, on Linux.

    Private memory leaves out mapped files, which the system drops when it needs the room.
    """
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=output)
        peak = 0.0
        while process.poll() is None:
            peak = max(peak, private_gigabytes(process.pid))
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        if process.returncode:
            output.seek(0)
            sys.exit(f"{output.read()}\n{arguments} failed")
    return Cost(seconds, peak)


def private_gigabytes(process: int) -> float:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e9 if found else 0.0


def hetprof(*arguments: object) -> Cost:
    return python("-m", "hetprof", *arguments)


def markdown(table: pd.DataFrame) -> str:
    rows = [list(table.columns), ["---"] * table.shape[1], *table.fillna("").to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
