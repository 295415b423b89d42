"""A task fitted to a saved result's time courses: the tables and the page."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.analysis.courses.series import Courses
from jbss_cli.analysis.courses.task import TaskFit, fit_task
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.tsv import write_rows, write_table
from jbss_cli.linalg import Array
from jbss_cli.options import PathLike, Task
from jbss_cli.plan.plan import Subject
from jbss_cli.progress import Progress
from jbss_cli.report.brief import Section
from jbss_cli.report.curves import time_course
from jbss_cli.results import names
from jbss_cli.results.read import Result, as_result
from jbss_cli.workflows.derived import Derived

_DRAWN, _LISTED = 3, 30


@public(*fields(Task))
def task(
    result: Result | PathLike,
    output: PathLike = "jbss_task",
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Fit BIDS events to each time course, as `jbss task` does. Returns the saved summary."""
    asked, result = Task.of("task", options), as_result(result)
    derived = Derived.of(result, asked.components, progress or Progress())
    courses = Courses(result, derived.chosen, asked.tr)
    with output_folder(
        Path(output), "task", overwrite, inputs=[result.folder, *asked.events]
    ) as folder:
        fit = fit_task(courses, asked, derived.progress)
        if result.temporal:
            derived.progress.notice(
                "These time courses were fitted to agree, so datasets are not independent and "
                "nothing is tested across them."
            )
        ranked, effects = _ranked(derived, fit), _effects(derived, fit)
        rows = zip(
            result.labels, (np.vstack([own.comparable, own.r_squared]) for own in fit.datasets)
        )
        derived.write_features(folder, derived.columns(*fit.terms, "r_squared"), rows)
        write_rows(folder / names.COMPONENT_TABLE, ranked)
        write_rows(folder / "effects.tsv", effects)
        columns = ("subject", "component", "term", "beta", "se", "t", "df", "p")
        write_table(folder / "betas.tsv", columns, _betas(derived, fit))
        found = {"conditions": fit.conditions, "contrasts": fit.terms[len(fit.conditions) :]}
        facts = {"Datasets": len(fit.datasets), "Conditions": ", ".join(fit.conditions)}
        return derived.finish(
            folder,
            "Task fit",
            found | {"units": courses.units, "components": ranked, "options": asdict(asked)},
            facts | {"Response": asked.hrf, "Units": courses.units},
            _sections(derived, fit, ranked, effects),
        )


def _two_sided(t: Array, df: Array) -> Array:
    from scipy.special import stdtr

    return 2 * stdtr(df, -np.abs(t))


def _betas(derived: Derived, fit: TaskFit) -> Iterator[tuple[Any, ...]]:
    keys = derived.keys
    for label, dataset in zip(derived.result.labels, fit.datasets):
        own = dataset.estimates
        values = np.stack(
            [own.effects, np.sqrt(own.variances), own.t, own.df, _two_sided(own.t, own.df)]
        )
        for key, by_term in zip(keys, values.T.tolist()):
            yield from ((label, key, term, *cells) for term, cells in zip(fit.terms, by_term))


def _ranked(derived: Derived, fit: TaskFit) -> list[dict[str, Any]]:
    explained, chance = np.mean(
        [[own.r_squared, own.chance] for own in fit.datasets], axis=0
    ).tolist()
    rows = [
        {"component": key, "name": label.name, "r_squared": own, "chance_r_squared": by_chance}
        for key, label, own, by_chance in zip(derived.keys, derived.labels, explained, chance)
    ]
    return sorted(rows, key=lambda row: -row["r_squared"])


def _effects(derived: Derived, fit: TaskFit) -> list[dict[str, Any]]:
    """Means over datasets, the clearest first."""
    values = np.ma.masked_invalid([own.comparable for own in fit.datasets])
    means, counts = values.mean(axis=0).filled(np.nan), values.count(axis=0)
    errors = (values.std(axis=0, ddof=1) / np.ma.sqrt(counts)).filled(np.nan)
    t = means / np.where((errors > 0) & (not derived.result.temporal), errors, np.nan)
    p = _two_sided(t, counts - 1)
    numbers = {"mean": means, "t": t, "p": p, "p_fwe": np.minimum(1, p * np.isfinite(p).sum())}
    rows = [
        {"component": key, "name": label.name, "term": term, "datasets": int(counts[i, n])}
        | {
            name: float(own[i, n]) if np.isfinite(own[i, n]) else None
            for name, own in numbers.items()
        }
        for i, term in enumerate(fit.terms)
        for n, (key, label) in enumerate(zip(derived.keys, derived.labels))
    ]
    return sorted(rows, key=lambda row: -abs(row["t"] or 0))


def _sections(
    derived: Derived, fit: TaskFit, ranked: list[dict[str, Any]], effects: list[dict[str, Any]]
) -> list[Section]:
    (series, design), titles = (
        fit.example,
        dict(zip(derived.keys, (own.title for own in derived.labels))),
    )
    subject, curves = Subject("", (series.run,)), {}
    for row in ranked[:_DRAWN]:
        values = series.values[:, derived.keys.index(row["component"])] / series.unit
        fitted = design.task @ np.linalg.lstsq(design.task, values)[0]
        curves[titles[row["component"]]] = time_course(values, subject, "data")
        curves[f"{titles[row['component']]}: the task's part"] = time_course(
            fitted, subject, "model"
        )

    def titled(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [row | {"component": titles[row["component"]]} for row in rows]

    return [
        Section(
            "Components by task fit",
            "R squared is the share of a time course that the events explain, averaged over "
            "datasets. Chance is what they explain when shifted in time.",
            titled(ranked),
        ),
        Section(
            "The clearest effects",
            "t tests the mean over datasets against zero, and counts each dataset as independent. "
            "FWE is Bonferroni's over all of effects.tsv. betas.tsv has each dataset's own tests.",
            titled(effects[:_LISTED]),
        ),
        Section("One run", f"The best components in {series.run.source.file}.", curves=curves),
    ]
