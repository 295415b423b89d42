"""What the user should hear about a Plan before it runs."""

from collections import Counter
from collections.abc import Iterator, Sequence

from jbss_cli.errors import some
from jbss_cli.io.bids import is_cleaned
from jbss_cli.io.regions import Region
from jbss_cli.io.scan import Scan
from jbss_cli.options import Options, flag
from jbss_cli.plan.describe import cleaning_steps, exclusions, spread
from jbss_cli.plan.plan import Plan
from jbss_cli.plan.resolve import Inputs
from jbss_cli.progress import Progress

_SAME_TR = 1e-3
_WIDE_KERNEL = 8


def announce(plan: Plan, inputs: Inputs, options: Options, progress: Progress) -> None:
    values, runs = options.keywords(), plan.runs
    for name, cause in _idle(plan, inputs, options).items():
        if name in options.asked:
            progress.no_effect(flag(name, values[name]), cause)
    if (
        plan.separate_runs
        and not plan.reference
        and len({label.partition("_")[0] for label in plan.labels}) == len(runs)
    ):
        progress.no_effect("--separate-runs", "nobody has more than one run")
    if plan.fmriprep and (steps := cleaning_steps(plan)):
        progress.notice(
            f"Cleaning {len(runs)} runs: {'; '.join(steps)}. To turn steps off: --dummy-scans 0, "
            "--denoise none, --smooth 0."
        )
    if plan.excluded:
        progress.notice(f"Left out: {some(exclusions(plan.excluded, plan.labels))}.")
    for text in _about_the_files(plan, inputs):
        progress.notice(text)
    stated = [run.stated_tr for run in runs if run.stated_tr and not same_tr(run.stated_tr, run.tr)]
    if stated:
        progress.notice(
            f"--tr {plan.cleaning.tr:g} overrules the {spread(stated)} s that {len(stated)} of "
            f"{len(runs)} scans state."
        )
    if "high_pass" in plan.cleaning.steps and (
        count := sum(all(each.kind != "high_pass" for each in run.regressors) for run in runs)
    ):
        progress.notice(
            f"{count} of {len(runs)} runs have no cosine columns, as short runs do, so no drift is "
            "removed from them. --detrend removes a linear one."
        )
    if (
        plan.fmriprep
        and runs[0].table
        and plan.cleaning.dummy_scans is None
        and not any(run.skipped for run in runs)
    ):
        progress.notice(
            "No confound table flags a non-steady-state volume, so none is removed. "
            "--dummy-scans N removes the first N."
        )


def _about_the_files(plan: Plan, inputs: Inputs) -> Iterator[str]:
    runs, scans = plan.runs, inputs.scans
    if all(is_cleaned(scan.path) for scan in scans) and plan.fmriprep:
        yield "XCP-D has cleaned these scans, so nothing is done to them unless you ask."
    if any(scan.partner for scan in scans):
        yield "Left and right hemispheres were joined, and the maps are CIFTI files of both."
    if len(runs) > len(plan.subjects) and not plan.fmriprep:
        yield f"Joined each person's runs, {len(runs)} in all. --no-join-runs keeps them apart."
    if len(trs := Counter(run.tr for run in runs if run.tr)) > 1:
        usual = trs.most_common(1)[0][0]
        odd = [
            f"{s.label} ({r.tr:g} s)"
            for s in plan.subjects
            for r in s.runs
            if r.tr and not same_tr(r.tr, usual)
        ]
        yield from [f"Most scans have a TR of {usual:g} s, but not {some(odd)}."] * bool(odd)
    if (grid := scans[0].space.grid) and runs[0].smooth > _WIDE_KERNEL * grid.zooms.max():
        yield f"--smooth {runs[0].smooth:g} is {runs[0].smooth / grid.zooms.max():.0f} voxels wide."
    for run, scan in zip(runs, scans):
        if run.source.time_axis is not None and (run.source.time_axis or not scan.space.names):
            yield f"Time was read along the tables' {('rows', 'columns')[run.source.time_axis]}."
        elif (
            scan.bare
            and not scan.space.placed
            and not scan.space.names
            and plan.reading.time_axis is None
        ):
            yield f"The matrices' axis of length {scan.space.size:,} was read as their features."
        if run.source.voxel_order and not (plan.reading.voxel_order or scan.states_order):
            yield f"Voxels were read in {run.source.voxel_order} order, where the data is smooth."


def same_tr(one: float | None, other: float | None) -> bool:
    return bool(one and other and abs(one - other) <= _SAME_TR * one)


def idle_for_files(scans: Sequence[Scan], mask: Region | None) -> dict[str, str]:
    """Options for kinds of file that are not among these."""
    causes = {}
    if not any(scan.variable for scan in scans):
        causes["key"] = "no input is an HDF5 or MAT file"
    if not any(scan.bare for scan in scans):
        causes["time_axis"] = "the headers say which axis is time"
    if not (mask and mask.space.grid and any(not scan.space.placed for scan in scans)):
        causes["voxel_order"] = "no input is a matrix of a mask's voxels"
    return causes


def _idle(plan: Plan, inputs: Inputs, options: Options) -> dict[str, str]:
    """Options that can do nothing here, and why."""
    causes = options.method.idle(len(plan.subjects)) if plan.method else {}
    if plan.reference:
        causes = dict.fromkeys(vars(options.method), "no algorithm runs with reference maps")
    causes |= idle_for_files(inputs.scans, inputs.mask)
    if not inputs.space.mesh_sizes:
        causes["mesh"] = "the maps are not on a surface"
    if plan.reading.join_runs and len(plan.runs) == len(plan.subjects):
        causes["join_runs"] = "no two scans' names differ in their run or session alone"
    if plan.reading.resample and not any(run.resampled for run in plan.runs):
        causes["resample"] = "no scan needs resampling"
    if plan.cleaning.tr and not any(run.filters or run.stated_tr != run.tr for run in plan.runs):
        causes["tr"] = "the scans state the same"
    return causes
