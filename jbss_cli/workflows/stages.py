"""Single stages of a run, for job arrays: the mask, and the reduction of some subjects."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jbss_cli.errors import DataError, JbssError, UsageError
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import temporary_folder
from jbss_cli.io.spaces import Grid
from jbss_cli.options import COMMANDS, Options, PathLike
from jbss_cli.plan.notices import announce
from jbss_cli.plan.resolve import make_plan
from jbss_cli.plan.sources import Request
from jbss_cli.progress import Progress
from jbss_cli.reduction.cohort import reduce_cohort
from jbss_cli.reduction.mask import reaches
from jbss_cli.runtime import start_runtime


@public(*COMMANDS["mask"])
def compute_mask(
    files: Iterable[PathLike],
    output: PathLike = "mask.nii.gz",
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    **keywords: Any,
) -> int:
    """Save the mask that `run` would compute, and return its number of voxels."""
    options, output = Options.of("mask", keywords), Path(output)
    progress = progress or Progress()
    if not output.name.endswith(Grid.suffix):
        raise UsageError(f"The mask's name must end in {Grid.suffix}.")
    if output.exists() and not overwrite:
        raise JbssError(f"{output} exists. Give --overwrite, or another name.")
    plan, inputs = make_plan(Request.of(files), options, None)
    if output.exists() and any(output.samefile(scan.path) for scan in inputs.scans if scan.files):
        raise UsageError(f"{output} is one of the scans. Give the mask another name.")
    if not inputs.space.grid:
        raise DataError(f"These scans have {inputs.space.describe()}; only volumes need a mask.")
    announce(plan, inputs, options, progress)
    with start_runtime(options.resources, progress) as runtime:
        region = reaches(plan, inputs, runtime, reads_on=False)[0].region
    with temporary_folder(output.parent) as staging:
        region.space.write_mask(staging / output.name, region.mask)
        (staging / output.name).replace(output)
    return region.size


@public(*COMMANDS["reduce"])
def reduce(files: Iterable[PathLike], *, progress: Progress | None = None, **keywords: Any) -> int:
    """Fill `work_dir` for these subjects, and return how many were not yet there."""
    options, progress = Options.of("reduce", keywords), progress or Progress()
    if not (work_dir := options.resources.work_dir):
        raise UsageError("jbss reduce needs --work-dir, the folder to fill.")
    plan, inputs = make_plan(Request.of(files), options, None)
    if inputs.space.grid and not inputs.mask:
        raise UsageError(
            "jbss reduce needs --mask, so that all jobs use the same voxels. `jbss mask FILES` "
            "computes one."
        )
    announce(plan, inputs, options, progress)
    with (
        start_runtime(options.resources, progress) as runtime,
        reduce_cohort(plan, inputs, runtime, Path(work_dir)) as cohort,
    ):
        return len(cohort.reduced) - cohort.n_reused
