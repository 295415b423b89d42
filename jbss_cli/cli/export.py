from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import SavedResult, takes


@takes("overwrite")
def command(
    result: SavedResult,
    layout: Annotated[str, Argument(help="fsl or mat.", metavar="FORMAT")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="Folder to write.  [default: jbss_fsl.ica or jbss_mat]"),
    ] = None,
    **options: Any,
) -> object:
    """Write a result for FSLeyes and randomise, or for MATLAB."""
    folder = jbss_cli.export(result, layout, output, **options)
    display.say(f"Exported: {folder}")
    return {"output": folder}
