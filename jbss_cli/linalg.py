"""Small dense linear algebra. Functions of matrices also take stacks of them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_LANCZOS_FROM = 200
_GRAM_RESOLVES = 1e-7


def polar(matrices: Array) -> Array:
    """The nearest matrices with orthonormal rows."""
    if matrices.ndim == 2 or matrices.shape[-2] > matrices.shape[-1]:
        return _polar_by_svd(matrices)
    # For a stack, Gram matrices are far faster, and as precise unless rows are nearly dependent.
    precise = matrices.astype(float, copy=False)
    values, vectors = np.linalg.eigh(precise @ precise.mT)
    unsure = values[..., 0] <= _GRAM_RESOLVES * values[..., -1]
    values[unsure] = 1
    nearest = (vectors / np.sqrt(values)[..., None, :]) @ (vectors.mT @ precise)
    if unsure.any():
        nearest[unsure] = _polar_by_svd(precise[unsure])
    return nearest.astype(matrices.dtype, copy=False)


def _polar_by_svd(matrices: Array) -> Array:
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    return left @ right


def unit_rows(matrices: Array) -> Array:
    """Rows scaled to unit length; a row of zeros stays one."""
    return matrices / _lengths(matrices)


def _lengths(matrices: Array) -> Array:
    lengths = np.sqrt(np.einsum("...i,...i->...", matrices, matrices))[..., None]
    return np.where(lengths > 0, lengths, 1)


def standardise(rows: Array) -> Array:
    """Rows with zero mean and unit variance."""
    scores = rows - rows.mean(axis=-1, keepdims=True)
    scores /= _lengths(scores) / rows.shape[-1] ** 0.5
    return scores


def correlate(rows: Array, others: Array) -> Array:
    """Pearson correlation of every row with every other row."""
    return standardise(rows) @ standardise(others).mT / rows.shape[-1]


def skewness(rows: Array) -> Array:
    scores = standardise(rows)
    return np.vecdot(np.square(scores), scores) / rows.shape[-1]


def kurtosis(rows: Array) -> Array:
    """Excess kurtosis: zero for a Gaussian."""
    return np.square(np.square(standardise(rows))).mean(axis=-1) - 3


def eigh_descending(matrices: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrices)
    return values[..., ::-1], np.ascontiguousarray(vectors[..., ::-1])


def symmetric_power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**exponent) @ vectors.T


def log_determinants(matrices: Array) -> Array:
    """Of positive definite matrices; raises `LinAlgError` for others."""
    return 2 * np.log(np.linalg.cholesky(matrices).diagonal(axis1=-2, axis2=-1)).sum(axis=-1)


def leading_eigenvector(matrix: Array) -> Array:
    """The eigenvector of a symmetric matrix's largest eigenvalue."""
    if len(matrix) < _LANCZOS_FROM:
        return np.linalg.eigh(matrix)[1][:, -1]
    from scipy.sparse.linalg import eigsh

    start = np.random.default_rng(0).standard_normal(len(matrix)).astype(matrix.dtype)
    return eigsh(matrix, k=1, which="LA", v0=start)[1][:, 0]


def orthonormal_columns(matrix: Array) -> Array:
    """A basis of a tall matrix's numerical range; ten times faster than QR."""
    precise = matrix.astype(np.float64)
    values, vectors = eigh_descending(precise.T @ precise)
    kept = values > 1e-10 * values[0]
    return (precise @ (vectors[:, kept] / np.sqrt(values[kept]))).astype(matrix.dtype)


def iterate_subspace(
    multiply: Callable[[Array], Array], start: Array
) -> Iterator[tuple[Array, Array]]:
    """Orthonormal bases ever nearer an operator's dominant eigenvectors, and their images."""
    image = start
    while True:
        basis = orthonormal_columns(image)
        image = multiply(basis)
        yield basis, image


def spans(length: int, width: int) -> list[slice]:
    """Consecutive slices of near-equal size, at most `width`, that cover `length`."""
    count = -(-length // max(width, 1))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def evenly(length: int, count: int) -> slice:
    """At most `count` of `length`. The step is odd, so as not to keep pace with a grid's rows."""
    return slice(0, length, -(-length // count) | 1)
