"""Write a fitted cohort's maps, time courses and matrices, and make its Record."""

import json
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from jbss_cli.algorithms.held_out import HeldOut
from jbss_cli.algorithms.stack import Rows
from jbss_cli.errors import some
from jbss_cli.fit import Fit
from jbss_cli.io.hdf5_files import as_text, create_file, put_numbers
from jbss_cli.io.processes import for_tables
from jbss_cli.io.regions import Region
from jbss_cli.io.spaces import component_names
from jbss_cli.io.tsv import write_numbers, write_table
from jbss_cli.linalg import Array
from jbss_cli.options import Options
from jbss_cli.plan.cleaning import OpenRun
from jbss_cli.plan.exclusion import mean_displacement
from jbss_cli.plan.plan import Plan, Subject
from jbss_cli.reduction.amend import copies
from jbss_cli.reduction.cohort import Cohort
from jbss_cli.reduction.order import estimate_order
from jbss_cli.reduction.subject import Reduced
from jbss_cli.results import names
from jbss_cli.results.record import Record, RunRecord, SubjectRecord
from jbss_cli.version import __version__

_MEAN_IMAGE_SUBJECTS = 50


@dataclass(frozen=True)
class _FittedSubject:
    planned: Subject
    whitened: Rows
    rotation: Array
    """N×P, for the whitened rows."""
    demixing: Array
    mixing: Array
    features: Region | None
    """In the temporal domain, where the mixing matrix's rows lie."""
    missing: Array


