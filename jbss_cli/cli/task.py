from dataclasses import fields
from pathlib import Path
from typing import Any

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Output, SavedResult, takes
from jbss_cli.options import Task


@takes(*fields(Task), "overwrite")
def command(result: SavedResult, output: Output = Path("jbss_task"), **options: Any) -> object:
    """Fit events to the time courses, and rank components by task fit."""
    with display.progress_bars() as progress:
        found = jbss_cli.task(result, output, progress=progress, **options)
    display.print_rows(found["components"])
    display.print_facts(
        {"Conditions": ", ".join(found["conditions"]), "Report": output / "report.html"}
    )
    return found
