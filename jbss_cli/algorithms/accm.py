"""Default ACCM: several starts, each refined on the leading eigenvectors; docs/methods.md."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from jbss_cli.algorithms.jade import GroupComponents
from jbss_cli.algorithms.judge import Judge
from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.refine import polish, sweep
from jbss_cli.algorithms.spectrum import EXACT_UP_TO, as_demixing, leading_eigenpairs
from jbss_cli.algorithms.stack import Stack
from jbss_cli.algorithms.starts import TRIAL_SWEEPS, WORTHWHILE, Refine, try_starts
from jbss_cli.algorithms.turn import turn_strongest
from jbss_cli.linalg import Array, polar

_EIGENVECTORS_PER_SCV = 12
_FIRST_SWEEPS, _PATIENCE = 2, 64
_FEW_DATASETS = 32
_KEPT = 0.9


def n_eigenvectors(n_components: int) -> int:
    return max(48, min(_EIGENVECTORS_PER_SCV * n_components, 240 + 3 * n_components))


def accm(problem: Problem) -> Solution:
    """K×N×P demixing with orthonormal rows. `details` records which start won."""
    stack, size = problem.stack, problem.n_components
    values, vectors = leading_eigenpairs(stack, size, n_eigenvectors(size), problem.rng)
    found = _best_of_starts(problem, values, vectors)
    if stack.n_dims == size or _least_kept(values, vectors, found.demixing) >= _KEPT:
        return found
    # Noise that is smooth, or loud in the same places, can pass for more than a strong network.
    basis = polar(as_demixing(vectors[:, :size], stack.n_datasets))
    inner = accm(replace(problem, stack=stack.within(basis)))
    details = inner.details | {"confined": True}
    return replace(inner, demixing=inner.demixing @ basis, details=details)


def _least_kept(values: Array, vectors: Array, demixing: Array) -> float:
    """The group's N largest variances among these sources, as shares of those in all the data."""
    count, size, n_dims = demixing.shape
    variances: Array = np.maximum(values[: 4 * size], 0)
    root = vectors[:, : 4 * size] * np.sqrt(variances)
    loadings = (demixing @ root.reshape(count, n_dims, -1)).reshape(count * size, -1)
    kept = np.linalg.eigvalsh(loadings.T @ loadings)[::-1][:size]
    return float((kept / values[:size]).min())


def _best_of_starts(problem: Problem, values: Array, vectors: Array) -> Solution:
    stack, size, stopping = problem.stack, problem.n_components, problem.stopping
    blocks = vectors.reshape(stack.n_datasets, stack.n_dims, -1)
    rank = max(size, min(n_eigenvectors(size), int((values > 1).sum())))
    factor = (blocks[:, :, :rank] * _weights(values, stack)[:rank]).astype(stack.dtype)
    root = (blocks * np.sqrt(np.maximum(values, 0))).astype(stack.dtype)
    group = GroupComponents.of(problem, values, vectors)
    judge = Judge.of(stack, root, group.maps)
    refine = partial(sweep, factor, threads=stack.workers.local)

    best, trials = try_starts(problem, vectors[:, :rank], group, judge, refine)
    scores = best.details["information"]
    if best.details["start"] == "jade":
        best = _while_gaining(refine, judge, best, scores["jade"], stopping)
        # If JADE's start gained little from its sweeps, correlations have nothing to add.
        if best.iterations > _FIRST_SWEEPS:
            best = _polished(problem, best, judge.information)
    elif not problem.is_start:
        best = _polished(problem, _while_holding(refine, judge, best, stopping), judge.correlation)
        turned = turn_strongest(best.demixing, group, judge) if "jade" in scores else None
        if turned is not None:
            best = replace(best, demixing=turned, details=best.details | {"turned": True})
    short = [found for found in trials if not found.converged]
    if short and best.converged and stopping.max_iter < TRIAL_SWEEPS:
        # A start that --max-iter cut short might have won, so the choice is not final either.
        worst = max(short, key=lambda found: found.residual)
        best = replace(worst, demixing=best.demixing, costs=best.costs, details=best.details)
    return best


def _weights(values: Array, stack: Stack) -> Array:
    """Strong eigenvectors count alike, and those that noise alone could give count less.

    With few samples noise has large eigenvalues too, up to the Marchenko–Pastur edge. That follows
    from the variance that is left once those beyond it are set aside. Each of these takes a sample
    with it as well as a dimension, or the edge would sink through the noise to nothing.
    """
    beyond = values[:0]
    for _ in range(10):
        dims, samples = (max(each - len(beyond), 1) for each in (stack.size, stack.n_samples))
        edge = (stack.size - beyond.sum()) * (dims**-0.5 + samples**-0.5) ** 2
        beyond = values[values > max(1, edge)]
    excess = np.maximum(values - 1, 1e-6)
    return np.sqrt(excess / (excess + max(1, edge)))


def _continued(refine: Refine, trial: Solution, stopping: Stopping) -> Solution:
    left = stopping.max_iter - trial.iterations
    if trial.stop_reason == "tolerance" or not left:
        return trial
    rest = refine(trial.demixing, stopping.at_most(left))
    iterations, costs = trial.iterations + rest.iterations, trial.costs + rest.costs
    return replace(rest, iterations=iterations, costs=costs, details=trial.details)


def _while_holding(refine: Refine, judge: Judge, best: Solution, stopping: Stopping) -> Solution:
    """To convergence, unless the sweeps begin to trade the subjects' agreement for noise."""
    highest = judge.correlation(best.demixing)
    while (further := _continued(refine, best, stopping.at_most(2 * best.iterations))) is not best:
        score = judge.correlation(further.demixing)
        if score < highest * (1 - WORTHWHILE):
            return replace(best, stop_reason="fixed steps")
        best, highest = further, max(highest, score)
    return best


def _while_gaining(
    refine: Refine, judge: Judge, best: Solution, score: float, stopping: Stopping
) -> Solution:
    """Sweeps know only correlations, and in time take sparse maps back to their blends."""
    while True:
        further = _continued(
            refine, best, stopping.at_most(max(_FIRST_SWEEPS, 2 * best.iterations))
        )
        if further is best:
            return best
        gained = judge.information(further.demixing)
        if gained < score * (1 + WORTHWHILE):
            break
        best, score = further, gained
    # Where correlations have had much to say, they may be right to the end. Components of noise
    # have no end, so this is given up as soon as the score falls, or soon in any case.
    while best.iterations > _FIRST_SWEEPS and gained >= score * (1 - WORTHWHILE):
        if further.converged:
            return further
        if further.iterations >= min(_PATIENCE, stopping.max_iter):
            break
        further = _continued(refine, further, stopping.at_most(2 * further.iterations))
        gained = judge.information(further.demixing)
    return replace(best, stop_reason="fixed steps")


def _polished(problem: Problem, best: Solution, score: Callable[[Array], float]) -> Solution:
    stack = problem.stack
    few = 2 < stack.n_datasets <= _FEW_DATASETS and stack.size <= EXACT_UP_TO
    is_worth_it = best.converged and not problem.is_start and problem.n_components > 1
    if not (few and is_worth_it and stack.n_samples > 2 * stack.size):
        return best
    polished = polish(stack.covariance, best.demixing)
    if score(polished) <= score(best.demixing):
        return best
    return replace(best, demixing=polished, details=best.details | {"polished": True})
