from typing import Annotated, Any

from typer import Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import SavedResult, takes


@takes("templates", "template_labels", "mesh")
def command(
    result: SavedResult,
    subjects: Annotated[
        list[str] | None, Option(help="Whom the viewer must have, if it has no room for all.")
    ] = None,
    **options: Any,
) -> object:
    """Write a result's report.html, with the names in labels.tsv or from new templates."""
    path = jbss_cli.rebuild_report(result, subjects=subjects, **options)
    display.say(f"Report: {path}")
    return {"output": path}
