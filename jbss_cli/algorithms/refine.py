"""Refine orthonormal demixing on the eigenvectors of the stacked covariance."""

import numpy as np

from jbss_cli.algorithms.joint_diagonalisation import diagonalise_jointly
from jbss_cli.algorithms.problem import Solution, Stopping
from jbss_cli.algorithms.scv import transform_blocks
from jbss_cli.linalg import Array, polar


def sweep(factor: Array, demixing: Array, stopping: Stopping) -> Solution:
    """Maximise Σ_n ‖Y_n Y_nᵀ‖², where Y_n stacks row n of each demixing[k] @ factor[k].

    `factor` is K×P×r. The cost is convex in the rows, so the polar factor of its gradient, taken
    for all datasets at once, never does worse.
    """
    n_datasets, _, rank = factor.shape
    costs: list[float] = []
    for _ in range(stopping.max_iter):
        loadings = (demixing.astype(factor.dtype) @ factor).swapaxes(0, 1)
        if n_datasets < rank:
            pull = (loadings @ loadings.mT) @ loadings
        else:
            pull = loadings @ (loadings.mT @ loadings)
        costs.append(-float(np.einsum("nkr,nkr->n", pull, loadings).sum(dtype=float)))
        before, demixing = demixing, polar((pull.swapaxes(0, 1) @ factor.mT).astype(float))
        change = float(1 - np.abs((before * demixing).sum(axis=2)).min())
        if change <= stopping.tol:
            break
    reason = "tolerance" if change <= stopping.tol else "max_iter"
    return Solution(demixing, reason, len(costs), change, costs)


def polish(covariance: Array, demixing: Array) -> Array:
    """Jointly diagonalise the covariance's logarithm, within the subspaces that `demixing` spans.

    With few datasets the smallest eigenvalues say as much as the largest; the logarithm weighs
    both ends alike.
    """
    n_datasets, size, _ = demixing.shape
    values, vectors = np.linalg.eigh(transform_blocks(covariance, demixing))
    logarithm = (vectors * np.log(np.maximum(values, 1e-6))) @ vectors.T
    start = np.tile(np.eye(size), (n_datasets, 1, 1))
    return diagonalise_jointly(logarithm[None], start, Stopping(200, 1e-4)).demixing @ demixing
