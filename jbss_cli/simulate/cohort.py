"""Draw a simulated cohort, and write it with its truth."""

from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.errors import UsageError, choose
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.formats import stem
from jbss_cli.io.hdf5 import write_matrix
from jbss_cli.io.tsv import write_table
from jbss_cli.linalg import Array
from jbss_cli.options import PathLike, Resources, Simulation, flag
from jbss_cli.progress import Progress
from jbss_cli.simulate import fmriprep
from jbss_cli.simulate.bold import bold_model, in_second_group
from jbss_cli.simulate.gaussian import gaussian_model
from jbss_cli.simulate.model import Model, Subject
from jbss_cli.simulate.paper import paper_model
from jbss_cli.simulate.size import Size
from jbss_cli.simulate.truth import create_truth
from jbss_cli.workers import start_workers

MODELS = {"paper": paper_model, "gaussian": gaussian_model, "bold": bold_model}


def simulate(options: Simulation) -> tuple[Model, Callable[[int], Subject]]:
    """The model, and a function from a subject's position to the subject.

    Each subject has a generator of its own, so the order of drawing does not matter.
    """
    model = MODELS[options.model](options, np.random.default_rng([options.seed, 0]))
    return model, lambda index: model.draw(index, np.random.default_rng([options.seed, index + 1]))


@public(*fields(Simulation), "jobs", "overwrite")
def hybrid(
    output: PathLike,
    *,
    format: str = "nifti",
    overwrite: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> list[Path]:
    """Write `subjects/`, `mask.nii.gz` and `truth.h5`, and return the subjects' paths.

    The parameters are those of `jbss hybrid`. With `format="fmriprep"`, the bold model's scans are
    laid out for `run_bids` instead of in `subjects/`. Each job holds one subject at a time.
    """
    options, progress, output = (
        Simulation.of("hybrid", parameters),
        progress or Progress(),
        Path(output),
    )
    format = choose(format, ("nifti", "hdf5", "fmriprep"), "--format")
    if format == "fmriprep" and options.model != "bold":
        raise UsageError(
            f"--format fmriprep needs --model bold: the {options.model} model makes no time series."
        )
    for name, cause in options.idle().items():
        progress.no_effect(flag(name), cause)
    digits = max(3, len(str(options.subjects)))
    names = [f"sub-{index + 1:0{digits}d}" for index in range(options.subjects)]
    with (
        start_workers(Resources(jobs).jobs) as workers,
        output_folder(
            output, "simulation", overwrite, inputs=[options.sources, options.mask]
        ) as folder,
    ):
        at_once = Size.of(options).jobs_that_fit(folder)
        with progress.stage("model"):
            model, draw = simulate(options)
        grid, mask = model.grid, model.mask
        to_numpy_order = np.arange(grid.size).reshape(grid.shape).ravel(order="F")[mask].argsort()
        if format == "fmriprep":
            scans = [fmriprep.scan_path(name, grid, options) for name in names]
        else:
            suffix = ".h5" if format == "hdf5" else ".nii.gz"
            scans = [Path("subjects", name + suffix) for name in names]
        for scan in scans:
            (folder / scan.parent).mkdir(parents=True, exist_ok=True)

        def write(index: int) -> tuple[Array, Array]:
            subject, path = draw(index), folder / scans[index]
            if format == "hdf5":
                write_matrix(path, subject.data.take(to_numpy_order, axis=1), model.tr)
            else:
                grid.write(path, subject.data, mask, model.tr)
            if format == "fmriprep":
                fmriprep.write_companions(path, subject.data, model, options, index)
            return subject.mixing, subject.sources.take(to_numpy_order, axis=1)

        grid.write_mask(folder / "mask.nii.gz", mask)
        with create_truth(folder / "truth.h5", grid, mask, asdict(options) | model.record) as truth:
            written = workers.map(write, range(len(names)), at_once)
            for index, (mixing, sources) in enumerate(
                progress.track("simulate", written, len(names))
            ):
                truth[f"mixing/{stem(scans[index])}"] = mixing
                truth[f"sources/{stem(scans[index])}"] = sources
        if options.model == "bold":
            groups = ["patient" if in_second_group(i) else "control" for i in range(len(names))]
            write_table(
                folder / "participants.tsv", ["participant_id", "group"], zip(names, groups)
            )
        if format == "fmriprep":
            fmriprep.write_description(folder)
    return [output / scan for scan in scans]
