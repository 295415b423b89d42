from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import Files, FilesFrom, takes_options_of


@takes_options_of("mask")
def command(
    files: Files = None,
    output: Annotated[Path, Option("-o", "--output", help="Image to write.")] = Path("mask.nii.gz"),
    files_from: FilesFrom = None,
    **options: Any,
) -> object:
    """Compute the mask that `jbss run` would use."""
    scans = shared.inputs(files, files_from)
    with display.progress_bars() as progress:
        size = jbss_cli.compute_mask(scans, output, progress=progress, **options)
    display.say(f"{size:,} voxels: {output}")
    return {"output": output, "n_voxels": size}
