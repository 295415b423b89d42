"""Read, prepare, separate, write: the steps that the commands on scans are made of."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.algorithms.align import Components, align
from jbss_cli.algorithms.problem import Solution
from jbss_cli.algorithms.reference import follow_reference
from jbss_cli.algorithms.table import shortfall, solve
from jbss_cli.errors import DataError
from jbss_cli.io.labels import absolute
from jbss_cli.linalg import Array
from jbss_cli.options import Options
from jbss_cli.prepare.cohort import Cohort
from jbss_cli.prepare.inputs import Entry, given_region, open_subjects
from jbss_cli.prepare.load import Region
from jbss_cli.prepare.order import estimate_order
from jbss_cli.prepare.prepared import Prepared
from jbss_cli.prepare.study import Study
from jbss_cli.progress import Progress
from jbss_cli.results import names, write
from jbss_cli.results.read import Result
from jbss_cli.workers import start_workers


@contextmanager
def open_study(
    entries: Sequence[Entry],
    options: Options,
    progress: Progress,
    *,
    solves: bool = True,
    like: Result | None = None,
) -> Iterator[Study]:
    """Check the headers and start the workers. With `like`, use that result's voxels."""
    resources = options.resources
    if resources.scheduler:
        # Workers have their own current folder.
        entries = [entry.absolute() for entry in entries]
    with progress.stage("headers"):
        given, excluded = None, None
        if like and not like.temporal:
            given = Region(like.region.space, like.array("read_mask"), fixed=True)
            excluded = np.flatnonzero(~like.region.mask[given.mask])
        given = given or given_region(options.reading)
        subjects = open_subjects(entries, options.reading, options.cleaning, given)
    with start_workers(resources.jobs, resources.scheduler) as workers:
        method = options.method if solves else None
        yield Study(subjects, given, options, workers, progress, method, excluded)


def fit(prepared: Prepared, reference: Array | None = None) -> tuple[Cohort, Solution, Components]:
    """Run the study's algorithm, or follow N×T reference maps."""
    method, progress = prepared.study.method, prepared.study.progress
    with progress.stage("separate"):
        cohort = prepared.cohort(method)
        if method is None:
            assert reference is not None
            if len(flat := np.flatnonzero(np.ptp(reference, axis=1) == 0)):
                raise DataError(f"Reference map {flat[0] + 1} is constant inside the mask.")
            solution = follow_reference(cohort.maps, reference)
            return cohort, solution, align(cohort.maps, solution.demixing, as_given=True)
        solution = solve(cohort.fitted, prepared.n_components, method)
        if not solution.converged:
            progress.notice(shortfall(method, solution))
        return cohort, solution, align(cohort.maps, cohort.for_maps(solution.demixing))


def save(
    folder: Path, prepared: Prepared, cohort: Cohort, solution: Solution, components: Components
) -> Result:
    """Write maps and matrices, and return the result with a summary that is yet to be saved."""
    study, samples = prepared.study, prepared.samples
    subjects = [
        write.FittedSubject.of(subject, reduced, demixing, region if study.temporal else None)
        for subject, reduced, demixing, region in zip(
            study.subjects, cohort.reduced, components.demixing, prepared.regions
        )
    ]
    (folder / names.SUBJECTS).mkdir()
    each = 3 * components.group_maps.shape[0] * samples.space.size * 4
    task = partial(write.write_subject, folder, samples)
    written = study.workers.map(task, subjects, max(1, prepared.memory // each))
    for _ in study.progress.track("write", written, len(subjects)):
        pass
    with study.progress.stage("write group"):
        write.write_group(folder, samples, components)
        arrays = {
            "mask": samples.mask,
            "shared_variance": components.shared_variance,
            "scv_correlations": components.scv_correlations,
            "costs": np.array(solution.costs, float),
        }
        if not study.temporal:
            arrays["read_mask"] = prepared.regions[0].mask
            arrays["mean_image"] = write.mean_image(study.subjects, cohort.reduced)
        write.write_decomposition(folder / names.DECOMPOSITION, subjects, arrays)
        write.write_json(folder / names.DESCRIPTION, write.description())
    return Result(folder, _summary(prepared, cohort, solution, subjects))


def _summary(
    prepared: Prepared, cohort: Cohort, solution: Solution, fitted: Sequence[write.FittedSubject]
) -> dict[str, Any]:
    study, samples = prepared.study, prepared.samples
    auto = study.options.preparation.n_components == "auto"
    subjects = [
        {
            "label": subject.label,
            "source": str(absolute(subject.scan.path)),
            "components": names.subject_maps(subject.label, samples.space.suffix),
            "mixing": names.subject_mixing(subject.label),
            "runs": len(subject.runs),
            "volumes": sum(run.scan.n_volumes for run in subject.runs),
            "kept_volumes": subject.n_kept,
            "tr": subject.tr,
            "rank": reduced.whitening.rank,
            "estimated_components": estimate_order(reduced) if auto else None,
            "normalised": reduced.weights is not None,
            "mask_coverage": coverage,
            "dropped_voxels": len(reduced.dropped),
            "variance_kept": min(1.0, own.variance / reduced.total_variance),
        }
        for subject, reduced, own, coverage in zip(
            study.subjects, cohort.reduced, fitted, prepared.coverage
        )
    ]
    return {
        "format_version": names.FORMAT_VERSION,
        "algorithm": study.method.algo if study.method else "reference",
        "n_components": prepared.n_components,
        "n_datasets": len(subjects),
        "n_samples": samples.size,
        "subject_components": cohort.maps.n_dims,
        "dropped_voxels": 0 if prepared.dropped is None else len(prepared.dropped),
        "reused_subjects": prepared.n_reused,
        "converged": solution.converged,
        "iterations": solution.iterations,
        "stop_reason": solution.stop_reason,
        "cost": solution.costs[-1] if solution.costs else None,
        "details": solution.details,
        "joint_isi": None,
        "map_correlation": None,
        "seconds": study.progress.seconds,
        "notices": study.progress.notices,
        "group_components": names.group_maps(samples.space.suffix),
        "options": _portable(study.options.keywords()),
        "versions": write.versions(),
        "subjects": subjects,
    }


def _portable(keywords: dict[str, Any]) -> dict[str, Any]:
    """With paths that still hold when a later command runs in another folder."""
    mask, tables = keywords["mask"], map(str, keywords["confounds"])
    return keywords | {
        "mask": mask and str(absolute(mask)),
        "confounds": [path if path.startswith("{dir}") else str(absolute(path)) for path in tables],
    }


def entries_as_json(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    return [asdict(entry.absolute()) for entry in entries]


def entries_of(result: Result) -> list[Entry]:
    """The inputs of a saved result."""
    return [
        Entry(
            tuple(map(Path, saved["paths"])), saved["label"], tuple(map(Path, saved["brain_masks"]))
        )
        for saved in result.summary["inputs"]
    ]
