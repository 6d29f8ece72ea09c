"""The command line of a script that turns a raw download into hetprof's tables."""

import argparse
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from hetprof.tables.columns import REQUIRED
from hetprof.tables.write import write_table

Converted = Mapping[str, pd.DataFrame | Iterable[pd.DataFrame]]
"""Table name -> its rows, whole or in chunks."""


def run_converter(
    convert: Callable[[Path], Converted], description: str | None, event_features: Sequence[str] = ()
) -> None:
    """Convert the folder that the arguments name, and print the command that prepares the result."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("raw", type=Path, help="the folder of the download")
    parser.add_argument("out", type=Path, help="the folder for the tables, which are written as Parquet")
    arguments = parser.parse_args()
    command = ["hetprof", "prepare"]
    try:
        for name, rows in convert(arguments.raw).items():
            path = arguments.out / f"{name}.parquet"
            write_table([rows] if isinstance(rows, pd.DataFrame) else rows, path)
            command += [f"--{name}", str(path)] if name in REQUIRED else []
    except OSError as error:
        parser.error(str(error))
    except (KeyError, ValueError) as error:
        parser.error(f"{arguments.raw} is not laid out as this data set is: {error}")
    print(shlex.join([*command, *(f"--event-feature={name}" for name in event_features)]))
