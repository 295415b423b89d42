"""Time courses of known subjects' further runs, with no refit: the tables and the page."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.analysis.courses.connectivity import matrix
from jbss_cli.analysis.courses.projection import (
    between_subjects,
    from_elsewhere,
    owners,
    project_run,
)
from jbss_cli.analysis.courses.series import Series
from jbss_cli.errors import attempt, some, successes
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.tsv import write_numbers, write_rows
from jbss_cli.linalg import Array, correlate
from jbss_cli.metrics import p_among
from jbss_cli.options import COMMANDS, PathLike, check_keywords, listed
from jbss_cli.plan.notices import announce
from jbss_cli.plan.plan import Plan, Reference, Run, Subject
from jbss_cli.plan.resolve import make_plan
from jbss_cli.progress import Progress
from jbss_cli.report.brief import Section, matrix_cells
from jbss_cli.report.curves import Curve, time_course
from jbss_cli.results import names
from jbss_cli.results.read import Result, as_result
from jbss_cli.results.write import write_times
from jbss_cli.workers import start_workers
from jbss_cli.workflows.apply import follow
from jbss_cli.workflows.derived import Derived

_SAME, _FEWEST = 0.97, 10
_ALPHA = 0.01
_DRAWN = 6

Projected = dict[str, list[Series]]
"""The new runs, by the subject whose they are."""


@public(*COMMANDS["project"], inherited=True)
def project(
    result: Result | PathLike,
    files: Iterable[PathLike],
    output: PathLike = "jbss_projected",
    *,
    subjects: Sequence[str] | str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Time courses of further runs, as `jbss project` does. Returns the summary that it saves.

    `subjects` says whose each scan is, where its name does not.
    """
    check_keywords("project", options)
    result, progress = as_result(result), progress or Progress()
    derived = Derived.of(result, (), progress)
    request, inherited = follow(result, files, options, progress)
    needed = [result.folder, *request.paths]
    with output_folder(
        Path(output), "projection", inherited.output.overwrite, inputs=needed
    ) as folder:
        plan, inputs = make_plan(
            request,
            inherited,
            None,
            reference=Reference(str(result.folder), True),
            fixed=result.fixed_region,
        )
        announce(plan, inputs, inherited, progress)
        whose = owners(
            result, plan.labels, listed(subjects) or _by_cell(plan, result.plan, progress)
        )
        if not subjects and (namesake := from_elsewhere(result.plan, plan, whose)):
            progress.notice(namesake)
        jobs = [(owner, each) for owner, runs in zip(whose, inputs.runs) for each in runs]
        with start_workers(inherited.resources.jobs) as workers:
            outcomes = workers.map(
                lambda job: attempt(project_run, result, *job, inputs.mask), jobs
            )
            done = iter(successes(progress.track("project", outcomes, len(jobs))))

        (folder / names.SUBJECTS).mkdir()
        projected: Projected = defaultdict(list)
        curves: dict[str, Curve] = {}
        rows, seen = [], []
        for subject, owner in zip(plan.subjects, whose):
            runs, parts, deviations = zip(*(next(done) for _ in subject.runs))
            subject, values = replace(subject, runs=runs), np.vstack(parts)
            rows.append(_write_courses(folder, result, subject, values) | {"subject": owner})
            projected[owner] += map(partial(_series, derived), runs, parts, deviations)
            seen += [subject.label] * any(map(partial(_was_fitted, result, owner), runs, parts))
            if len(curves) < _DRAWN:
                curves[subject.label] = time_course(
                    values[:, derived.chosen[0]], subject, derived.labels[0].title
                )
        if seen:
            progress.notice(f"The result was fitted to {some(seen)}, so they are not held out.")
        found, section = (_agreement if result.temporal else _connectivity)(
            folder, derived, projected
        )
        if seen and "above_chance" in found:
            found |= {"held_out_correlation": None, "above_chance": None, "p": None}
        elif found.get("above_chance") is False:
            progress.notice("Subjects agree no more than when they are shifted in time.")
        table = [{key: row[key] for key in ("label", "subject", "volumes")} for row in rows]
        sections = [
            section,
            Section("Datasets", "Each went through its subject's own fit.", table, curves=curves),
        ]
        facts = {"Datasets": len(rows), "Subjects": len(projected)}
        return derived.finish(folder, "Further runs", found | {"datasets": rows}, facts, sections)


