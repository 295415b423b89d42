"""Multiset canonical correlation analysis (Kettenring, 1971; Gabrielson et al., V.B).

Every variant returns K×N×N demixing, and is plain CCA on two datasets.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.scv import scv_covariances, transform_blocks, weighted_cross_covariances
from jbss_cli.algorithms.spectrum import as_demixing
from jbss_cli.linalg import Array, leading_eigenvector, log_determinants, unit_rows
from jbss_cli.workers import blas_threads

type Stage = Callable[[Array, Array], Solution]
"""From the remaining covariance and the K×n×N basis it is in, one SCV's K×n vectors."""


_SCOUTING_STEPS = 10


class _Criterion(NamedTuple):
    cost: Callable[[Array], Array]
    """Of SCV correlation matrices."""
    weights: Callable[[Array], Array]
    """From those matrices, how much each dataset's source pulls on each other's."""
    sweep: Callable[[Array, Array, Array], None]


def sumcorr(problem: Problem) -> Solution:
    """All SCVs at once, from the N leading eigenvectors. The rows need not be orthogonal."""
    stack = problem.stack
    vectors = _eigenvectors(stack.covariance, stack.size - problem.n_components, stack.size - 1)
    return Solution(unit_rows(as_demixing(vectors[:, ::-1], stack.n_datasets).astype(float)))


def maxvar(problem: Problem) -> Solution:
    """Maximise the largest eigenvalue of each SCV's correlation matrix in turn."""
    return _deflate(problem, lambda cov, basis: _split(leading_eigenvector(cov), basis))


def minvar(problem: Problem) -> Solution:
    """Minimise the smallest eigenvalue of each SCV's correlation matrix in turn."""
    return _deflate(problem, lambda cov, basis: _split(_eigenvectors(cov, 0, 0), basis))


def ssqcor(problem: Problem) -> Solution:
    """Maximise the sum of squared correlations of each SCV in turn."""
    return _deflate(
        problem, _iterative(problem, _Criterion(_ssqcor_costs, np.asarray, _ssqcor_sweep))
    )


def genvar(problem: Problem) -> Solution:
    """Minimise the determinant of each SCV's correlation matrix in turn."""
    criterion = _Criterion(log_determinants, _regression_weights, _genvar_sweep)
    return _deflate(problem, _iterative(problem, criterion))


def _eigenvectors(matrix: Array, first: int, last: int) -> Array:
    from scipy.linalg import eigh

    # SciPy's own BLAS threads gain little on a small matrix, and then spin in NumPy's way.
    with blas_threads(1 if len(matrix) <= 1000 else None):
        return eigh(matrix, subset_by_index=(first, last), check_finite=False)[1]


def _split(eigenvector: Array, basis: Array) -> Solution:
    return Solution(eigenvector.reshape(basis.shape[:2]).astype(float))


def _deflate(problem: Problem, stage: Stage) -> Solution:
    """Find one SCV at a time, then shrink every dataset to what is orthogonal to it."""
    covariance, size = problem.stack.covariance, problem.n_components
    basis = np.tile(np.eye(size), (problem.stack.n_datasets, 1, 1))
    rows, stages = [], []
    for _ in range(size - 1):
        stages.append(stage(covariance, basis))
        # The first column is the vector found, at unit length; the rest span its complement.
        frames = np.linalg.qr(stages[-1].demixing[:, :, None], mode="complete")[0].mT
        rotated = frames @ basis
        rows.append(rotated[:, :1])
        basis = rotated[:, 1:]
        covariance = transform_blocks(covariance, frames[:, 1:].astype(covariance.dtype))
    demixing = np.concatenate([*rows, basis], axis=1)
    return replace(
        max(stages, key=lambda found: found.residual, default=Solution(demixing)),
        demixing=demixing,
        iterations=max((found.iterations for found in stages), default=0),
        costs=[cost for found in stages for cost in found.costs],
    )


def _iterative(problem: Problem, criterion: _Criterion) -> Stage:
    def stage(covariance: Array, basis: Array) -> Solution:
        assert problem.start is not None
        n_datasets, size, _ = basis.shape
        # Each of the start's SCVs, as far as it lies in what remains, heads for a local optimum.
        # Cheap steps for all of them at once show which is worth finishing.
        candidates = unit_rows(problem.start @ basis.mT + 1e-9).astype(covariance.dtype)
        for _ in range(_SCOUTING_STEPS):
            weights = criterion.weights(scv_covariances(covariance, candidates))
            pull = weighted_cross_covariances(covariance, candidates, weights)
            candidates = unit_rows(unit_rows(pull - candidates) + 0.3 * candidates)
        best = criterion.cost(scv_covariances(covariance, candidates)).argmin()
        rows = covariance.astype(float, copy=False).reshape(n_datasets, size, -1)
        vectors = unit_rows(candidates[:, best].astype(float))
        return _ascend(rows, vectors, criterion, problem.stopping)

    return stage


def _ascend(
    rows: Array,
    vectors: Array,
    criterion: _Criterion,
    stopping: Stopping,
) -> Solution:
    """Sweep over the datasets, solving exactly for one vector at a time, until none moves."""
    # cross[l, k] is the covariance of dataset l's source with dataset k.
    cross = (vectors[:, None] @ rows).reshape(len(rows), len(rows), -1)
    costs = []
    for _ in range(stopping.max_iter):
        before = vectors.copy()
        criterion.sweep(rows, vectors, cross)
        costs.append(float(criterion.cost(_correlations(cross, vectors))))
        change = float(1 - np.abs(np.einsum("kp,kp->k", before, vectors)).min())
        if change <= stopping.tol:
            break
    reason = "tolerance" if change <= stopping.tol else "max_iter"
    return Solution(vectors, reason, len(costs), change, costs)


def _correlations(cross: Array, vectors: Array) -> Array:
    return np.einsum("lkp,kp->lk", cross, vectors)


def _update(index: int, form: Array, rows: Array, vectors: Array, cross: Array) -> None:
    vectors[index] = leading_eigenvector(form)
    np.matmul(vectors[index], rows[index], out=cross[index].reshape(-1))


def _ssqcor_costs(correlations: Array) -> Array:
    return -np.square(correlations).sum(axis=(-2, -1))


def _ssqcor_sweep(rows: Array, vectors: Array, cross: Array) -> None:
    for index in range(len(vectors)):
        others = cross[:, index].copy()
        others[index] = 0
        _update(index, others.T @ others, rows, vectors, cross)


def _genvar_sweep(rows: Array, vectors: Array, cross: Array) -> None:
    """Each dataset leaves and rejoins the inverse correlation matrix by rank-one updates."""
    inverse = np.linalg.inv(_correlations(cross, vectors))
    for index in range(len(vectors)):
        column = inverse[index]
        inverse -= np.outer(column, column / column[index])
        regression = inverse @ cross[:, index]
        form = cross[:, index].T @ regression
        _update(index, form, rows, vectors, cross)
        column = regression @ vectors[index]
        column[index] = -1
        inverse += np.outer(column, column / (1 - vectors[index] @ form @ vectors[index]))


def _regression_weights(correlations: Array) -> Array:
    """For predicting each dataset's source from the others', with ones on the diagonal."""
    precisions = np.linalg.inv(correlations)
    identity = np.eye(correlations.shape[1], dtype=correlations.dtype)
    return 2 * identity - precisions / np.einsum("nkk->nk", precisions)[:, :, None]
