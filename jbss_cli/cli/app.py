"""The `jbss` command. Commands load their work only when they run, so help is instant."""

import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from jbss_cli.cli.display import complain
from jbss_cli.errors import JbssError, UsageError
from jbss_cli.version import __version__

_COMMANDS = (
    "run", "bids", "apply", "inspect", "report", "stability", "stats", "export", "score", "demo",
    "hybrid", "compare", "experiment", "mask", "reduce",
)  # fmt: skip

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in _COMMANDS:
    app.command(_name)(import_module(f"{__package__}.{_name}").command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jbss {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Joint blind source separation of multi-subject fMRI. Try `jbss demo`."""


def main() -> None:
    # A batch system's SIGTERM should clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="jbss")
    except JbssError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = os.strerror(error.errno) if error.errno else error
        complain(f"{place}{cause}. Check the output's disk and permissions.")
        sys.exit(1)
    except MemoryError:
        complain("Out of memory. Give a --max-memory that this machine can provide.")
        sys.exit(1)
