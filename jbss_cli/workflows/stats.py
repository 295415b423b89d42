"""Group statistics on a saved result: who is in, the model, the tests, the files and the page."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming.labels import components_in_use, labels_of
from jbss_cli.analysis.statistics import findings
from jbss_cli.analysis.statistics.clusters import Neighbours
from jbss_cli.analysis.statistics.confounding import check_confounds, measured_variables
from jbss_cli.analysis.statistics.design import make_design
from jbss_cli.analysis.statistics.features import read_features
from jbss_cli.analysis.statistics.findings import ALPHA, Findings, TableFindings
from jbss_cli.analysis.statistics.permutation import Clustering, Engine
from jbss_cli.analysis.statistics.sample import read_sample
from jbss_cli.analysis.units import PERCENT, Units, comparable_units
from jbss_cli.errors import DataError, some
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.meshes import read_meshes
from jbss_cli.linalg import Array
from jbss_cli.options import PathLike, Resources, Statistics, flag
from jbss_cli.progress import Progress
from jbss_cli.reduction.coverage import count_lacking
from jbss_cli.results import names
from jbss_cli.results.map_store import maps_by_component
from jbss_cli.results.read import Result, as_result
from jbss_cli.results.write import write_json
from jbss_cli.workers import Workers, start_workers


@public(*fields(Statistics), "jobs", "overwrite")
def group_stats(
    result: Result | PathLike,
    output: PathLike = "jbss_stats",
    *,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Test a result's maps or features, as `jbss stats` does. Returns the saved summary."""
    asked, result = Statistics.of("stats", options), as_result(result)
    progress, labels = progress or Progress(), labels_of(result)
    chosen = components_in_use(labels, asked.components, None if asked.features else progress)
    called = {key: own.name for key, own in zip(result.component_names, labels) if own.name}
    units, needed = comparable_units(result), [result.folder, asked.participants, asked.features]
    summary: dict[str, Any] = {
        **result.identity,
        "contrast": None,
        "covariates": list(asked.covariates),
        "units": None if asked.features else "unit variance" if asked.unit_variance else units.name,
        "volumes": [] if asked.features else [result.component_names[index] for index in chosen],
        "names": called,
    }
    with (
        output_folder(Path(output), "statistics", overwrite, inputs=needed) as folder,
        start_workers(Resources(jobs).jobs) as workers,
    ):
        if units.name != PERCENT and not asked.features:
            old = result.record.format_version == 1
            cause = (
                "This result did not record baselines" if old else "Not every scan has a baseline"
            )
            progress.notice(f"{cause}, so the units are {units.name}, not {PERCENT}.")
        if asked.contrast:
            found = _test(result, asked, chosen, units, workers, progress, folder)
            with progress.stage("write"):
                found.write(folder, workers, called)
            summary |= found.summary(called)
            from jbss_cli.report.statistics_page import write_statistics_page

            with progress.stage("report"):
                write_statistics_page(folder, result, labels, found, summary, progress.notices)
        else:
            _write_means(result, asked, chosen, units, workers, progress, folder)
        summary |= {"notices": list(progress.notices), "options": asdict(asked)}
        write_json(folder / names.SUMMARY, summary)
    return summary


