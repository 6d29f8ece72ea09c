"""DGL, imported so that it prints nothing, writes nothing and leaves the process as it was."""

import os
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def _without_traces() -> Iterator[None]:
    chosen_by_user = "DGLBACKEND" in os.environ
    # Without this, DGL's first import prints a notice and writes to the home folder.
    os.environ.setdefault("DGLBACKEND", "pytorch")
    random_state = random.getstate()
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # of docstrings, until compiled
            yield
    finally:
        random.setstate(random_state)
        if not chosen_by_user:
            del os.environ["DGLBACKEND"]


with _without_traces():
    import dgl
    import dgl.nn

    with suppress(ImportError):  # DGL or scikit-learn imports it sooner or later, and it then draws a random number
        import rich.style  # noqa: F401

__all__ = ["dgl"]
