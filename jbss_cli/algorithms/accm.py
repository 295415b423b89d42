"""Default ACCM: several starts, each refined on the leading eigenvectors; docs/methods.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jbss_cli.algorithms import jade
from jbss_cli.algorithms.accm_published import independent_eigenvectors
from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.refine import polish, sweep
from jbss_cli.algorithms.spectrum import EXACT_UP_TO, as_demixing, leading_eigenpairs
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, eigh_descending, kurtosis, log_determinants, polar

_EIGENVECTORS_PER_SCV = 12
_SEARCHES = 4
_TRIAL_SWEEPS = 20
_JADE_SWEEPS = 10
"""More would let the JADE start drift back to the blends that it was made to undo."""
_FEW_DATASETS = 32
_SECOND_MODE_SHARE = 0.1


class _Bar(NamedTuple):
    cost_margin: float
    kurtosis_ratio: float


_BLIND = _Bar(0.25, 1.0)
_SIGHTED = _Bar(0.05, 1.75)


def n_eigenvectors(n_components: int) -> int:
    return max(48, min(_EIGENVECTORS_PER_SCV * n_components, 240 + 3 * n_components))


def accm(problem: Problem) -> Solution:
    """K×N×P demixing with orthonormal rows. `details` records which start won."""
    stack, size, stopping = problem.stack, problem.n_components, problem.stopping
    values, vectors = leading_eigenpairs(stack, n_eigenvectors(size), problem.rng)
    blocks = vectors.reshape(stack.n_datasets, stack.n_dims, -1)
    rank = max(size, min(n_eigenvectors(size), int((values > 1).sum())))
    weights = np.sqrt(1 - 1 / np.maximum(values[:rank], 1 + 1e-6))
    factor = (blocks[:, :, :rank] * weights).astype(stack.dtype)
    root = (blocks * np.sqrt(np.maximum(values, 0))).astype(stack.dtype)

    def trial(start: Array, sweeps: int) -> Solution:
        return sweep(factor, start, replace(stopping, max_iter=min(sweeps, stopping.max_iter)))

    seeds = np.arange(min(_SEARCHES, rank))
    picks = independent_eigenvectors(blocks[:, :, :rank], size, seeds, relative=True)
    trials = {
        name: trial(polar(as_demixing(vectors[:, columns], stack.n_datasets)), _TRIAL_SWEEPS)
        for name, columns in (("accm", picks), ("leading", np.arange(size)))
    }
    if 1 < size <= jade.MOST_COMPONENTS:
        rotated = jade.group_jade(problem, values, vectors, Stopping(300, 1e-4))
        trials["jade"] = trial(rotated.demixing, _JADE_SWEEPS)
    costs = {name: _cost(root, solution.demixing) for name, solution in trials.items()}
    # Starts that end at one point differ by rounding, which must not decide between them.
    lowest = min(costs.values())
    best = next(name for name, cost in costs.items() if cost <= lowest + 1e-5 * abs(lowest))
    details = {"start": best, "start_costs": costs}
    if "jade" in trials:
        rival = trials[min(("accm", "leading"), key=costs.__getitem__)]
        gap = (costs["jade"] - lowest) / max(abs(lowest), 1e-12)
        if _is_a_blend(stack, root, rival.demixing, trials["jade"].demixing, gap):
            details["start"] = "jade"
            return replace(trials["jade"], stop_reason="fixed steps", details=details)

    solution = _continued(factor, trials[best], stopping)
    few = 2 < stack.n_datasets <= _FEW_DATASETS and stack.size <= EXACT_UP_TO
    if few and size > 1 and stack.n_samples > 2 * stack.size:
        polished = polish(stack.covariance, solution.demixing)
        if _cost(root, polished) < _cost(root, solution.demixing):
            return replace(solution, demixing=polished, details=details | {"polished": True})
    return replace(solution, details=details)


def _continued(factor: Array, trial: Solution, stopping: Stopping) -> Solution:
    left = stopping.max_iter - trial.iterations
    if trial.converged or not left:
        return trial
    rest = sweep(factor, trial.demixing, replace(stopping, max_iter=left))
    return replace(
        rest, iterations=trial.iterations + rest.iterations, costs=trial.costs + rest.costs
    )


def _loadings(root: Array, demixing: Array) -> Array:
    """N×K×r, whose Gram matrices are the SCV correlations as far as the eigenpairs show them."""
    return (demixing.astype(root.dtype) @ root).swapaxes(0, 1)


def _cost(root: Array, demixing: Array) -> float:
    """The IVA-G cost, with no pass over the data."""
    cost = 0.0
    for loadings in _loadings(root, demixing):
        precise = loadings.astype(float)
        correlations = precise @ precise.T
        np.fill_diagonal(correlations, 1 + 1e-5)
        cost += float(log_determinants(correlations)) / 2
    return cost


def _is_a_blend(stack: Stack, root: Array, rival: Array, rotated: Array, gap: float) -> bool:
    """Whether JADE's solution should replace the rival, although it costs `gap` more.

    Where each SCV is one shared map plus detail, second-order statistics cannot tell networks
    from their blends, and a lower cost only fits noise. Otherwise the cost means something, and
    JADE must come close to it and be far sparser.
    """
    if gap > _BLIND.cost_margin:
        return False
    rival_weights, strengths = _modes(_loadings(root, rival))
    first, second = np.maximum(strengths - 1, 0).sum(axis=0)
    bar = _BLIND if second <= _SECOND_MODE_SHARE * first else _SIGHTED
    if gap > bar.cost_margin:
        return False
    weighted = [rotated * _modes(_loadings(root, rotated))[0], rival * rival_weights]
    maps = stack.group_maps(np.concatenate(weighted, axis=1))
    of_jade, of_rival = np.abs(kurtosis(maps)).reshape(2, -1).mean(axis=1)
    # Free to rotate N Gaussian maps, JADE finds this much kurtosis by chance.
    chance = 1.4 * np.sqrt(24 * rival.shape[1] / stack.n_samples)
    return bool(of_jade > bar.kurtosis_ratio * of_rival + chance)


def _modes(loadings: Array) -> tuple[Array, Array]:
    """Each SCV's leading weights over the datasets, K×N×1, and its two largest eigenvalues."""
    tall = loadings.shape[1] > loadings.shape[2]
    values, vectors = eigh_descending(loadings.mT @ loadings if tall else loadings @ loadings.mT)
    weights = loadings @ vectors[:, :, :1] if tall else vectors[:, :, :1]
    return weights.swapaxes(0, 1), values[:, :2]
