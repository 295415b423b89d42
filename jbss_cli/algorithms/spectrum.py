"""Leading eigenpairs of the stacked covariance, at a cost linear in the number of datasets."""

from dataclasses import replace

import numpy as np

from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, eigh_descending, evenly, iterate_subspace, spans

EXACT_UP_TO = 1000
"""Largest stacked dimension for which a full eigendecomposition is as fast as iterating."""

_MOST_PASSES = 3
_ERROR = 1e-3
_RESOLVED = 1e-6
_SAMPLES_TO_START = 12_000
_PER_SCV = 16
_RUN_ENTRIES = 2**21


def leading_eigenpairs(
    stack: Stack, needed: int, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Eigenvalues, largest first, and KP×r eigenvectors: all of a small problem, else `count`.

    Iteration stops once the first `needed` are accurate.
    """
    if is_worth_forming(stack, count):
        stack = stack.with_covariance()
        if stack.size <= max(EXACT_UP_TO, 2 * count):
            return eigh_descending(stack.covariance.astype(float))
    if _has_few_samples(stack):
        return _through_samples(stack, count)
    iteration = iterate_subspace(stack.multiply, _random_start(stack, count, rng))
    for passes, pair in enumerate(iteration, start=1):
        values, vectors = _nystroem(*pair)
        if _is_enough(passes, values, needed):
            break
    return values, vectors


def is_worth_forming(stack: Stack, count: int) -> bool:
    """Whether the covariance costs less than the passes over the data for `count` eigenpairs."""
    fits = 6 * stack.size**2 * 8 <= stack.memory
    largest = (2 if _has_few_samples(stack) else 6) * count
    return stack.size <= EXACT_UP_TO or (stack.size <= largest and fits)


def _has_few_samples(stack: Stack) -> bool:
    return stack.n_samples <= EXACT_UP_TO


def leading_scv_eigenpairs(stack: Stack, demixing: Array) -> tuple[Array, Array]:
    """N values and N×K vectors, of SCV correlation matrices that are never formed."""
    start = _random_start(stack, _PER_SCV, np.random.default_rng(0))
    images = (demixing @ start.reshape(stack.n_datasets, stack.n_dims, -1)).swapaxes(0, 1)
    for passes in range(1, _MOST_PASSES + 1):
        bases = np.linalg.qr(images)[0]
        images = stack.multiply_scvs(demixing, bases)
        values, vectors = zip(*map(_nystroem, bases, images))
        if all(_is_enough(passes, each, 1) for each in values):
            break
    return np.array([each[0] for each in values]), np.array([each[:, 0] for each in vectors])


def _through_samples(stack: Stack, count: int) -> tuple[Array, Array]:
    """Exactly, from the T×T Gram matrix: parcels and time points are few."""
    length, unformed = stack.n_samples, replace(stack, formed=None)
    runs = spans(stack.n_datasets, _RUN_ENTRIES // (stack.n_dims * length))

    def rows(run: slice) -> Array:
        return unformed.subset(range(stack.n_datasets)[run]).sample(length).reshape(-1, length)

    gram = sum((own.T @ own for own in map(rows, runs)), np.zeros((length, length)))
    values, vectors = eigh_descending(gram / length)
    values = values[:count][values[:count] > _RESOLVED * values[0]]
    scaled = vectors[:, : len(values)] / np.sqrt(values * length)
    return values, np.vstack([own @ scaled.astype(own.dtype) for own in map(rows, runs)])


def _random_start(stack: Stack, count: int, rng: np.random.Generator) -> Array:
    """Drawn over samples, so that neither the datasets' order nor their bases matter."""
    step = evenly(stack.n_samples, _SAMPLES_TO_START).step
    signs = np.zeros((count, stack.n_samples), np.int8)
    signs[:, ::step] = rng.integers(0, 2, signs[:, ::step].shape, dtype=np.int8) * 2 - 1
    return stack.correlate(signs, step)


def _is_enough(passes: int, values: Array, needed: int) -> bool:
    rate = values[-1] / values[min(needed, len(values)) - 1]
    return passes == _MOST_PASSES or rate ** (passes + 1) < _ERROR


def _nystroem(basis: Array, image: Array) -> tuple[Array, Array]:
    """Eigenpairs that gain one more pass from what is already there."""
    image = image.astype(float)
    values, vectors = eigh_descending(basis.T @ image)
    kept = values > _RESOLVED * values[0]
    factor = image @ (vectors[:, kept] / np.sqrt(values[kept]))
    values, vectors = eigh_descending(factor.T @ factor)
    return values, factor @ (vectors / np.sqrt(values))


def as_demixing(vectors: Array, n_datasets: int) -> Array:
    """KP×N stacked vectors, as K×N×P."""
    return vectors.reshape(n_datasets, -1, vectors.shape[1]).mT
