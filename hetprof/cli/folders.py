"""Where things go when the user does not say, and what may be written over."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from hetprof import storage
from hetprof.errors import InputError
from hetprof.messages import logger

DATA = Path("hetprof-data")
RUNS = Path("hetprof-runs")
CHECKPOINTS = "checkpoints"


def data_folder(chosen: Path | None) -> Path:
    if chosen is None and not DATA.exists():
        raise InputError(f"There is no {DATA} folder here. Run hetprof prepare first, or name the prepared data.")
    return chosen or DATA


def run_folder(chosen: Path | None) -> Path:
    if chosen is None:
        chosen = next(filter(storage.is_finished, _newest_first(RUNS)), None)
        if chosen is None:
            raise InputError(f"There is no finished run in {RUNS}. Run hetprof fit first, or name the run.")
        logger.info(f"Using the latest run, {chosen}.")
    return chosen


def start_run(out: Path | None, model: str, *, resume: bool, overwrite: bool, runs: Path = RUNS) -> Path:
    """The folder for a fit, reserved. It holds checkpoints only where the fit is to resume from them."""
    if out is None and resume:
        out = next((folder for folder in _newest_first(runs)[:1] if not storage.is_finished(folder)), None)
        if out is None:
            raise InputError(f"There is no unfinished run in {runs} to resume. Name one with --out.")
    while out is None:
        number = max((_number(folder) for folder in _newest_first(runs)), default=0) + 1
        try:
            (runs / f"{number:03}-{model}").mkdir(parents=True)
            out = runs / f"{number:03}-{model}"
        except FileExistsError:  # another fit took the number
            continue
    storage.reserve(out, "run", overwrite=overwrite or (resume and (out / CHECKPOINTS).exists()))
    if not resume:
        shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
    return out


def release_if_unused(run: Path) -> None:
    """Leave nothing behind from a fit that was refused before it began."""
    if list(run.iterdir()) == [run / storage.MANIFEST] and not storage.is_finished(run):
        shutil.rmtree(run)


def check_output(out: Path, inputs: Iterable[list[str] | None]) -> None:
    from hetprof.tables import check_output_path, source_paths

    check_output_path(out)
    if out.exists() and any(out.samefile(path) for source in inputs if source for path in source_paths(source)):
        raise InputError(f"{out} is one of the inputs. Choose another --out.")
    if any(
        (folder.parent / storage.MANIFEST).exists() and folder.name.startswith("store-")
        for folder in out.resolve().parents
    ):
        raise InputError(f"{out} is inside a run or prepared data. Choose another --out.")


def _newest_first(runs: Path) -> list[Path]:
    return sorted(filter(_number, runs.glob("*")), key=_number, reverse=True)


def _number(folder: Path) -> int:
    return int(match[1]) if (match := re.match(r"(\d+)-", folder.name)) else 0
