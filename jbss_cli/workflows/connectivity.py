"""Connectivity of a saved result's time courses, and its states: the tables and the page."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.analysis.courses.connectivity import amplitudes, matrix, prepared
from jbss_cli.analysis.courses.series import LOW_FREQUENCY_HZ, Courses, low_frequency_share
from jbss_cli.analysis.courses.states import Dataset, States, find_states, state_features, stretches
from jbss_cli.errors import DataError, some
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.tsv import write_table
from jbss_cli.linalg import Array
from jbss_cli.options import Connectivity, PathLike
from jbss_cli.progress import Progress
from jbss_cli.report.brief import Matrix, Section, matrix_cells
from jbss_cli.results.read import Result, as_result
from jbss_cli.workflows.derived import Derived


@public(*fields(Connectivity))
def connectivity(
    result: Result | PathLike,
    output: PathLike = "jbss_connectivity",
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Correlate time courses, as `jbss connectivity` does. Returns the summary that it saves."""
    asked, result = Connectivity.of("connectivity", options), as_result(result)
    derived = Derived.of(result, asked.components, progress or Progress())
    if result.temporal or len(derived.labels) < 2:
        raise DataError("Connectivity needs two or more components of the spatial domain.")
    courses = Courses(result, derived.chosen, asked.tr)
    if asked.dynamic or asked.high_pass or asked.low_pass:
        courses.require_tr("--dynamic" if asked.dynamic else "Filtering")
    with output_folder(Path(output), "connectivity", overwrite, inputs=[result.folder]) as folder:
        measures, pairs, datasets = _static(derived, courses, asked)
        kind = "partial correlation" if asked.partial else "correlation"
        kind = "regularised " * (asked.partial or asked.shrink) + kind
        found: dict[str, Any] = {"kind": kind, "units": courses.units, "n_datasets": len(pairs)}
        sections = _static_sections(derived, kind, measures, pairs)
        columns, tables = [*derived.pairs, *derived.columns(*measures)], [pairs, *measures.values()]
        if asked.dynamic:
            states = find_states(datasets, asked, derived.progress)
            features = [state_features(*own, asked.states) for own in zip(datasets, states.visits)]
            columns += features[0]
            tables.append(np.array([list(own.values()) for own in features]))
            found |= {
                "stationary": not states.beyond_stationary,
                "excess": states.excess,
                "p": states.p,
            }
            sections.append(_write_states(folder, derived, datasets, states, tables[-1]))
        derived.write_features(folder, columns, zip(result.labels, np.hstack(tables)))
        facts = {"Datasets": len(pairs), "Kind": kind, "Amplitudes in": courses.units}
        return derived.finish(
            folder, "Connectivity", found | {"options": asdict(asked)}, facts, sections
        )


def _static(
    derived: Derived, courses: Courses, asked: Connectivity
) -> tuple[dict[str, Array], Array, list[Dataset]]:
    """Measures of each component, datasets × pairs, and what states are to be found in."""
    has_tr = asked.tr or all(run.tr for run in derived.result.plan.runs)
    if not has_tr:
        derived.progress.notice(
            "The TR is not known, so there is no low-frequency share. Give --tr."
        )
    sizes, shares, pairs, datasets = [], [], [], []
    upper = np.triu_indices(len(derived.labels), 1)
    for saved in derived.progress.track("correlate", courses, len(derived.result.labels)):
        runs = [prepared(series, asked) for series in saved]
        pairs.append(matrix(runs, partial=asked.partial, shrink=asked.shrink)[upper])
        sizes.append(amplitudes(runs))
        shares += [low_frequency_share(saved)] if has_tr else []
        datasets += [stretches(runs, asked.window)] if asked.dynamic else []
    measures = {"amplitude": sizes, "low_frequency_share": shares}
    return {name: np.array(own) for name, own in measures.items() if own}, np.array(pairs), datasets


def _cells(derived: Derived, pairs: Array) -> Matrix:
    square = np.zeros((len(derived.labels),) * 2)
    square[np.triu_indices(len(square), 1)] = pairs
    return matrix_cells(square + square.T, derived.labels)


def _static_sections(
    derived: Derived, kind: str, measures: dict[str, Array], pairs: Array
) -> list[Section]:
    rows = [
        {"component": label.title}
        | {name: float(own[:, n].mean()) for name, own in measures.items()}
        for n, label in enumerate(derived.labels)
    ]
    return [
        Section(
            "Between components",
            "The mean over datasets.",
            matrices={kind: _cells(derived, pairs.mean(axis=0))},
        ),
        Section(
            "Each component",
            "Amplitude is a time course's standard deviation. The low-frequency share is of its "
            f"power, below {LOW_FREQUENCY_HZ} Hz, before despiking and filtering here.",
            rows,
        ),
    ]


def _write_states(
    folder: Path, derived: Derived, datasets: list[Dataset], states: States, features: Array
) -> Section:
    labels, count = derived.result.labels, len(states.centroids)
    verdict = (
        f"States explain {states.excess:.2f} times as much change over time as in stationary "
        f"surrogates (p = {states.p:.2g})."
    )
    if not states.beyond_stationary:
        derived.progress.notice(
            f"These states are no more than stationary data would show. {verdict}"
        )
    if short := [label for label, own in zip(labels, datasets) if not own]:
        derived.progress.notice(
            f"No stretch without a gap fills a window in {some(short)}, who have no states."
        )
    rows = ([number, *own] for number, own in enumerate(states.centroids.tolist(), 1))
    write_table(folder / "states.tsv", ["state", *derived.pairs], rows)
    windows = (
        (label, stretch.run + 1, time, state + 1)
        for label, *own in zip(labels, datasets, states.visits)
        for stretch, visits in zip(*own)
        for time, state in zip(stretch.times.tolist(), visits.tolist())
    )
    write_table(folder / "windows.tsv", ["subject", "run", "time", "state"], windows)
    occupancy, dwell = (
        np.ma.masked_invalid(features[:, : 2 * count]).mean(axis=0).reshape(2, -1).tolist()
    )
    visitors = (features[:, :count] > 0).sum(axis=0).tolist()
    return Section(
        "States",
        f"{verdict} Motion and drowsiness change connectivity too. A state that few datasets "
        "visit may describe those people rather than a passing condition.",
        [
            {"state": number, "occupancy": share, "dwell_seconds": seconds, "datasets": seen}
            for number, (share, seconds, seen) in enumerate(zip(occupancy, dwell, visitors), 1)
        ],
        {f"State {n}": _cells(derived, own) for n, own in enumerate(states.centroids, 1)},
    )
