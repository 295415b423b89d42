from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Output, takes
from jbss_cli.options import Simulation

_USUAL = Simulation()


@takes("seed", "jobs", "overwrite")
def command(
    context: Context,
    output: Output,
    model: Annotated[str, Option(help="paper, gaussian or bold.")] = _USUAL.model,
    subjects: Annotated[int, Option("-k", "--subjects", help="Datasets.")] = _USUAL.subjects,
    n_components: Annotated[
        int | None,
        Option(
            "-n",
            "--n-components",
            help="Sources.  [default: paper 20, gaussian 4, bold 16 or all given]",
        ),
    ] = None,
    sources: Annotated[
        Path | None, Option(help="Real maps, as a 4D image.  [default: synthetic]")
    ] = None,
    mask: Annotated[
        Path | None, Option(help="Voxels to fill.  [default: MNI grey matter, or the maps']")
    ] = None,
    format: Annotated[str, Option(help="nifti or hdf5.")] = "nifti",
    voxel_size: Annotated[int, Option(help="Of the MNI grid, in mm.")] = _USUAL.voxel_size,
    samples: Annotated[
        int | None, Option(help="Voxels to use.  [default: all; gaussian 10,000]")
    ] = None,
    rank: Annotated[int, Option(help="gaussian: effective rank R of each SCV.")] = _USUAL.rank,
    gamma: Annotated[float, Option(help="gaussian: correlation between SCVs.")] = _USUAL.gamma,
    eta: Annotated[float, Option(help="gaussian: signal's share, 1 for no noise.")] = _USUAL.eta,
    volumes: Annotated[int, Option(help="bold: length of a scan.")] = _USUAL.volumes,
    tr: Annotated[float, Option(help="bold: repetition time in seconds.")] = _USUAL.tr,
    noise: Annotated[float, Option(help="bold: SD of the white noise.")] = _USUAL.noise,
    artefacts: Annotated[int, Option(help="bold: sources of one subject only.")] = _USUAL.artefacts,
    group_effect: Annotated[
        float, Option(help="bold: add a region of this many SD to the patients' first network.")
    ] = _USUAL.group_effect,
    **options: Any,
) -> None:
    """Make an experiment with known truth."""
    with display.progress_bars() as progress:
        files = jbss_cli.hybrid(progress=progress, **context.params)
    display.print_facts(
        {"Subjects": f"{len(files)} in {files[0].parent}", "Truth": output / "truth.h5"}
    )
