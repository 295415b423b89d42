from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import takes
from jbss_cli.options import Picturing


@takes(*fields(Picturing), "overwrite")
def command(
    result: Annotated[Path, Argument(help="A result folder, or one of jbss stats.")],
    output: Annotated[Path, Option("-o", "--output", help="A .png, .pdf or .svg file.")],
    **options: Any,
) -> object:
    """Draw an overview, a component, a subject, connectivity or statistics, for a paper."""
    path = jbss_cli.figure(result, output, **options)
    display.say(f"Figure: {path}")
    return {"output": path}
