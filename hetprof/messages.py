"""Messages and progress bars: on stderr, and silenced through the "hetprof" logger's level."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _CurrentStderr(logging.Handler):
    """Looks stderr up at each message, since progress bars and notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


logger = logging.getLogger("hetprof")
logger.addHandler(_CurrentStderr())
logger.propagate = False
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


@contextmanager
def quiet() -> Iterator[None]:
    """Show warnings only."""
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[str], None]]:
    """A bar of `total` steps. Call what it yields after each step, with a status text."""
    from tqdm import tqdm

    # A text bar needs no widget extension in Jupyter; in a log file it would only be noise.
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    shown = watched and logger.isEnabledFor(logging.INFO)
    with tqdm(desc=title, total=total, leave=False, disable=not shown, delay=0.5) as bar:

        def advance(status: str) -> None:
            bar.set_postfix_str(status, refresh=False)
            bar.update()

        yield advance


@contextmanager
def collected() -> Iterator[list[str]]:
    """Keep warnings in a list, and show nothing."""
    warnings: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return False

    logger.addFilter(keep)
    try:
        yield warnings
    finally:
        logger.removeFilter(keep)
