"""The command line: parse, call, print. Commands import what they need when they run, so that --help is quick."""

import sys
from typing import Annotated

import typer

from hetprof import __version__
from hetprof.cli import applying, building, operating, process
from hetprof.errors import InputError, lack_of_room

app = typer.Typer(
    help="Infer user attributes from behaviour logs.",
    epilog="Example: hetprof prepare && hetprof fit --model hgat && hetprof predict",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    building.demo,
    building.prepare,
    building.fit,
    applying.predict,
    applying.embed,
    applying.evaluate,
    applying.shares,
    applying.explain,
    applying.report,
    building.compare,
    operating.forget,
    operating.serve,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hetprof {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. A mistake in the input, or a lack of memory or disk, is one message and exit status 2."""
    process.reuse_freed_memory()
    process.collect_garbage_seldom()
    process.keep_matplotlib_out_of_home()  # for every command, since some releases of LightGBM import it
    try:
        app(prog_name="hetprof")
    except Exception as error:
        message = lack_of_room(error)
        if message is None and not isinstance(error, InputError | OSError):
            raise
        print(f"Error: {message or error}", file=sys.stderr)
        sys.exit(2)
