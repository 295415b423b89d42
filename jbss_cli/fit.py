"""From a Cohort to its components, by an algorithm or by following reference maps."""

from dataclasses import dataclass, replace

import numpy as np

from jbss_cli.algorithms.align import Components, align
from jbss_cli.algorithms.held_out import HeldOut, held_out
from jbss_cli.algorithms.problem import Solution
from jbss_cli.algorithms.reference import follow_reference
from jbss_cli.algorithms.solve import shortfall, solve
from jbss_cli.algorithms.stack import Stack
from jbss_cli.errors import DataError
from jbss_cli.linalg import Array, standardise
from jbss_cli.options import Method
from jbss_cli.progress import Progress
from jbss_cli.reduction.cohort import Cohort
from jbss_cli.reduction.coverage import count_lacking
from jbss_cli.reduction.stacks import Stacks


@dataclass(frozen=True)
class Fit:
    stacks: Stacks
    solution: Solution
    components: Components
    reference: Array | None = None
    """The standardised maps that were followed, if no algorithm ran."""


def fit_method(stacks: Stacks, n_components: int, method: Method, progress: Progress) -> Fit:
    def once(stacks: Stacks) -> Fit:
        stacks = stacks.ready_for(method, n_components)
        solution = solve(stacks.fitted, n_components, method)
        return Fit(stacks, solution, align(stacks.maps, stacks.for_maps(solution.demixing)))

    fit = _among_those_present(once(stacks))
    if completed := stacks.completed(fit.components.group_maps):
        fit = _among_those_present(once(completed))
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
    labels, samples, stacks = cohort.plan.labels, cohort.samples, fit.stacks
    by_label = sorted(range(len(labels)), key=labels.__getitem__)
    return held_out(
        _by_halves(stacks) if cohort.plan.reading.temporal else [stacks.fitted],
        fit.components.group_maps if fit.reference is None else fit.reference,
        samples.space.across(samples.mask),
        [each.missing for each in stacks.reduced],
        panel_order=by_label if fit.reference is None else None,
        in_time=cohort.plan.reading.temporal,
    )


def _by_halves(stacks: Stacks) -> list[Stack]:
    versions = [
        np.split(each.halves[:, :], 2) for each in stacks.reduced if each.halves is not None
    ]
    return [replace(stacks.maps, datasets=each, formed=None) for each in zip(*versions)]


def _among_those_present(fit: Fit) -> Fit:
    """A group map is the mean of those who have each sample."""
    reduced, demixing = fit.stacks.reduced, fit.components.demixing
    lacking = count_lacking(fit.stacks.maps.n_samples, [each.missing for each in reduced])
    if not lacking.any():
        return fit
    total = len(reduced) * fit.stacks.maps.group_maps(demixing)
    for each, rows in zip(reduced, demixing):
        if len(each.missing):
            filled = each.whitened[: rows.shape[1], :][:, each.missing]
            total[:, each.missing] -= rows[:, : len(filled)] @ filled
    means = total / np.maximum(len(reduced) - lacking, 1).astype(total.dtype)
    return replace(fit, components=replace(fit.components, group_maps=standardise(means)))
