"""Where things go when the user does not say."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hetprof import storage
from hetprof.errors import InputError
from hetprof.files import as_path
from hetprof.messages import logger
from hetprof.storage import CHECKPOINTS

DATA = Path("hetprof-data")
RUNS = Path("hetprof-runs")


def data_folder(chosen: Path | None) -> Path:
    """The chosen prepared data, or the default one."""
    if chosen is None and not DATA.exists():
        raise InputError(f"There is no {DATA} folder here. Run hetprof prepare first, or name the prepared data.")
    return chosen or DATA


def run_folder(chosen: Path | None) -> Path:
    """The chosen run, or the latest finished one."""
    if chosen is None:
        chosen = next(filter(storage.is_finished, _newest_first(RUNS)), None)
        if chosen is None:
            raise InputError(f"There is no finished run in {RUNS}. Run hetprof fit first, or name the run.")
        logger.info(f"Using the latest run, {chosen}.")
    return as_path(chosen)


def folder_for_fit(out: Path | None, model: str, *, resume: bool, runs: Path = RUNS) -> Path:
    """`out`; or else the next numbered folder, or with `resume` the latest unfinished one."""
    if out is not None:
        return as_path(out)
    if resume:
        for latest in _newest_first(runs)[:1]:
            if not storage.is_finished(latest):
                return latest
        raise InputError(f"There is no unfinished run in {runs} to resume. Name one with --out.")
    while True:
        number = max((_number(folder) for folder in _newest_first(runs)), default=0) + 1
        with suppress(FileExistsError):  # another fit took the number
            (runs / f"{number:03}-{model}").mkdir(parents=True)
            return runs / f"{number:03}-{model}"


def is_complete(run: Path) -> bool:
    """Whether it is finished, and no later fit into it was broken off."""
    return storage.is_finished(run) and not (run / CHECKPOINTS).exists()


@contextmanager
def fitting_into(run: Path, *, resume: bool, overwrite: bool) -> Iterator[None]:
    """Hold the folder for one fit. It keeps checkpoints only while the fit could resume from them."""
    overwrite = overwrite or (resume and (run / CHECKPOINTS).exists())
    with storage.writing(run, "run", overwrite=overwrite, wait=False):
        if not resume:
            shutil.rmtree(run / CHECKPOINTS, ignore_errors=True)
        try:
            yield
        except InputError:
            if storage.is_unused(run):  # the fit was refused before it began
                shutil.rmtree(run)
            raise
        shutil.rmtree(run / CHECKPOINTS, ignore_errors=True)


def _newest_first(runs: Path) -> list[Path]:
    return sorted(filter(_number, runs.glob("*")), key=_number, reverse=True)


def _number(folder: Path) -> int:
    return int(match[1]) if (match := re.match(r"(\d+)-", folder.name)) else 0
