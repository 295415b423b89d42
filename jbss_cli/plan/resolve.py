"""Make the Plan from headers and tables, or open again the files of one that was saved."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jbss_cli.algorithms.solve import check_shape, subject_order
from jbss_cli.errors import DataError, UsageError, attempt, refuse, some, successes
from jbss_cli.io import parcels
from jbss_cli.io.regions import Region
from jbss_cli.io.scan import Scan
from jbss_cli.io.spaces import Columns, Space
from jbss_cli.linalg import Array
from jbss_cli.options import Method, Options, Reading, Reduction, absolute
from jbss_cli.plan import sources
from jbss_cli.plan.cleaning import OpenRun, default_smoothing, plan_run, reopen_run
from jbss_cli.plan.confounds import is_pattern
from jbss_cli.plan.datasets import open_datasets, open_sources
from jbss_cli.plan.exclusion import faults, mean_displacement
from jbss_cli.plan.plan import Exclusion, Geometry, Plan, Reference, Subject
from jbss_cli.plan.sources import Request

_STRAY_TR = 8
_FEWEST_TO_HALVE = 12


@dataclass(frozen=True, eq=False)
class FixedRegion:
    """The features of an earlier result, which later commands use as they are."""

    read: Region
    samples: Array
    """The mask of those that were analysed."""
    template: str | None

    @property
    def dropped(self) -> Array:
        return np.flatnonzero(~self.samples[self.read.mask])


@dataclass(frozen=True, eq=False)
class Inputs:
    """The files behind a Plan, opened."""

    runs: Sequence[Sequence[OpenRun]]
    """By subject."""
    space: Space
    """Where the components will lie."""
    mask: Region | None
    fixed: FixedRegion | None

    @property
    def scans(self) -> list[Scan]:
        return [each.scan for runs in self.runs for each in runs]


def make_plan(
    request: Request,
    options: Options,
    method: Method | None,
    *,
    reference: Reference | None = None,
    fixed: FixedRegion | None = None,
) -> tuple[Plan, Inputs]:
    """Raises one error that lists every file that cannot be used."""
    reading, cleaning, reduction = options.reading, options.cleaning, options.reduction
    cleaning.check_sizes()
    mask = fixed.read if fixed else sources.given_region(reading)
    opened = open_datasets(request, options, mask)
    groups, scans, problems = opened.groups, opened.scans, list(opened.problems)
    template = (fixed and fixed.template) or sources.usual_template(scan.path for scan in scans)
    space = fixed.read.space if fixed else sources.shared_space(scans, reading, mask)
    problems += _misfits(list(groups.values()), space, template, reading, mask)
    if not reading.temporal:
        native = sources.in_native_spaces(scans, request.fmriprep)
        problems += filter(
            None, [native, sources.unsure_order(scans, mask.space if mask else space)]
        )
    if request.fmriprep and cleaning.smooth is None:
        cleaning = replace(cleaning, smooth=default_smoothing(scans[0]))
    if is_pattern(cleaning.confounds):
        problems += _shared_tables(scans, opened.tables)
    needs_motion = bool(options.selection.max_mean_fd)
    planned = [
        attempt(plan_run, scan, table, cleaning, request.fmriprep, needs_motion)
        for scan, table in zip(scans, opened.tables)
    ]
    refuse([*problems, *(each for each in planned if isinstance(each, DataError))])

    by_subject, subjects, each_run = [], [], iter(successes(planned))
    excluded = [*request.absent, *opened.excluded]
    for label, group in groups.items():
        target = group[0].space if reading.temporal else space
        runs = [_onto(target, next(each_run), reading, mask) for _ in group]
        reasons = list(faults(runs, options.selection, reduction.expected))
        excluded += [
            Exclusion(label, reason, each.run.source.file, each.run, mean_displacement(each))
            for each, reason in zip(runs, reasons)
            if reason
        ]
        if kept := [each for each, reason in zip(runs, reasons) if not reason]:
            by_subject.append(kept)
            subjects.append(Subject.of(label, tuple(each.run for each in kept), reading, reduction))
    check_enough_left(subjects, excluded, method)
    _check_order(reduction, method, len(subjects))
    refuse(_stray_trs([each for runs in by_subject for each in runs]))
    geometry = Geometry(space.describe(), space.unit, template, "none")
    if mask:
        geometry = replace(geometry, mask="result" if fixed else "given")
    elif space.grid:
        masked = any(run.brain_mask for subject in subjects for run in subject.runs)
        geometry = replace(geometry, mask="brain masks" if masked else "computed")
    if reading.temporal:
        refuse(_other_moments(subjects))
        space = Columns(subjects[0].n_kept)
        if any(not scan.space.matches(scans[0].space) for scan in scans):
            geometry = replace(geometry, description="", template=None)
    if reduction.personalise:
        _check_personal(subjects, reading, method)
    settled = method and method.settled(len(subjects))
    plan = Plan(
        tuple(subjects), geometry, reading, cleaning, reduction, settled, reference,
        request.fmriprep, request.separate_runs, options.selection, tuple(excluded),
        opened.regrouped,
    )  # fmt: skip
    return plan, Inputs(by_subject, space, mask, fixed)


def _check_personal(subjects: Sequence[Subject], reading: Reading, method: Method | None) -> None:
    if reading.temporal:
        raise UsageError("--personalise shrinks maps, so it needs --domain spatial.")
    if method and method.algo == "jbss-cum4":
        raise UsageError(
            "--personalise shrinks toward the group's mean, so it is not for jbss-cum4."
        )
    if method and len(subjects) == 1:
        raise DataError("--personalise needs a group: give more scans, or use `jbss apply`.")
    refuse(
        f"{subject.name}: --personalise holds out half of a scan, so it needs more volumes than "
        f"components, and at least {_FEWEST_TO_HALVE}. This has {subject.n_kept}."
        for subject in subjects
        if subject.may_be_reduced or subject.n_kept < _FEWEST_TO_HALVE
    )


def check_enough_left(
    subjects: Sequence[Subject], excluded: Sequence[Exclusion], method: Method | None
) -> None:
    if excluded and len(subjects) < (
        2 if method and not (method.entry.alone or method.lags) else 1
    ):
        causes = some(f"{each.label}: {each.reason}" for each in excluded)
        raise DataError(f"Too few datasets are left ({len(subjects)}). Left out: {causes}.")


def reopen(plan: Plan, fixed: FixedRegion | None) -> Inputs:
    mask = fixed.read if fixed else sources.given_region(plan.reading)
    scans = iter(open_sources([run.source for run in plan.runs], plan.reading, mask))
    space, opened = fixed.read.space if fixed else Columns(plan.subjects[0].n_kept), []
    for subject in plan.subjects:
        own = [next(scans) for _ in subject.runs]
        refuse(_misfits([own], space, None, plan.reading, mask))
        opened.append([reopen_run(*pair, plan.cleaning) for pair in zip(subject.runs, own)])
    return Inputs(opened, space, mask, fixed)


def _misfits(
    groups: Sequence[Sequence[Scan]],
    space: Space,
    template: str | None,
    reading: Reading,
    mask: Region | None,
) -> Iterator[str]:
    for group in groups:
        if reading.temporal:  # where only a subject's own runs share a space
            space, template = group[0].space, sources.template_of(group[0].path)
        yield from filter(None, (sources.misfit(s, space, template, reading, mask) for s in group))


def _onto(space: Space, opened: OpenRun, reading: Reading, mask: Region | None) -> OpenRun:
    """With how it is laid onto the space."""
    scan, run = opened.scan, opened.run
    source = run.source
    if mask and mask.space.grid and not scan.space.placed:
        source = replace(source, voxel_order=scan.order)
    if reading.time_axis is None and parcels.is_table(scan.path):
        source = replace(source, time_axis=int(not scan.by_volume))
    resampled = scan.space.resamples_to(space) and not scan.space.matches(space)
    return replace(opened, run=replace(run, source=source, resampled=resampled))


def _stray_trs(runs: Sequence[OpenRun]) -> Iterator[str]:
    """Some converters write the time for one slice. Filtering by that would ruin the run."""
    usual = np.median([each.run.tr or 0 for each in runs])
    for each in runs:
        if each.run.filters and (tr := each.run.tr) and max(tr / usual, usual / tr) > _STRAY_TR:
            yield (
                f"{each.scan.name}: states a TR of {tr:g} s, where most scans have {usual:g} s. "
                "Correct its header or sidecar, or give --tr."
            )


def _shared_tables(scans: Sequence[Scan], tables: Sequence[Path | None]) -> Iterator[str]:
    users = defaultdict(list)
    for scan, table in zip(scans, tables):
        users[absolute(table or "")].append(scan.name)
    for path, names in users.items():
        if len(names) > 1:
            yield (
                f"{path}: the pattern gives this table to both {names[0]} and {names[1]}. Use "
                "{dir} or {name} to tell them apart, or list a table for each scan."
            )


def _check_order(reduction: Reduction, method: Method | None, n_datasets: int) -> None:
    if reduction.n_components != "auto":
        size = reduction.expected
        reduction.check_covers(size)
        if method:
            subject_order(method, n_datasets, size, reduction.subject_components)
    if method:
        check_shape(method, n_datasets, reduction.fixed or 1)


def _other_moments(subjects: Sequence[Subject]) -> Iterator[str]:
    moments = [tuple(run.kept.tobytes() for run in subject.runs) for subject in subjects]
    usual = Counter(moments).most_common(1)[0][0]
    example = subjects[moments.index(usual)]
    for subject, own in zip(subjects, moments):
        if own != usual:
            yield (
                f"{subject.name}: its {subject.n_kept} time points are not the {example.n_kept} "
                f"of {example.label}. The temporal domain needs the same ones in everyone: trim "
                "the scans, give --dummy-scans, and do not scrub."
            )
