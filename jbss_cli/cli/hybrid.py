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
    format: Annotated[
        str, Option(help="nifti, hdf5, or for bold fmriprep: a folder for `jbss bids`.")
    ] = "nifti",
    **options: Any,
) -> object:
    """Make an experiment with known truth."""
    with display.progress_bars() as progress:
        files = jbss_cli.hybrid(output, format=format, progress=progress, **options)
    folder = files[0].parent if files[0].parent.parent == output else output
    display.print_facts({"Subjects": f"{len(files)} in {folder}", "Truth": output / "truth.h5"})
    return {"subjects": files, "truth": output / "truth.h5"}
