from dataclasses import fields
from typing import Annotated, Any

from typer import Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Output, takes
from jbss_cli.options import Simulation


@takes(*fields(Simulation), "jobs", "overwrite")
def command(
    output: Output,
    format: Annotated[str, Option(help="nifti or hdf5.")] = "nifti",
    **options: Any,
) -> object:
    """Make an experiment with known truth."""
    with display.progress_bars() as progress:
        files = jbss_cli.hybrid(output, format=format, progress=progress, **options)
    display.print_facts(
        {"Subjects": f"{len(files)} in {files[0].parent}", "Truth": output / "truth.h5"}
    )
    return {"subjects": files, "truth": output / "truth.h5"}
