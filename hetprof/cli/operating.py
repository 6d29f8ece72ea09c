"""The commands of a model in production."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hetprof.cli import options as o
from hetprof.files import as_path
from hetprof.messages import logger


def forget(
    folders: Annotated[
        list[Path] | None,
        Argument(metavar="[FOLDER]...", help="Runs and prepared data. [default: the runs' data, or hetprof-data]"),
    ] = None,
    user: Annotated[list[str] | None, Option(metavar="ID", help="A user to remove; repeatable.")] = None,
    users: Annotated[
        list[str] | None, Option(metavar="FILE", help="A table with user_id, or a file with an id on each line.")
    ] = None,
    data: Annotated[list[Path] | None, Option(metavar="DATA", help="Prepared data; repeatable.")] = None,
    run: Annotated[list[Path] | None, Option(metavar="RUN", help="A run; repeatable.")] = None,
    mapping: o.Map = None,
    modules: o.Modules = None,
) -> None:
    """Remove people from prepared data and runs, for good.

    Example: hetprof forget --user 17 hetprof-data hetprof-runs/*
    """
    from hetprof import erasure, storage
    from hetprof.assignments import pairs
    from hetprof.cli import folders as defaults
    from hetprof.tables.id_lists import read_ids

    named = [as_path(folder) for folder in (*(folders or ()), *(data or ()), *(run or ()))]
    named = named or [defaults.data_folder(None)]
    erasure.forget([*(user or ()), *read_ids(users or [], pairs(mapping, "--map"), erasure.schemas_of(named))], *named)
    cleaned = {folder.resolve() for folder in named}
    others = [own for own in sorted(defaults.RUNS.glob("*")) if (own / storage.MANIFEST).exists()]
    if others := [own for own in others if own.resolve() not in cleaned]:
        logger.warning(f"These runs were not named, and may still know the users: {' '.join(map(str, others))}")


def serve(
    run: o.RunFolder = None,
    host: Annotated[str, Option(help="Any but a loopback address needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    token: Annotated[
        str | None, Option(help="What requests must bear. Prefer the variable HETPROF_TOKEN, which ps does not show.")
    ] = None,
    max_body: Annotated[int, Option(min=1, metavar="BYTES", help="The largest request.")] = 10_000_000,
    device: o.Device = None,
    modules: o.Modules = None,
) -> None:
    """Answer requests over HTTP: events in, and predictions, embeddings or explanations out.

    Example: hetprof serve --port 8000
    """
    import hetprof
    from hetprof.cli import folders
    from hetprof.service import server

    token = token or os.environ.get("HETPROF_TOKEN") or None
    with server.listening(host, port, token) as listener:
        server.serve(hetprof.load(folders.run_folder(run), device or "cpu"), listener, token, max_body)