def _test(
    result: Result,
    asked: Statistics,
    chosen: Sequence[int],
    units: Units,
    workers: Workers,
    progress: Progress,
    folder: Path,
) -> Findings:
    with progress.stage("design"):
        measured = measured_variables(result, units)
        features = read_features(Path(asked.features), result, asked) if asked.features else None
        incomplete = features.incomplete if features else ()
        sample = read_sample(result.plan.subjects, measured, asked, progress, incomplete)
        design = make_design(sample, asked.between, progress)
        neighbours = None if features else _neighbours(result, asked, progress)
        shuffles = design.model.shuffles(asked.permutations, np.random.default_rng(asked.seed))
        engine = Engine(design, shuffles, workers)
        confounds = check_confounds(engine, measured)
    if len(shuffles) * ALPHA < 1:
        cause = "permutations" if len(shuffles) > asked.permutations else "people"
        progress.notice(f"With so few {cause}, no p can be below {1 / len(shuffles):.2g}.")
    if twins := [s.label for s in result.record.subjects if any(run.copy_of for run in s.by_run)]:
        progress.notice(f"{some(twins)}: a copy of another scan, which counts as a person here.")
    if features and (gaps := np.isnan(features.values[sample.datasets]).any(axis=0)).any():
        progress.notice(
            f"{gaps.sum()} features have missing values, and are tested on those who have them."
        )
    if "motion" not in measured:
        progress.notice("This result did not record motion. Run jbss again to check for it.")
    for confound in confounds:
        if confound.differs:
            progress.notice(confound.advice)
    if features:
        keys = [{"feature": name} for name in features.names]
        tables = {"features": findings.test_table(engine, features.values, keys)}
        return Findings(engine, asked, confounds, None, tables)
    clustering = (
        Clustering(neighbours, asked.cluster_threshold) if asked.clusters and neighbours else None
    )
    named = [result.component_names[index] for index in chosen]
    with maps_by_component(result, chosen, _gains(asked, units), workers, progress, folder) as maps:
        family = engine.maps(progress.track("permute", maps, len(chosen)), clustering)
        of_maps = findings.describe_maps(
            engine, family, maps, named, result.region, neighbours, clustering
        )
    return Findings(engine, asked, confounds, of_maps, _test_tables(result, engine, chosen, units))


def _test_tables(
    result: Result, engine: Engine, chosen: Sequence[int], units: Units
) -> dict[str, TableFindings]:
    named, measures = result.component_names, Measures(result)
    # Noise adds to a map's whole amplitude, but not to its slope on the other subjects' mean map.
    shared = units.amplitudes * measures.fitted
    keys = [{"component": named[index]} for index in chosen]
    tables = {"amplitudes": findings.test_table(engine, shared[:, chosen], keys)}
    first, second = (np.array(chosen)[side] for side in np.triu_indices(len(chosen), 1))
    if len(first) and (connectivity := measures.connectivity) is not None:
        fisher = np.arctanh(connectivity[:, first, second].clip(-0.9999, 0.9999))
        keys = [{"first": named[n], "second": named[m]} for n, m in zip(first, second)]
        tables["connectivity"] = findings.test_table(engine, fisher, keys)
    return tables


def _gains(asked: Statistics, units: Units) -> Array:
    return np.ones_like(units.amplitudes) if asked.unit_variance else units.amplitudes


def _neighbours(result: Result, asked: Statistics, progress: Progress) -> Neighbours | None:
    """Needed for --clusters; otherwise they only gather significant voxels for a table."""
    space = result.region.space
    if asked.mesh and not space.mesh_sizes:
        progress.no_effect("--mesh", "the maps are not on a surface")
    if space.mesh_sizes and not asked.clusters:
        return None
    meshes = read_meshes(asked.mesh, space.mesh_sizes, result.plan.geometry.template)
    if meshes and not asked.mesh:
        progress.notice(
            "Clusters form on the standard mesh of that size. For another, give --mesh."
        )
    if (edges := space.edges(meshes)) is not None:
        return Neighbours.of(edges, result.region.mask)
    if asked.clusters:
        raise DataError(
            f"--clusters needs volumes or a surface, but the maps have {space.describe()}."
        )
    return None


def _write_means(
    result: Result,
    asked: Statistics,
    chosen: Sequence[int],
    units: Units,
    workers: Workers,
    progress: Progress,
    folder: Path,
) -> None:
    for name in {"seed", "permutations"} & set(asked.given()):
        progress.no_effect(flag(name), "without --contrast nothing is tested")
    progress.notice(
        "These means are descriptive. The components were aligned to agree, so a one-sample test "
        "of them would be circular."
    )
    everyone = zip(workers.map(result.matrix, result.labels), _gains(asked, units))
    total: Any = sum((maps * gains[:, None])[list(chosen)] for maps, gains in everyone)
    having = len(result.labels) - count_lacking(result.region.size, result.missing)
    space = result.region.space
    space.write(folder / f"mean{space.suffix}", total / having, result.region.mask)
