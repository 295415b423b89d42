"""JBSS-CUM4: joint diagonalisation of cross-cumulant matrices (Gabrielson et al., V.C).

Exchanging two sources in some of the datasets is a local minimum of that cost, so the start does
the searching. It also selects each dataset's N dimensions, which correlations cannot do here.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from jbss_cli.algorithms import cross_cumulants
from jbss_cli.algorithms.joint_diagonalisation import diagonalise_jointly
from jbss_cli.algorithms.matching import match_sources
from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, iterate_subspace, polar

_PASSES = 4
_ROUGHLY = Stopping(100, 1e-3)
_SWEEPS = Stopping(30, 1e-5)


def n_eigenmatrices(n_components: int) -> int:
    """Several for each SCV, since a strong SCV's later ones outrank a weak one's first."""
    return max(16, 4 * n_components)


def jbss_cum4(problem: Problem) -> Solution:
    """K×N×P demixing with orthonormal rows."""
    stack, size = problem.stack.with_covariance(), problem.n_components
    apart = _each_alone(stack, n_eigenmatrices(size), problem.rng)
    order = match_sources(_affinity(stack, apart))[:, :size]
    start = _sharpened(stack, np.take_along_axis(apart, order[:, :, None], axis=1))
    # In the start's coordinates, N slices of each tensor hold nearly all of it.
    matrices = cross_cumulants.cumulant_matrices(stack.within(start))
    identity = np.tile(np.eye(size), (stack.n_datasets, 1, 1))
    solution = diagonalise_jointly(matrices, identity, problem.stopping)
    return replace(solution, demixing=solution.demixing @ start)


def _each_alone(stack: Stack, count: int, rng: np.random.Generator) -> Array:
    """K×P×P demixing in no common order: JADE, but on the cumulants with the other datasets.

    Unlike a dataset's own, these ignore its artefacts, and see sources that have no kurtosis.
    """
    shape = (stack.n_datasets, stack.n_dims, stack.n_dims, -1)

    def as_forms(columns: Array) -> Array:
        return np.ascontiguousarray(np.moveaxis(columns.reshape(shape), 3, 1))

    def multiply(basis: Array) -> Array:
        image = cross_cumulants.cumulants_with_others(stack, as_forms(basis))
        return np.moveaxis(image, 1, 3).reshape(basis.shape)

    # Drawn over samples, so that neither the datasets' order nor their bases matter.
    signs = rng.integers(0, 2, (count, stack.n_samples), dtype=np.int8) * 2 - 1
    vectors = stack.correlate(signs).reshape(stack.n_datasets, stack.n_dims, count)
    passes = iterate_subspace(multiply, (vectors[:, None] * vectors[:, :, None]).reshape(-1, count))
    eigenmatrices = as_forms(next(islice(passes, _PASSES - 1, None))[1])
    return np.concatenate(
        [diagonalise_jointly(own, None, _ROUGHLY).demixing for own in eigenmatrices]
    )


def _affinity(stack: Stack, demixing: Array) -> Array:
    """Squared cumulants between datasets, over their variance were the sources unrelated."""
    cumulants = cross_cumulants.energy_cumulants(stack, demixing)
    variances = 2 + np.maximum(np.einsum("knkn->kn", cumulants), 0)
    np.einsum("knkm->knm", cumulants)[:] = 0
    return np.square(cumulants) / np.multiply.outer(variances, variances)


def _sharpened(stack: Stack, demixing: Array) -> Array:
    """Climb Σ cum(y_kn, y_kn, y_ln, y_ln)² over k ≠ l, with all P dimensions to turn in."""
    for _ in range(_SWEEPS.max_iter):
        weights = cross_cumulants.scv_cumulants(stack, demixing) * (1 - np.eye(stack.n_datasets))
        pull = cross_cumulants.weighted_cumulants(stack, demixing, weights)
        previous, demixing = demixing, polar(pull.astype(float))
        if 1 - np.abs(np.einsum("knp,knp->kn", previous, demixing)).min() < _SWEEPS.tol:
            break
    return demixing
