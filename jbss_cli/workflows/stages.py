"""Single stages of a run, for job arrays: the mask, and the reduction of some subjects."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jbss_cli.errors import DataError, JbssError, UsageError
from jbss_cli.io.atomic import temporary_folder
from jbss_cli.io.spaces import Grid
from jbss_cli.options import Options, PathLike
from jbss_cli.pipeline import open_study
from jbss_cli.prepare.inputs import entries_for
from jbss_cli.prepare.mask import group_region
from jbss_cli.prepare.prepared import prepare
from jbss_cli.progress import Progress


def compute_mask(
    files: Iterable[PathLike],
    output: PathLike = "mask.nii.gz",
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    **keywords: Any,
) -> int:
    """Save the mask that `run` would compute, and return its number of voxels."""
    options, progress, output = Options.of(**keywords), progress or Progress(), Path(output)
    if not output.name.endswith(Grid.suffix):
        raise UsageError(f"The mask's name must end in {Grid.suffix}.")
    if output.exists() and not overwrite:
        raise JbssError(f"{output} exists. Give --overwrite, or another name.")
    with open_study(entries_for(files), options, progress, solves=False) as study:
        if output.exists() and any(
            output.samefile(subject.scan.path) for subject in study.subjects
        ):
            raise UsageError(f"{output} is one of the scans. Give the mask another name.")
        region, _ = group_region(
            study.subjects, options.reading, None, study.workers, progress, reads_on=False
        )
    if not isinstance(region.space, Grid):
        raise DataError(f"These scans have {region.space.describe()}; only volumes need a mask.")
    with temporary_folder(output.parent) as staging:
        region.space.write_mask(staging / output.name, region.mask)
        (staging / output.name).replace(output)
    return region.size


def reduce(files: Iterable[PathLike], *, progress: Progress | None = None, **keywords: Any) -> int:
    """Fill `work_dir` for these subjects, and return how many were not yet there."""
    options = Options.of(**keywords)
    if not options.resources.work_dir:
        raise UsageError("jbss reduce needs --work-dir, the folder to fill.")
    with open_study(entries_for(files), options, progress or Progress(), solves=False) as study:
        volumes = any(isinstance(subject.scan.space, Grid) for subject in study.subjects)
        if volumes and not (options.reading.mask or study.temporal):
            raise UsageError(
                "jbss reduce needs --mask, so that all jobs use the same voxels. `jbss mask FILES` "
                "computes one."
            )
        with prepare(study, Path(options.resources.work_dir)) as prepared:
            return len(prepared.reduced) - prepared.n_reused
