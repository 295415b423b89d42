"""Analytic cross-correlation minimisation as published (Gabrielson et al., IV.D)."""

import numpy as np

from jbss_cli.algorithms.problem import Problem, Solution
from jbss_cli.linalg import Array, eigh_descending, polar, spans, unit_rows

_SPREAD = 0.5
"""The share of the datasets that a candidate must lie on. Gaussian loadings give 2/π."""
_TIED = 1e-9
_ROWS_AT_ONCE = 128


def published_accm(problem: Problem) -> Solution:
    """The paper's five steps, giving orthogonal K×N×N demixing."""
    stack, size = problem.stack, problem.n_components
    # Step 1.
    values, vectors = eigh_descending(stack.covariance)
    blocks = vectors.reshape(stack.n_datasets, size, -1)
    # Steps 2 and 3.
    blocks = blocks.take(candidates(values, blocks), axis=2)
    n_searches = int(np.ceil((stack.n_datasets * size**2) ** (1 / 3) / 2))
    seeds = least_similar_pairs(blocks, n_searches) if size > 1 else np.zeros(1, int)
    chosen = blocks[:, :, independent_eigenvectors(blocks, size, seeds)].astype(float)
    # Step 4: the direction orthogonal to all columns but the nth is row n of the inverse.
    demixing = unit_rows(np.linalg.pinv(chosen))
    # Step 5.
    return Solution(polar(demixing))


def candidates(values: Array, blocks: Array) -> Array:
    """Which of K×N×NK sorted eigenvectors belong to "the largest and smallest eigenvalues".

    The paper does not say how many. At the edges of a bulk of noise, eigenvectors lie on a few
    datasets each: G is then small whatever their SCV, and step 4 learns nothing about the other
    datasets. So each end reaches inwards to its second such vector, since one may be a stray.
    """
    n_datasets, size, _ = blocks.shape
    # Theorem 1 ignores repeated eigenvalues, whose eigenvectors are arbitrary.
    gaps = -np.diff(values, prepend=np.inf, append=-np.inf)
    distinct = np.minimum(gaps[:-1], gaps[1:]) > _TIED * values[0]
    if distinct.sum() >= size and _is_exact(blocks.compress(distinct, axis=2)):
        return np.flatnonzero(distinct)
    # For a unit vector that is even over m datasets, the squared sum of its lengths is m.
    spread = np.square(_lengths(blocks).sum(axis=0)) >= _SPREAD * n_datasets
    # The leading ones are never noise, even if only some datasets share them.
    spread[:size] = True
    if len(local := np.flatnonzero(~spread)) > 3:
        spread[local[1] : local[-2]] = False
    kept = spread & distinct
    return np.flatnonzero(kept if kept.sum() >= size else spread)


def least_similar_pairs(blocks: Array, count: int) -> Array:
    """2×`count`: the rows and columns of the smallest entries of G above its diagonal."""
    total = blocks.shape[2]
    values, pairs = [], []
    for span in spans(total - 1, _ROWS_AT_ONCE):
        later = blocks[:, :, span.start :]
        rows, columns = np.triu_indices(span.stop - span.start, 1, total - span.start)
        entries = _similarity(blocks[:, :, span], later)[rows, columns]
        smallest = np.argpartition(entries, min(count, len(entries)) - 1)[:count]
        values.append(entries[smallest])
        pairs.append(span.start + np.array([rows[smallest], columns[smallest]]))
    return np.hstack(pairs)[:, np.argsort(np.concatenate(values))[:count]]


def independent_eigenvectors(
    blocks: Array, count: int, seeds: Array, *, relative: bool = False
) -> Array:
    """The `count` of K×P×r eigenvectors whose similarities G (equation 10) are nearest identity.

    One greedy search grows from each seed, or from each column of seeds, and only the rows of G
    that they visit are computed. `relative` divides G by its upper bound, since noise eigenvectors
    lie on few datasets each and otherwise look independent of everything.
    """
    given = np.atleast_2d(seeds)
    searches = np.arange(given.shape[1])
    chosen, totals = [given[0]], np.zeros(len(searches))
    overlap = np.zeros((len(searches), blocks.shape[2]))
    lengths = _lengths(blocks)
    for step in range(1, count):
        similarity = _similarity(blocks[:, :, chosen[-1]], blocks)
        if relative:
            similarity /= lengths[:, chosen[-1]].T @ lengths + 1e-12
        overlap += np.square(similarity)
        overlap[searches, chosen[-1]] = np.inf
        chosen.append(given[step] if step < len(given) else overlap.argmin(axis=1))
        totals += overlap[searches, chosen[-1]]
    return np.array(chosen)[:, totals.argmin()]


def _is_exact(blocks: Array) -> bool:
    """Whether G reaches the identity. Then there is no noise, and any eigenvector may be needed."""
    size = blocks.shape[1]
    chosen = blocks[:, :, independent_eigenvectors(blocks, size, np.zeros(1, int))]
    return np.allclose(_similarity(chosen, chosen), np.eye(size), rtol=0, atol=1e-6)


def _similarity(some: Array, others: Array) -> Array:
    """Equation 10, between two sets of eigenvectors."""
    return np.asarray(sum(np.abs(own.T @ other) for own, other in zip(some, others)))


def _lengths(blocks: Array) -> Array:
    return np.sqrt(np.einsum("kpr,kpr->kr", blocks, blocks))
