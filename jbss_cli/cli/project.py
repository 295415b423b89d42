from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import Files, FilesFrom, Output, SavedResult, takes_options_of


@takes_options_of("project")
def command(
    result: SavedResult,
    files: Files = None,
    output: Output = Path("jbss_projected"),
    files_from: FilesFrom = None,
    subjects: Annotated[
        list[str] | None, Option(help="Whose each scan is.  [default: as its name says]")
    ] = None,
    **options: Any,
) -> object:
    """Time courses of known subjects' further runs, with no refit."""
    scans = shared.inputs(files, files_from)
    with display.progress_bars() as progress:
        found = jbss_cli.project(
            result, scans, output, subjects=subjects, progress=progress, **options
        )
    display.print_facts(
        {
            "Datasets": len(found["datasets"]),
            "Held-out correlation": found.get("held_out_correlation"),
            "Above chance": found.get("above_chance"),
            "Report": output / "report.html",
        }
    )
    return found