def save(
    folder: Path,
    cohort: Cohort,
    fit: Fit,
    scores: HeldOut | None,
    options: Options,
    command: str | None,
) -> Record:
    """Write all but summary.json, whose Record is returned for later steps to complete."""
    plan, runtime, samples = cohort.plan, cohort.runtime, cohort.samples
    subjects = []
    for planned, reduced, demixing, region in zip(
        plan.subjects, fit.stacks.reduced, fit.components.demixing, cohort.regions
    ):
        rotation = demixing[:, : reduced.whitened.shape[0]]
        folded, features = (
            reduced.whitening.fold(rotation),
            region if plan.reading.temporal else None,
        )
        subjects.append(
            _FittedSubject(planned, reduced.whitened, rotation, *folded, features, reduced.missing)
        )
    (folder / names.SUBJECTS).mkdir()
    at_once = max(1, cohort.free_bytes // (3 * cohort.n_components * samples.space.size * 4))
    paths = [scan.path for scan in cohort.inputs.scans]
    workers = for_tables(paths, runtime.workers, cohort.free_bytes) or runtime.workers
    written = workers.map(partial(_write_subject, folder, samples), subjects, at_once)
    for _ in runtime.progress.track("write", written, len(subjects)):
        pass
    with runtime.progress.stage("write group"):
        space = samples.space
        space.write(
            folder / names.group_maps(space.suffix), fit.components.group_maps, samples.mask
        )
        if space.placed:
            space.write_mask(folder / names.mask(space.suffix), samples.mask)
        _write_decomposition(folder / names.DECOMPOSITION, cohort, fit, subjects, scores)
        write_json(folder / names.DESCRIPTION, _description())
    solution, suffix = fit.solution, samples.space.suffix
    originals = copies(plan, fit.stacks.reduced)
    if twins := [
        f"{run.source.file} is a copy of {name}" for run, name in zip(plan.runs, originals) if name
    ]:
        runtime.progress.notice(f"{some(twins)}, and counts twice. Leave it out with --exclude.")
    each_original = iter(originals)
    return Record(
        format_version=names.FORMAT_VERSION,
        algorithm=plan.method.algo if plan.method else "reference",
        n_components=cohort.n_components,
        n_datasets=len(subjects),
        n_samples=samples.size,
        subject_components=fit.stacks.maps.n_dims,
        dropped_voxels=0 if cohort.dropped is None else len(cohort.dropped),
        reused_subjects=cohort.n_reused,
        converged=solution.converged,
        iterations=solution.iterations,
        stop_reason=solution.stop_reason,
        cost=solution.costs[-1] if solution.costs else None,
        details=solution.details,
        held_out_correlation=scores.correlation if scores else None,
        above_chance=scores.above_chance if scores else None,
        seconds={},
        notices=(),
        group_components=names.group_maps(suffix),
        command=command,
        reference=plan.reference.path if plan.reference else None,
        options=options.keywords() | {"smooth": plan.runs[0].smooth},
        inputs=_inputs(plan),
        versions=_versions(),
        subjects=tuple(
            replace(
                _subject_record(cohort, index, reduced, own, suffix, each_original),
                above_chance=bool(scores.each_above_chance[index]) if scores else None,
            )
            for index, (reduced, own) in enumerate(zip(fit.stacks.reduced, subjects))
        ),
        excluded=tuple(
            {"label": e.label, "run": e.file, "reason": e.reason} for e in plan.excluded
        ),
        plan=plan,
    )


def write_times(folder: Path, subject: Subject) -> None:
    """Which volume each row of the time courses is."""
    rows = (
        (number, volume, f"{volume * run.tr:.10g}" if run.tr else None)
        for number, run in enumerate(subject.runs, 1)
        for volume in run.kept.tolist()
    )
    write_table(folder / names.subject_times(subject.label), ("run", "volume", "time"), rows)


def _write_subject(folder: Path, samples: Region, subject: _FittedSubject) -> None:
    label, rotation = subject.planned.label, subject.rotation.astype(np.float32)
    maps = rotation @ subject.whitened[: rotation.shape[1], :]
    maps[:, subject.missing] = 0
    space = samples.space
    space.write(folder / names.subject_maps(label, space.suffix), maps, samples.mask)
    columns = component_names(len(maps))
    write_numbers(folder / names.subject_mixing(label), columns, subject.mixing)
    write_times(folder, subject.planned)
    if subject.features and (space := subject.features.space).placed:
        path = folder / names.subject_mixing(label, space.suffix)
        space.write(path, subject.mixing.T, subject.features.mask)


def _write_decomposition(
    path: Path, cohort: Cohort, fit: Fit, subjects: Sequence[_FittedSubject], scores: HeldOut | None
) -> None:
    plan, reduced = cohort.plan, fit.stacks.reduced
    by_subject = {
        "demixing": (own.demixing for own in subjects),
        "mixing": (own.mixing for own in subjects),
        "raw_demixing": (
            own.rotation @ each.raw_forward[: own.rotation.shape[1]]
            for own, each in zip(subjects, reduced)
        ),
        "volumes": (subject.volumes for subject in plan.subjects),
        "times": (subject.times for subject in plan.subjects),
        "motion": (
            np.column_stack([np.concatenate(list(map(_displacement, runs))), each.dvars])
            for runs, each in zip(cohort.inputs.runs, reduced)
        ),
    }
    with create_file(path) as file:
        file.attrs["format_version"] = names.FORMAT_VERSION
        file["mask"] = cohort.samples.mask
        file["shared_variance"] = fit.components.shared_variance
        pairs = names.ALL_PAIRS if fit.components.has_all_pairs else names.SAMPLED_PAIRS
        file[pairs] = fit.components.scv_correlations
        file["scv_sums"] = fit.components.scv_sums
        file["costs"] = np.array(fit.solution.costs, float)
        if scores:
            file["held_out_fit"] = scores.fit
        if not plan.reading.temporal:
            file["read_mask"] = cohort.regions[0].mask
            file["mean_image"] = _mean_image(plan.subjects, reduced)
        for label, each in zip(plan.labels, reduced):
            if len(each.missing):
                file[f"missing/{label}"] = each.missing
        for label, own in zip(plan.labels, subjects):
            if own.features and own.features.space.names:
                file[names.feature_names(label)] = as_text(own.features.space.names)
        for name, arrays in by_subject.items():
            group = file.create_group(name)
            for label, values in zip(plan.labels, arrays):
                put_numbers(group, label, values)


def _mean_image(subjects: Sequence[Subject], reduced: Sequence[Reduced]) -> Array:
    """The anatomy that the scans themselves show, from enough subjects to look at."""
    ordered = sorted(zip(subjects, reduced), key=lambda pair: pair[0].label)
    images = np.array([each.mean_image[:, :][0] for _, each in ordered[:_MEAN_IMAGE_SUBJECTS]])
    return np.nansum(images, axis=0) / np.maximum(
        np.isfinite(images).sum(axis=0, dtype=np.float32), 1
    )


def _subject_record(
    cohort: Cohort,
    index: int,
    reduced: Reduced,
    fitted: _FittedSubject,
    suffix: str,
    originals: Iterator[str | None],
) -> SubjectRecord:
    subject, runs = cohort.plan.subjects[index], cohort.inputs.runs[index]
    auto = cohort.plan.reduction.n_components == "auto"
    explained = float(np.square(fitted.mixing @ fitted.rotation).sum())
    dvars = np.split(reduced.dvars, np.cumsum([run.n_volumes for run in subject.runs])[:-1])
    by_run = tuple(
        RunRecord(
            _mean(baseline), float(variance), mean_displacement(each), _mean(changes),
            next(originals),
        )
        for each, baseline, variance, changes in zip(
            runs, reduced.baselines, reduced.run_variances, dvars
        )
    )  # fmt: skip
    return SubjectRecord(
        label=subject.label,
        source=subject.runs[0].source.path,
        components=names.subject_maps(subject.label, suffix),
        mixing=names.subject_mixing(subject.label),
        runs=len(runs),
        volumes=subject.n_volumes,
        kept_volumes=subject.n_kept,
        tr=subject.tr,
        rank=reduced.whitening.rank,
        estimated_components=estimate_order(reduced) if auto else None,
        normalised=reduced.weights is not None or bool(cohort.plan.reduction.normalise),
        mask_coverage=cohort.coverage[index],
        dropped_voxels=len(reduced.dropped),
        variance_kept=min(1.0, explained / reduced.total_variance),
        by_run=by_run,
    )


def _displacement(opened: OpenRun) -> Array:
    unknown = np.full(opened.run.n_volumes, np.nan)
    return unknown if opened.displacement is None else opened.displacement


def _mean(values: Array) -> float | None:
    known = np.extract(np.isfinite(values), values)
    return float(known.mean()) if len(known) else None


def _inputs(plan: Plan) -> tuple[dict[str, Any], ...]:
    """An entry for each file that was named, or for each subject of an fMRIPrep folder."""
    entries = {
        subject.runs[0].source.path: {
            "paths": [run.source.path for run in subject.runs],
            "label": subject.label if plan.fmriprep else None,
            "brain_masks": [run.brain_mask for run in subject.runs if run.brain_mask],
        }
        for subject in plan.subjects
    }
    return tuple(entries.values())


def write_json(path: Path, content: object) -> None:
    path.write_text(as_json(content) + "\n")


def as_json(content: object) -> str:
    return json.dumps(msgspec.to_builtins(content, enc_hook=_plain), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "nibabel", "nilearn", "h5py")}
    return {"jbss": __version__, "python": platform.python_version(), **libraries}


def _description() -> dict[str, Any]:
    return {
        "Name": "Joint blind source separation",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "jbss", "Version": __version__}],
    }
