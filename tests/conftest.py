import io
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import pytest

# The process that leads the workers imports DGL to show a warning of theirs. On Python 3.12 that needs hetprof first.
import hetprof  # noqa: F401


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder, and checks its exit status."""
    from hetprof.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["hetprof", *map(str, arguments)])
        with (
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
            pytest.raises(SystemExit) as stop,
        ):
            main()
        assert stop.value.code == status, err.getvalue()
        return SimpleNamespace(out=out.getvalue(), err=err.getvalue())

    yield run
    logging.getLogger("hetprof").setLevel(logging.INFO)
