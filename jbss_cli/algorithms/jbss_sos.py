"""JBSS-SOS: generalised joint diagonalisation of covariances (Gabrielson et al., V.C)."""

import numpy as np

from jbss_cli.algorithms.joint_diagonalisation import diagonalise_jointly
from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.spectrum import EXACT_UP_TO

_DETOURS = (0.25, 1.5)


def jbss_sos(problem: Problem) -> Solution:
    """Minimise equation 4 over orthogonal K×N×N demixing; on one dataset with lags, SOBI."""
    stack = problem.stack
    matrices = stack.covariance[None]
    if problem.lags:
        lagged = np.stack([stack.lagged_covariance(lag + 1) for lag in range(problem.lags)])
        # The two parts' squared entries add up to those of the lags τ and −τ together.
        parts = [(lagged + sign * lagged.mT) * 0.5**0.5 for sign in (1, -1)]
        matrices = np.concatenate([matrices, *parts]) if stack.n_datasets > 1 else parts[0]
    best = diagonalise_jointly(matrices, problem.start, problem.stopping)
    if problem.lags or problem.is_start or stack.size > EXACT_UP_TO or not best.converged:
        return best
    # Correlated SCVs give this cost many local minima. Powers of the covariance have the same
    # ideal solution but other traps, so passing through them often ends lower.
    values, vectors = np.linalg.eigh(stack.covariance)
    for power in _DETOURS:
        weighted = (vectors * np.maximum(values, 0) ** power) @ vectors.T
        detour = diagonalise_jointly(weighted[None], problem.start, Stopping(60, 1e-3))
        other = diagonalise_jointly(matrices, detour.demixing, problem.stopping)
        if other.converged and other.costs[-1] < best.costs[-1] - 1e-7:
            best = other
    return best
