"""JADE (Cardoso and Souloumiac, 1993): diagonalise the fourth-order cumulants' eigenmatrices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jbss_cli.algorithms.joint_diagonalisation import diagonalise_jointly
from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.spectrum import as_demixing, leading_eigenpairs
from jbss_cli.linalg import Array, evenly, orthonormal_columns, polar, spans, unit_rows

_ALL_EIGENMATRICES_UP_TO = 32
_BLOCK_ENTRIES = 2**19
_PASSES = 3
_SAMPLES_TO_SEARCH = 32_000
_FEW_SAMPLES_EACH = 100
AS_A_STEP = Stopping(300, 1e-4)


@dataclass(frozen=True)
class GroupComponents:
    """The N leading principal components of the stacked datasets."""

    maps: Array
    """N×T, white."""
    loadings: Array
    """K×N×P: the datasets' covariances with them."""

    @classmethod
    def of(cls, problem: Problem, values: Array, vectors: Array) -> GroupComponents:
        stack, count = problem.stack, problem.n_components
        roots, vectors = np.sqrt(values[:count]), vectors[:, :count]
        return cls(stack.combine(vectors / roots), as_demixing(vectors * roots, stack.n_datasets))

    @property
    def has_few_samples(self) -> bool:
        return self.maps.shape[1] < _FEW_SAMPLES_EACH * len(self.maps)


def jade(problem: Problem) -> Solution:
    """Classic JADE on one dataset. On several, group JADE, projected back into each."""
    stack, size = problem.stack, problem.n_components
    if stack.n_datasets == 1:
        return rotation(stack.combine(np.eye(stack.size)), problem.stopping)
    eigenpairs = leading_eigenpairs(stack, size, 4 * size, problem.rng)
    return group_jade(GroupComponents.of(problem, *eigenpairs), problem.stopping)


def group_jade(group: GroupComponents, stopping: Stopping) -> Solution:
    solution = rotation(group.maps, stopping)
    return replace(solution, demixing=polar(solution.demixing @ group.loadings))


def rotation(whitened: Array, stopping: Stopping) -> Solution:
    """1×N×N, for N×T data."""
    return diagonalise_jointly(eigenmatrices(whitened), None, stopping)


def eigenmatrices(whitened: Array) -> Array:
    """Eigenmatrices of the cumulant tensor of N×T data, each scaled by its eigenvalue.

    All N(N+1)/2 up to N = 32; above that the N strongest, without forming the tensor.
    """
    size, n_samples = whitened.shape
    rows, columns = np.triu_indices(size)
    # Symmetric matrices as vectors: these weights keep inner products.
    weights = np.where(rows == columns, 1, np.sqrt(2))[:, None]
    identity = (rows == columns).astype(float)[:, None]

    def cumulants_from(moments: Array, basis: Array) -> Array:
        return weights * moments - identity @ (identity.T @ basis) - 2 * basis

    def multiply(data: Array, basis: Array) -> Array:
        scaled = (weights * basis).astype(whitened.dtype)
        moments = np.zeros(basis.shape)
        for products in _pair_products(data):
            moments += products @ (products.T @ scaled)
        return cumulants_from(moments / data.shape[1], basis)

    if size <= _ALL_EIGENMATRICES_UP_TO:
        basis = np.eye(len(rows))
        moments = sum((p @ p.T for p in _pair_products(whitened)), np.zeros(basis.shape))
        image = cumulants_from(moments * weights.T / n_samples, basis)
    else:
        # Outer products of the strongest samples point at the peaks of sparse sources.
        basis = orthonormal_columns(weights * _peaks(whitened))
        # Any basis gives true cumulant matrices, so only the last pass needs every sample.
        some = np.ascontiguousarray(whitened[:, evenly(n_samples, _SAMPLES_TO_SEARCH)])
        for _ in range(_PASSES - 1):
            basis = orthonormal_columns(multiply(some, basis))
        image = multiply(whitened, basis)
    packed = (image @ np.linalg.eigh(basis.T @ image)[1] / weights).T
    matrices = np.empty((len(packed), size, size))
    matrices[:, rows, columns] = matrices[:, columns, rows] = packed
    return matrices


def _peaks(whitened: Array) -> Array:
    rows, columns = np.triu_indices(len(whitened))
    strongest = np.argsort(np.einsum("nt,nt->t", whitened, whitened))[-_SAMPLES_TO_SEARCH:]
    samples = whitened[:, strongest].astype(float)
    left, basis = np.einsum("nt,nt->t", samples, samples), np.zeros((len(samples),) * 2)
    for direction in basis.T:
        peak = samples[:, left.argmax()]
        direction[:] = unit_rows(peak - basis @ (peak @ basis))
        left -= np.square(direction @ samples)
    return basis[rows] * basis[columns]


def _pair_products(whitened: Array) -> Iterator[Array]:
    """z_i z_j for i ≤ j, a block of samples at a time."""
    size, n_samples = whitened.shape
    n_pairs = size * (size + 1) // 2
    for span in spans(n_samples, max(1024, _BLOCK_ENTRIES // n_pairs)):
        block = whitened[:, span]
        products, filled = np.empty((n_pairs, block.shape[1]), block.dtype), 0
        for index, row in enumerate(block):
            np.multiply(row, block[index:], out=products[filled : filled + size - index])
            filled += size - index
        yield products
