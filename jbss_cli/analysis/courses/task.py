"""Events fitted to every dataset's time courses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jbss_cli.analysis.courses.contrasts import contrast_weights
from jbss_cli.analysis.courses.events import Events, check_durations, event_tables
from jbss_cli.analysis.courses.glm import Design, Estimates, estimate, explained
from jbss_cli.analysis.courses.series import Courses, Series
from jbss_cli.errors import DataError, attempt, some, successes
from jbss_cli.io.bids import sidecar_number
from jbss_cli.io.formats import stem
from jbss_cli.io.held import is_held
from jbss_cli.linalg import Array
from jbss_cli.options import Cleaning, Task
from jbss_cli.plan.cleaning import recorded_regressors
from jbss_cli.plan.notices import same_tr
from jbss_cli.plan.plan import Run
from jbss_cli.progress import Progress
from jbss_cli.reduction.clean import Cleaner

_REGRESSED = 1e-3


@dataclass(frozen=True, eq=False)
class DatasetFit:
    estimates: Estimates
    """In the time courses' units; NaN for a term whose conditions this dataset lacks."""
    comparable: Array
    """The effects again, in units that subjects share."""
    r_squared: Array
    chance: Array


@dataclass(frozen=True, eq=False)
class TaskFit:
    conditions: list[str]
    terms: list[str]
    """The conditions, then the contrasts."""
    datasets: list[DatasetFit]
    example: tuple[Series, Design]


def fit_task(courses: Courses, asked: Task, progress: Progress) -> TaskFit:
    courses.require_tr("Fitting events")
    plan = courses.result.plan
    paths = event_tables(plan, asked.events)
    distinct = list(dict.fromkeys(paths))
    tables = dict(
        zip(distinct, successes(attempt(Events.read, p, asked.condition_column) for p in distinct))
    )
    check_durations(list(tables.values()))
    conditions = sorted({name for each in tables.values() for name in each.conditions})
    weights = contrast_weights(conditions, asked.contrast)
    if unused := sum(each.n_unused for each in tables.values()):
        progress.notice(f"{unused} rows have no onset or no condition, and are not modelled.")
    if len(tables) < len(paths):
        progress.notice(f"{len(paths)} runs share {len(tables)} tables of events.")

    if asked.start_time is None and (gone := [r.source.file for r in plan.runs if _is_gone(r)]):
        moved = f"{some(gone)}: no longer there, so a sidecar's StartTime cannot be read."
        if plan.fmriprep:
            raise DataError(f"{moved} Give --start-time.")
        progress.notice(f"{moved} It is taken to be 0.")
    if unlike := [r.tr for r in plan.runs if asked.tr and r.tr and not same_tr(r.tr, asked.tr)]:
        progress.notice(f"--tr {asked.tr:g} overrules the result's {unlike[0]:g} s.")

    designer, each_path = _Designer(asked, plan.cleaning, {}), iter(paths)
    matrix, datasets = np.array(list(weights.values())), []
    for runs in progress.track("fit", courses, len(plan.subjects)):
        designs = [designer.design(series, tables[next(each_path)]) for series in runs]
        datasets.append(_fit(runs, designs, conditions, matrix, asked.noise_model))
    if lacking := [
        label for label, own in zip(plan.labels, datasets) if np.isnan(own.comparable).any()
    ]:
        progress.notice(
            f"Not everyone has each of {some(conditions)}. Such terms are n/a for {some(lacking)}."
        )
    return TaskFit(conditions, list(weights), datasets, (runs[0], designs[0]))


def _is_gone(run: Run) -> bool:
    return not (is_held(Path(run.source.path)) or Path(run.source.path).exists())


@dataclass(frozen=True)
class _Designer:
    asked: Task
    cleaning: Cleaning
    made: dict[tuple[object, ...], dict[str, Array]]

    def design(self, series: Series, events: Events) -> Design:
        run, scan, start = series.run, Path(series.run.source.path), self.asked.start_time
        if start is None:
            start = sidecar_number(scan, stem(scan), "StartTime") or 0.0
        if (
            key := (events.path, run.kept.tobytes(), run.n_volumes, series.tr, start)
        ) not in self.made:
            self.made[key] = events.regressors(run, series.tr, start, self.asked.hrf)
        cleaner = Cleaner.of(run, *recorded_regressors(run, self.cleaning))
        left = np.linalg.norm(cleaner.removed.T @ series.values) / np.linalg.norm(series.values)
        if run.regressors and left > _REGRESSED:
            raise DataError(
                f"{run.table}: is not what was regressed from {run.source.file}. Restore it, or "
                "run jbss again."
            )
        return Design.of(self.made[key], cleaner, f"{events.path}, for {run.source.file}")


def _fit(
    runs: Sequence[Series],
    designs: Sequence[Design],
    conditions: list[str],
    weights: Array,
    noise_model: str,
) -> DatasetFit:
    """A condition's beta is the mean over the runs that have it."""
    places = [[conditions.index(name) for name in design.conditions] for design in designs]
    counts = np.bincount(np.concatenate(places), minlength=len(conditions))
    parts = [
        estimate(series, design, weights[:, own] / counts[own], noise_model)
        for series, design, own in zip(runs, designs, places)
    ]
    unknown = np.where(weights[:, counts == 0].any(axis=1), np.nan, 0)[:, None]
    total = Estimates.summed(parts)
    comparable = np.sum([own.effects / series.unit for own, series in zip(parts, runs)], axis=0)
    return DatasetFit(
        replace(
            total,
            effects=total.effects + unknown,
            variances=total.variances + unknown,
            df=total.df + unknown,
        ),
        comparable + unknown,
        *np.mean(list(map(explained, runs, designs)), axis=0),
    )
