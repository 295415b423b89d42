"""The IVA-G Hessian near a solution, as a preconditioner.

It splits into one 2K×2K block for each pair of SCVs n < m, acting on (E[n, m], E[m, n]):
[[P_n ∘ S_m, I], [I, P_m ∘ S_n]], with S an SCV's covariance and P its inverse. Factorising those
blocks would take N²K² memory. Two 2×2 systems for each pair do as well: one for each dataset
alone, and one for the step that all datasets share, along which alike SCVs have little curvature.
"""

import numpy as np

from jbss_cli.algorithms.lbfgs import Preconditioner
from jbss_cli.linalg import Array, leading_eigenvector

_DAMPING = 0.01
"""A block is singular where two SCVs have the same covariance."""


def pair_preconditioner(covariances: Array, precisions: Array) -> Preconditioner:
    size, n_datasets, _ = covariances.shape
    own = np.einsum("nkk,mkk->knm", precisions, covariances)
    # A shared step turns every dataset the same way only once their signs agree.
    signs = np.where(np.array([leading_eigenvector(matrix) for matrix in covariances]) < 0, -1, 1)
    agreement = np.einsum("nk,mk->knm", signs, signs)
    flips = (signs[:, :, None] * signs[:, None, :]).astype(np.int8)
    shared = (precisions * flips).reshape(size, -1) @ (covariances * flips).reshape(size, -1).T

    def precondition(gradient: Array) -> Array:
        common = (gradient * agreement).mean(axis=0)
        rest = _solve_pairs(own, gradient - common * agreement)
        rest -= (rest * agreement).mean(axis=0) * agreement
        return rest + _solve_pairs(shared / n_datasets, common) * agreement

    return precondition


def _solve_pairs(curvature: Array, gradient: Array) -> Array:
    """Solve [[c[n, m], 1], [1, c[m, n]]] for every pair at once."""
    damped = curvature + _DAMPING
    return (damped.mT * gradient - gradient.mT) / (damped * damped.mT - 1)
