"""Refine orthonormal demixing on the eigenvectors of the stacked covariance."""

import numpy as np

from jbss_cli.algorithms.joint_diagonalisation import diagonalise_jointly
from jbss_cli.algorithms.problem import Solution, Stopping
from jbss_cli.algorithms.scv import scv_loadings, transform_blocks
from jbss_cli.linalg import Array, polar, spans
from jbss_cli.workers import Threads

_RUN_ENTRIES = 2**19
_RUN_DATASETS = 128
_FEW = 0.1
_CATCHING_UP = 300


def sweep(factor: Array, demixing: Array, stopping: Stopping, threads: Threads) -> Solution:
    """Maximise Σ_n ‖Y_n Y_nᵀ‖², where Y_n stacks row n of each demixing[k] @ factor[k].

    `factor` is K×P×r. The cost is convex in the rows, so the polar factor of its gradient, taken
    for all datasets at once, never does worse.
    """
    costs: list[float] = []
    for _ in range(stopping.max_iter):
        if len(factor) < factor.shape[2]:
            demixing, changes, cost = _sweep_few(factor, demixing, threads)
        else:
            demixing, changes, cost = _sweep_many(factor, demixing, stopping.tol, threads)
        costs.append(cost)
        if (change := float(changes.max())) <= stopping.tol:
            break
    reason = "tolerance" if change <= stopping.tol else "max_iter"
    return Solution(demixing, reason, len(costs), change, costs)


def _sweep_few(factor: Array, demixing: Array, threads: Threads) -> tuple[Array, Array, float]:
    loadings = scv_loadings(factor, demixing)
    grams = loadings @ loadings.mT
    pull = grams @ loadings
    runs = spans(len(factor), max(-(-len(factor) // threads.jobs), _RUN_ENTRIES // factor[0].size))
    steps = threads.map(lambda run: _step(factor[run], demixing[run], pull[:, run]), runs)
    moved, changes = map(np.concatenate, zip(*steps))
    return moved, changes, _cost(grams)


def _sweep_many(
    factor: Array, demixing: Array, tol: float, threads: Threads
) -> tuple[Array, Array, float]:
    """Through the r×r Gram matrices, at a cost linear in K.

    The more datasets there are, the slower is the slowest, so the last few go on by themselves.
    """
    runs = spans(len(factor), min(-(-len(factor) // threads.jobs), _RUN_DATASETS))

    def grams_of(run: slice) -> Array:
        loadings = scv_loadings(factor[run], demixing[run])
        return loadings.mT @ loadings

    def step(which: slice | Array, start: Array) -> tuple[Array, Array]:
        own, rows = factor[which], start[which]
        return _step(own, rows, scv_loadings(own, rows) @ grams)

    grams = np.asarray(sum(threads.map(grams_of, runs)))
    moved, changes = map(np.concatenate, zip(*threads.map(lambda run: step(run, demixing), runs)))
    moving = np.flatnonzero(changes > tol)
    for _ in range(_CATCHING_UP):
        if not 0 < len(moving) <= _FEW * len(factor):
            break
        moved[moving], own = step(moving, moved)
        moving = moving[own > tol]
    return moved, changes, _cost(grams)


def _step(factor: Array, demixing: Array, pull: Array) -> tuple[Array, Array]:
    """The new demixing, and each dataset's largest change of a row, as 1 − cosine."""
    moved = polar((pull.swapaxes(0, 1) @ factor.mT).astype(float))
    return moved, 1 - np.abs((moved * demixing).sum(axis=2)).min(axis=1)


def _cost(grams: Array) -> float:
    return -float(np.einsum("nij,nij->ni", grams, grams).sum(dtype=float))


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
