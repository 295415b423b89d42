"""JBSS-SOS: generalised joint diagonalisation of covariances (Gabrielson et al., V.C)."""

import numpy as np

from jbss_cli.algorithms.joint_diagonalisation import diagonalise_jointly
from jbss_cli.algorithms.problem import Problem, Solution


def jbss_sos(problem: Problem) -> Solution:
    """Minimise equation 4 over orthogonal K×N×N demixing; on one dataset with lags, SOBI."""
    stack = problem.stack
    matrices = stack.covariance[None]
    if problem.lags:
        lagged = np.stack([stack.lagged_covariance(lag + 1) for lag in range(problem.lags)])
        # The two parts' squared entries add up to those of the lags τ and −τ together.
        parts = [(lagged + sign * lagged.mT) * 0.5**0.5 for sign in (1, -1)]
        matrices = np.concatenate([matrices, *parts]) if stack.n_datasets > 1 else parts[0]
    return diagonalise_jointly(matrices, problem.start, problem.stopping)
