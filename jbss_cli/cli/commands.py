"""The table of commands. Each loads its work only when it runs, so help is instant."""

from importlib import import_module
from typing import Annotated

import typer

from jbss_cli.cli.shared import for_pipelines
from jbss_cli.version import __version__

_COMMANDS = (
    "run", "bids", "apply", "inspect", "report", "figure", "stability", "stats", "task",
    "connectivity", "project", "export", "score", "demo", "hybrid", "compare", "experiment",
    "mask", "reduce",
)  # fmt: skip

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in _COMMANDS:
    _command = import_module(f"{__package__}.{_name}").command
    # Given here, a summary is wrapped and not cut short.
    app.command(_name, short_help=(_command.__doc__ or "").partition("\n")[0])(
        for_pipelines(_command)
    )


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
