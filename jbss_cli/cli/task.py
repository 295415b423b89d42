from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Output, SavedResult, takes
from jbss_cli.options import Task


@takes(*fields(Task), "overwrite")
def command(
    result: SavedResult,
    more: Annotated[
        list[str] | None, Argument(help="Further --events, as a shell lists them.")
    ] = None,
    output: Output = Path("jbss_task"),
    **options: Any,
) -> object:
    """Fit events to the time courses, and rank components by task fit."""
    if more:
        options["events"] = [*options.get("events", ()), *more]
    with display.progress_bars() as progress:
        found = jbss_cli.task(result, output, progress=progress, **options)
    display.print_rows(found["components"])
    display.print_facts(
        {"Conditions": ", ".join(found["conditions"]), "Report": output / "report.html"}
    )
    return found
