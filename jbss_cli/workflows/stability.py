"""How well each component comes back from half the subjects, and from other starts."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.algorithms.accm import n_eigenvectors
from jbss_cli.algorithms.stack import Stack
from jbss_cli.analysis.people import datasets_by_person
from jbss_cli.errors import DataError, refuse
from jbss_cli.fit import fit_method
from jbss_cli.interface.public import public
from jbss_cli.io.tsv import format_cell
from jbss_cli.linalg import Array
from jbss_cli.metrics import best_match, cross_joint_isi
from jbss_cli.options import COMMANDS, Method, Options, PathLike
from jbss_cli.options.declare import SWITCH, whole
from jbss_cli.plan.resolve import reopen
from jbss_cli.progress import Progress
from jbss_cli.reduction.budget import solving_bytes
from jbss_cli.reduction.cohort import Cohort, reduce_cohort
from jbss_cli.reduction.reader import Precedent
from jbss_cli.reduction.stacks import Stacks
from jbss_cli.results import names
from jbss_cli.results.component_table import STABILITY, ComponentTable
from jbss_cli.results.folder import added_to
from jbss_cli.results.read import Result, as_result
from jbss_cli.results.write import write_json
from jbss_cli.runtime import start_runtime
from jbss_cli.workflows.rebuild import rebuild_report

_STARTS = 5
_FEWEST_PEOPLE = 4
_MOST_REFITS = 1000
_WORKING_BYTES = 100_000_000
_SAME_MAPS = 0.01
"""RMS difference, for maps of unit variance. Rounding gives a hundredth of this."""


@public(*COMMANDS["stability"])
def stability(
    result: Result | PathLike,
    *,
    splits: int = 10,
    starts: int | None = None,
    seed: int = 0,
    participants: PathLike | None = None,
    independent: bool = False,
    progress: Progress | None = None,
    **resources: Any,
) -> dict[str, Any]:
    """Refit from the original inputs, save the scores in the result, and update its report.

    The saved maps were fitted on everyone, so halves of them would agree by construction.
    Where labels leave it unclear whose each dataset is, `participants` says so, as for
    `group_stats`, or `independent` says that each is another person's.
    """
    options = Options.of("stability", resources)
    result, progress = as_result(result), progress or Progress()
    splits, seed = whole(1, _MOST_REFITS).check(splits, "--splits"), Method(seed=seed).seed
    starts = starts and whole(2, _MOST_REFITS).check(starts, "--starts, unless it is 0,")
    if (method := result.plan.method) is None:
        raise DataError(f"{result.folder}: follows reference maps, so there is no fit to repeat.")
    if starts and not method.entry.init:
        progress.no_effect("--starts", f"{method.algo} takes no start")
    starts = 0 if not method.entry.init else _STARTS if starts is None else starts
    size, rng = result.record.n_components, np.random.default_rng(seed)
    reduction = replace(result.plan.reduction, n_components=size, personalise=False)
    plan = replace(result.plan, reduction=reduction)
    table_path = Path(participants) if participants else None
    people = datasets_by_person(
        result.plan.subjects, table_path, SWITCH.check(independent, "--independent")
    )
    if len(people) < (2 if method.algo == "jade" else _FEWEST_PEOPLE):
        are_joined = len(people) < len(result.labels)
        raise DataError(
            f"{result.folder}: {len(people)} {'people' if are_joined else 'datasets'} are too few "
            "to split in halves." + " If there are more, give --participants." * are_joined
        )

    def refit(stacks: Stacks, method: Method) -> tuple[Array, Array]:
        """The demixing, and the group maps in the order of the result's own."""
        fit = fit_method(stacks, size, method, progress)
        maps = fit.components.group_maps
        return fit.solution.demixing, maps[best_match(result.group_matrix @ maps.T)[1]]

    with progress.stage("headers"):
        inputs = reopen(plan, result.fixed_region)
    with (
        start_runtime(options.resources, progress) as runtime,
        reduce_cohort(plan, inputs, runtime, result.folder, _precedent(result)) as cohort,
    ):
        stacks, restarts = cohort.stacks(), []
        _check_same_data(result, cohort, stacks)
        members = [
            [index for person in side for index in people[person]]
            for _ in range(splits)
            for side in np.array_split(rng.permutation(len(people)), 2)
        ]
        shared, at_once = _shared_by_halves(stacks, method, size, splits)
        refits = runtime.workers.local.map(
            lambda some: refit(shared.subset(some), method)[1], members, at_once
        )
        pairs = progress.track("split halves", zip(refits, refits), splits)
        halves = [_agreement(*pair) for pair in pairs]
        if starts:
            stacks = stacks.ready_for(method, size)
            for own in progress.track("random starts", rng.integers(2**31, size=starts), starts):
                # Lags that only the usual start took have no part in a random one.
                anew = replace(
                    method, init="random", seed=int(own), lags=method.lags * method.entry.lagged
                )
                restarts.append(refit(stacks, anew))

    columns = {
        "reproducibility": np.mean(halves, axis=0),
        "reproducibility_sd": np.std(halves, axis=0),
    }
    if restarts:
        similar = [_agreement(result.group_matrix, maps) for _, maps in restarts]
        columns["restart_similarity"] = np.mean(similar, axis=0)
    summary = {
        "splits": splits,
        "people": len(people),
        "starts": len(restarts),
        "seed": seed,
        "median_reproducibility": float(np.median(columns["reproducibility"])),
        "cross_joint_isi": cross_joint_isi([w for w, _ in restarts]) if restarts else None,
        "reproducibility": dict(zip(result.component_names, columns["reproducibility"].tolist())),
    }
    table = ComponentTable.read_or_start(result.folder / names.STABILITY_TABLE)
    for column in (name for name in STABILITY if name in columns or name in table.header):
        for component, value in zip(result.component_names, columns.get(column, [None] * size)):
            table.put(component, column, format_cell(value))
    with added_to(result, names.STABILITY_TABLE) as path:
        table.write(path)
    with added_to(result, names.STABILITY_SUMMARY) as path:
        write_json(path, summary)
    if (result.folder / names.REPORT).exists():
        rebuild_report(result)
    return summary


