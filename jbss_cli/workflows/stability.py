"""How well each component comes back from half the subjects, and from other starts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jbss_cli.algorithms.align import align
from jbss_cli.algorithms.table import ALGORITHMS, shortfall, solve
from jbss_cli.errors import DataError, UsageError
from jbss_cli.io.atomic import added_file
from jbss_cli.io.bids import entities
from jbss_cli.io.table import write_table
from jbss_cli.linalg import Array, correlate
from jbss_cli.metrics import best_match, cross_joint_isi
from jbss_cli.options import Method, Options
from jbss_cli.pipeline import entries_of, open_study
from jbss_cli.prepare.cohort import Cohort
from jbss_cli.prepare.prepared import prepare
from jbss_cli.progress import Progress
from jbss_cli.results import names
from jbss_cli.results.read import Result
from jbss_cli.results.write import write_json
from jbss_cli.workflows.rebuild import rebuild_report


def stability(
    result: Result,
    *,
    splits: int = 10,
    starts: int = 5,
    seed: int = 0,
    progress: Progress | None = None,
    **resources: Any,
) -> dict[str, Any]:
    """Refit from the original inputs, save the scores in the result, and update its report.

    The saved maps were fitted on everyone, so halves of them would agree by construction.
    """
    progress, size = progress or Progress(), len(result.component_names)
    if splits < 1 or starts < 0 or starts == 1 or seed < 0:
        raise UsageError("--splits must be positive, and --starts zero or at least two.")
    if result.summary["algorithm"] == "reference":
        raise DataError(f"{result.folder}: follows reference maps, so there is no fit to repeat.")
    saved = result.summary["options"] | dict.fromkeys(
        ("jobs", "max_memory", "work_dir", "scheduler")
    )
    options = Options.among(saved | resources | {"n_components": size})
    method, rng = options.method, np.random.default_rng(seed)
    people = _people(result.labels)
    if len(people) < (2 if method.algo == "jade" else 4):
        raise DataError(f"{result.folder}: {len(people)} datasets are too few to split in halves.")

    def refit(cohort: Cohort, method: Method) -> tuple[Array, Array]:
        """The demixing, and the group maps in the order of the result's own."""
        solution = solve(cohort.fitted, size, method)
        if not solution.converged:
            progress.notice(shortfall(method, solution))
        maps = align(cohort.maps, cohort.for_maps(solution.demixing)).group_maps
        return solution.demixing, maps[best_match(correlate(result.group_matrix, maps))[1]]

    with (
        open_study(entries_of(result), options, progress, like=result) as study,
        prepare(study, result.folder) as prepared,
    ):
        if [
            s.label for s in study.subjects
        ] != result.labels or prepared.samples.size != result.region.size:
            raise DataError(f"{result.folder}: its inputs have changed. Run jbss on them again.")
        cohort, halves = prepared.cohort(method), []
        for _ in progress.track("split halves", range(splits), splits):
            sides = np.array_split(rng.permutation(len(people)), 2)
            members = [[k for person in side for k in people[person]] for side in sides]
            halves.append(_agreement(*(refit(cohort.subset(each), method)[1] for each in members)))
        restarts = []
        if ALGORITHMS[method.algo].init and starts:
            for own in progress.track("random starts", rng.integers(2**31, size=starts), starts):
                restarts.append(refit(cohort, replace(method, init="random", seed=int(own))))

    columns = {
        "reproducibility": np.mean(halves, axis=0),
        "reproducibility_sd": np.std(halves, axis=0),
    }
    if restarts:
        similar = [_agreement(result.group_matrix, maps) for _, maps in restarts]
        columns["restart_similarity"] = np.mean(similar, axis=0)
    summary = {
        "splits": splits,
        "starts": len(restarts),
        "seed": seed,
        "median_reproducibility": float(np.median(columns["reproducibility"])),
        "cross_joint_isi": cross_joint_isi([w for w, _ in restarts]) if restarts else None,
        "reproducibility": dict(zip(result.component_names, columns["reproducibility"].tolist())),
    }
    with added_file(result.folder, names.STABILITY_TABLE) as path:
        write_table(path, ["component", *columns], zip(result.component_names, *columns.values()))
    with added_file(result.folder, names.STABILITY_SUMMARY) as path:
        write_json(path, summary)
    if (result.folder / names.REPORT).exists():
        rebuild_report(result)
    return summary


def _people(labels: Sequence[str]) -> list[list[int]]:
    """Datasets by person, so that one person's runs stay on one side of a split."""
    people = defaultdict(list)
    for index in sorted(range(len(labels)), key=labels.__getitem__):
        people[entities(labels[index]).get("sub", labels[index])].append(index)
    # In a study of one person, the runs are what can be split.
    return list(people.values()) if len(people) > 1 else [[index] for index in range(len(labels))]


def _agreement(first: Array, second: Array) -> Array:
    return np.abs(correlate(first, second).diagonal())
