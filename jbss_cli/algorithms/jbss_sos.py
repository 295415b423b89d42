"""JBSS-SOS: generalised joint diagonalisation of covariances (Gabrielson et al., V.C)."""

import numpy as np

from jbss_cli.algorithms.joint_diagonalisation import diagonalise_jointly
from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.spectrum import EXACT_UP_TO
from jbss_cli.linalg import Array

_POWERS = (0.25, 1.5, 1)
_DETOUR_STEPS = 60
_ROUGH = 1e-3


def jbss_sos(problem: Problem) -> Solution:
    """Minimise equation 4 over orthogonal K×N×N demixing; on one dataset with lags, SOBI."""
    stack = problem.stack
    matrices = stack.covariance[None]
    if problem.lags:
        lagged = np.stack([stack.lagged_covariance(lag + 1) for lag in range(problem.lags)])
        # The two parts' squared entries add up to those of the lags τ and −τ together.
        parts = [(lagged + sign * lagged.mT) * 0.5**0.5 for sign in (1, -1)]
        matrices = np.concatenate([matrices, *parts]) if stack.n_datasets > 1 else parts[0]
    start = problem.start
    if not (problem.lags or problem.is_start or stack.size > EXACT_UP_TO):
        start = _lowest_basin(problem)
    return diagonalise_jointly(matrices, start, problem.stopping)


def _lowest_basin(problem: Problem) -> Array:
    """Correlated SCVs give this cost many local minima.

    Powers of the covariance have the same ideal solution but other traps, so passing through them
    often ends lower.
    """
    covariance, most = problem.stack.covariance, problem.stopping.max_iter
    values, vectors = np.linalg.eigh(covariance)

    def descend(power: float) -> Solution:
        start = problem.start
        if power != 1:
            weighted = (vectors * np.maximum(values, 0) ** power) @ vectors.T
            detour = Stopping(min(most, _DETOUR_STEPS), _ROUGH)
            start = diagonalise_jointly(weighted[None], start, detour, roughly=True).demixing
        return diagonalise_jointly(covariance[None], start, Stopping(most, _ROUGH), roughly=True)

    found = problem.stack.workers.local.map(descend, _POWERS)
    return min(found, key=lambda each: each.costs[-1]).demixing