def _shared_by_halves(stacks: Stacks, method: Method, size: int, splits: int) -> tuple[Stacks, int]:
    """The stacks to take halves of, and how many halves to fit at once.

    Every half's covariance is part of the whole one, so forming that spares them their passes
    over the data. What is left of a fit is too slight to share out among threads.
    """
    stack = stacks.fitted
    covariance = stack.size**2 * stack.dtype.itemsize
    each = solving_bytes(method, stack.n_datasets, size, stack.n_dims) + covariance // 4
    each += _WORKING_BYTES + 64 * size * stack.n_samples
    at_once = min(stack.workers.local.jobs, (stack.memory - 2 * covariance) // each)
    # Two passes for each half, at four operations for each entry and eigenvector.
    spared = 8 * splits * min(n_eigenvectors(size), stack.n_samples // 4)
    if stack.size > spared or at_once < 1:
        return stacks, 1
    stacks = stacks.changed(Stack.with_covariance)
    if at_once == 1 or stack.workers is not stack.workers.local:
        return stacks, 1
    return stacks.on_one_thread((stack.memory - covariance) // at_once), at_once


def _precedent(result: Result) -> Precedent:
    fixed, missing = result.fixed_region, result.missing
    if fixed:
        samples = np.flatnonzero(fixed.samples[fixed.read.mask])
        missing = [samples[own] for own in missing]
    return Precedent(
        [subject.normalised for subject in result.record.subjects],
        missing,
        result.record.format_version == 1,
    )


def _check_same_data(result: Result, cohort: Cohort, stacks: Stacks) -> None:
    """The saved demixing must give the saved maps. Dates would not survive a copy; this does."""

    def is_same(index: int) -> bool:
        reduced, label = stacks.reduced[index], result.labels[index]
        demixing, backward = result.demixing[label], reduced.whitening.backward
        if demixing.shape[1] != len(backward) or cohort.samples.size != result.region.size:
            return False
        maps = (demixing @ backward).astype(np.float32) @ reduced.whitened[:, :]
        errors = np.delete(maps - result.matrix(label), reduced.missing, axis=1)
        return bool(errors.var(axis=1).mean() < _SAME_MAPS**2)

    subjects = result.plan.subjects
    same = list(cohort.runtime.workers.local.map(is_same, range(len(subjects))))
    changed = [each.name for each, holds in zip(subjects, same) if not holds]
    if len(changed) == len(subjects):
        changed = [f"{result.folder}'s inputs"]
    refuse(
        f"{name}: the data or its confounds have changed since the result was made. Restore "
        "them, or run jbss again."
        for name in changed
    )


def _agreement(first: Array, second: Array) -> Array:
    """The correlation of each pair of standardised maps, whatever its sign."""
    return np.abs((first * second).mean(axis=1))