def _by_cell(new: Plan, old: Plan, progress: Progress) -> list[str]:
    """Two files that each hold everyone have only their order to go by."""
    cells = [[run.source.member for run in plan.runs] for plan in (new, old)]
    if not all(cells[0]) or cells[0] != cells[1] or len(set(cells[0])) != len(old.labels):
        return []
    progress.notice("The file's scans are taken to be of the same people, in the same order.")
    return old.labels


def _series(derived: Derived, run: Run, values: Array, deviation: float) -> Series:
    return Series(run, values[:, derived.chosen], deviation, deviation)


def _write_courses(folder: Path, result: Result, subject: Subject, values: Array) -> dict[str, Any]:
    path = f"{names.SUBJECTS}/{subject.label}_timecourses.tsv"
    write_numbers(folder / path, result.component_names, values)
    write_times(folder, subject)
    return {"label": subject.label, "volumes": len(values), "time_courses": path}


def _was_fitted(result: Result, owner: str, run: Run, values: Array) -> bool:
    """By its file, or by the steps of its time courses, which other cleaning hardly changes."""
    subject = result.plan.subjects[result.labels.index(owner)]
    for old, courses in zip(subject.runs, subject.by_run(result.time_courses[owner])):
        shared, ours, theirs = np.intersect1d(run.kept, old.kept, return_indices=True)
        steps = np.diff(values[ours].T), np.diff(courses[theirs].T)
        is_alike = len(shared) > _FEWEST and np.median(correlate(*steps).diagonal()) > _SAME
        if is_alike or (len(shared) and old.source.name == run.source.name):
            return True
    return False


def _connectivity(
    folder: Path, derived: Derived, projected: Projected
) -> tuple[dict[str, Any], Section]:
    matrices, upper = list(map(matrix, projected.values())), np.triu_indices(len(derived.labels), 1)
    derived.write_features(folder, derived.pairs, zip(projected, (own[upper] for own in matrices)))
    mean = matrix_cells(np.mean(matrices, axis=0), derived.labels)
    return {}, Section(
        "Connectivity", "The mean over subjects, in the new runs.", matrices={"correlation": mean}
    )


def _agreement(
    folder: Path, derived: Derived, projected: Projected
) -> tuple[dict[str, Any], Section]:
    title, columns = "Correlation between subjects", derived.columns("correlation")
    courses = [
        np.vstack([each.values / each.values.std(axis=0) for each in own])
        for own in projected.values()
    ]
    if len(courses) < 2 or len({len(own) for own in courses}) > 1:
        derived.write_features(folder, columns, [])
        return {}, Section(title, "It needs two or more subjects, with equally many runs.")
    each, means, shifted = between_subjects(np.array(courses), seed=0)
    derived.write_features(folder, columns, zip(projected, each))

    largest = (shifted / shifted.std(axis=0)).max(axis=1)
    rows = [
        {"component": key, "name": label.name, "correlation": mean, "p": p_among(null, mean)}
        | {"p_fwe": p_among(largest, mean / null.std())}
        for key, label, mean, null in zip(derived.keys, derived.labels, means.tolist(), shifted.T)
    ]
    write_rows(folder / names.COMPONENT_TABLE, rows)
    mean, p = float(means.mean()), p_among(shifted.mean(axis=1), means.mean())
    note = (
        f"The mean over pairs of subjects and components is {mean:.3f}; p = {p:.3g} against "
        f"{len(shifted)} random shifts of each subject in time."
    )
    found = {"held_out_correlation": mean, "above_chance": p < _ALPHA, "p": p, "components": rows}
    return found, Section(title, note, rows)
