"""From a Cohort to its components, by an algorithm or by following reference maps."""

from dataclasses import dataclass, replace

import numpy as np

from jbss_cli.algorithms.align import Components, align
from jbss_cli.algorithms.held_out import Dataset, HeldOut, held_out
from jbss_cli.algorithms.problem import Solution
from jbss_cli.algorithms.reference import follow_reference
from jbss_cli.algorithms.solve import shortfall, solve
from jbss_cli.algorithms.spectrum import as_demixing, leading_eigenpairs
from jbss_cli.errors import DataError
from jbss_cli.linalg import Array, polar, standardise
from jbss_cli.options import Method
from jbss_cli.progress import Progress
from jbss_cli.reduction.cohort import Cohort
from jbss_cli.reduction.coverage import count_lacking
from jbss_cli.reduction.stacks import Stacks

_LARGE_TIE = 0.03


@dataclass(frozen=True)
class Fit:
    stacks: Stacks
    solution: Solution
    components: Components
    reference: Array | None = None
    """The standardised maps that were followed, if no algorithm ran."""


def fit_method(stacks: Stacks, n_components: int, method: Method, progress: Progress) -> Fit:
    stacks = stacks.ready_for(method, n_components)
    if stacks.has_gaps:
        completed = stacks.completed(_principal_maps(stacks, n_components, method.seed))
        stacks = completed.ready_for(method, n_components) if completed else stacks
    solution = solve(stacks.fitted, n_components, method)
    components = align(stacks.maps, stacks.for_maps(solution.demixing))
    fit = _among_those_present(Fit(stacks, solution, components))
    if not fit.solution.converged:
        progress.notice(shortfall(method, fit.solution))
    return fit


def fit_reference(stacks: Stacks, maps: Array) -> Fit:
    """Each subject's version of N×T maps, in their order and sign."""
    if len(flat := np.flatnonzero(np.ptp(maps, axis=1) == 0)):
        raise DataError(f"Reference map {flat[0] + 1} is constant inside the mask.")
    maps = standardise(maps)
    stacks = stacks.completed(maps) or stacks
    solution = follow_reference(stacks.maps, maps)
    return _among_those_present(
        Fit(stacks, solution, align(stacks.maps, solution.demixing, as_given=True), maps)
    )


def validate(fit: Fit, cohort: Cohort) -> HeldOut | None:
    stacks, plan, samples = fit.stacks, cohort.plan, cohort.samples
    in_time, n_dims = plan.reading.temporal, stacks.fitted.n_dims

    def read(index: int, columns: Array) -> list[Dataset]:
        reduced = stacks.reduced[index]
        if in_time and reduced.halves is not None:
            versions = np.split(reduced.halves[:, :], 2)
        else:
            versions = [stacks.fitted.datasets[index][:n_dims, :]]
        rows = np.zeros((len(versions), n_dims, len(columns)), np.float32)
        for out, own in zip(rows, versions):
            out[: len(own)] = own[:n_dims].take(columns, axis=1)
        # Each volume lost its mean before it was weighted, which left a trace of the weights.
        nuisance = rows[0, :0] if reduced.weights is None else reduced.weights[:, :][:, columns]
        present = ~np.isin(columns, reduced.missing)
        return [Dataset(rows[side], present, nuisance) for side in (0, -1)]

    is_filtered = any(run.filters for run in plan.runs) or any(
        each.passed < each.max_rank for each in stacks.reduced
    )
    found = held_out(
        read,
        sorted(range(len(plan.labels)), key=plan.labels.__getitem__),
        fit.components.group_maps if fit.reference is None else fit.reference,
        samples.space.across(samples.mask),
        cohort.runtime.workers.local,
        is_reference=fit.reference is not None,
        in_time=in_time,
        is_filtered=in_time and is_filtered,
    )
    if found and not found.above_chance and found.tie > _LARGE_TIE:
        fewer = ", or lower -n" * bool(plan.method)
        cohort.runtime.progress.notice(
            f"These filtered scans correlate at {found.tie:.2f} when played backwards too, so what "
            f"they share cannot be told from chance. Filter less{fewer}."
        )
    return found


def _principal_maps(stacks: Stacks, size: int, seed: int) -> Array:
    """The group's leading components: they span its maps, which is all that prediction needs."""
    stack = stacks.fitted
    _, vectors = leading_eigenpairs(stack, size, 4 * size, np.random.default_rng(seed))
    demixing = polar(as_demixing(vectors[:, :size], stack.n_datasets))
    return _group_maps(stacks, stacks.for_maps(demixing))


def _among_those_present(fit: Fit) -> Fit:
    if not fit.stacks.has_gaps:
        return fit
    maps = _group_maps(fit.stacks, fit.components.demixing)
    return replace(fit, components=replace(fit.components, group_maps=maps))


def _group_maps(stacks: Stacks, demixing: Array) -> Array:
    """Each is the mean of those who have each sample."""
    reduced = stacks.reduced
    lacking = count_lacking(stacks.maps.n_samples, [each.missing for each in reduced])
    total = len(reduced) * stacks.maps.group_maps(demixing)
    for each, rows in zip(reduced, demixing):
        if len(each.missing):
            filled = each.whitened[: rows.shape[1], :][:, each.missing]
            total[:, each.missing] -= rows[:, : len(filled)] @ filled
    return standardise(total / np.maximum(len(reduced) - lacking, 1).astype(total.dtype))
