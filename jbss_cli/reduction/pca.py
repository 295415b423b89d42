"""Principal components of one dataset, from the smaller of its two Gram matrices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jbss_cli.linalg import Array, eigh_descending, spans

_EMPTY = 1e-3
_BLOCK_ENTRIES = 2**17
_FLOAT32_RESOLVES = 1e-4
"""Eigenvalues below this share of the largest are taken from a float64 Gram matrix."""


@dataclass(frozen=True)
class Whitening:
    """Between a dataset's M centred observations and its P whitened components."""

    forward: Array
    """P×M."""
    backward: Array
    """M×P."""
    variances: Array
    """Of all the principal components above the rounding error, largest first."""

    @property
    def rank(self) -> int:
        return len(self.variances)

    @property
    def live_rank(self) -> int:
        """Without dimensions that a regression emptied, and that rounding then half refilled."""
        return int(np.count_nonzero(self.variances > _EMPTY * self.variances[self.rank // 3 :][:1]))

    def fold(self, demixing: Array) -> tuple[Array, Array]:
        """From demixing for the whitened components to the observations' demixing and mixing."""
        rows = demixing[:, : len(self.forward)]
        used = rows.shape[1]
        return rows @ self.forward[:used], self.backward[:, :used] @ np.linalg.pinv(rows)

    def then(self, second: Whitening) -> Whitening:
        """Follow this with a whitening of its own leading components."""
        used = len(second.backward)
        return Whitening(
            second.forward @ self.forward[:used],
            self.backward[:, :used] @ second.backward,
            self.variances,
        )


def whiten(
    data: Array,
    order: int,
    *,
    max_rank: int | None = None,
    magnitude: float = 0.0,
) -> tuple[Array, Whitening]:
    """The leading `order` components of M×T data at unit variance, never more than its rank.

    Row means are removed, and `data` is left as it is. `magnitude` is the size of the values as
    they were stored, which sets their rounding error.
    """
    means = row_means(data)
    whitening = principal_axes(data, means, order, max_rank, magnitude)
    return project(whitening.forward, data, means), whitening


def row_means(data: Array) -> Array:
    runs = spans(data.shape[1], 2**12)
    sums = [data[:, run] @ np.ones(run.stop - run.start, data.dtype) for run in runs]
    return np.sum(sums, axis=0, dtype=float) / data.shape[1]


def project(matrix: Array, data: Array, means: Array, out: Array | None = None) -> Array:
    """`matrix @ (data − means)`, a block at a time."""
    result = np.empty((len(matrix), data.shape[1]), data.dtype) if out is None else out
    early = _removed_early(data, means)
    late = (matrix @ (means - early)).astype(data.dtype)[:, None]
    matrix = matrix.astype(data.dtype)
    for span, block in _blocks(data, early, data.dtype):
        np.subtract(matrix @ block, late, out=result[:, span])
    return result


def principal_axes(
    data: Array,
    means: Array,
    order: int,
    max_rank: int | None = None,
    magnitude: float = 0.0,
) -> Whitening:
    n_rows, n_samples = data.shape
    limit = min(n_rows, n_samples - 1, max_rank or n_rows)
    order = min(order, limit)
    scales = np.ones(1)
    for dtype in (data.dtype, np.dtype(float)):
        if n_rows > n_samples:
            variances, axes = _through_samples(data, means, order, dtype)
        else:
            gram = _gram(data, means, dtype)
            if order == len(gram):
                # Nothing is discarded, so standardising changes only the rounding error.
                scales = np.sqrt(gram.diagonal())
                scales = np.where(scales > 0, scales, 1)
            variances, axes = eigh_descending(gram / np.outer(scales, scales))
        if dtype == np.float64 or variances[order - 1] > _FLOAT32_RESOLVES * variances[0]:
            break
    largest = max(variances[0], np.square((np.abs(means) + magnitude) / scales).max())
    floor = largest * max((2 * np.finfo(data.dtype).eps) ** 2, 8 * np.finfo(float).eps)
    variances = variances[:limit][variances[:limit] > floor]
    deviations = np.sqrt(variances[:order])
    axes = axes[:, : len(deviations)]
    return Whitening((axes / deviations).T / scales, scales[:, None] * axes * deviations, variances)


def _column_blocks(data: Array) -> list[slice]:
    """Runs of columns that fit the processor's cache, yet are wide enough for fast products."""
    return spans(data.shape[1], max(_BLOCK_ENTRIES // len(data), min(4 * len(data), 4096)))


def _removed_early(data: Array, means: Array) -> Array:
    """Large means must go before a product, or precision is lost; small ones can wait."""
    spread = data[:, :: max(1, data.shape[1] // 64)].std(axis=1)
    return 0 * means if (np.abs(means) <= 0.1 * spread).all() else means


def _blocks(data: Array, means: Array, dtype: np.dtype) -> Iterator[tuple[slice, Array]]:
    column = means.astype(dtype)[:, None] if means.any() else None
    for span in _column_blocks(data):
        yield (
            span,
            data[:, span].astype(dtype, copy=False) if column is None else data[:, span] - column,
        )


def _gram(data: Array, means: Array, dtype: np.dtype) -> Array:
    total, early = np.zeros((len(data), len(data))), _removed_early(data, means)
    for _, block in _blocks(data, early, dtype):
        total += block @ block.T
    return total / data.shape[1] - np.outer(means - early, means - early)


def _through_samples(data: Array, means: Array, order: int, dtype: np.dtype) -> tuple[Array, Array]:
    """Variances and leading axes where observations outnumber samples."""
    n_samples = data.shape[1]
    runs = spans(len(data), 4096)
    gram = np.zeros((n_samples, n_samples))
    for run in runs:
        block = data[run] - means[run, None].astype(dtype)
        gram += block.T @ block
    variances, vectors = eigh_descending(gram / n_samples)
    lengths = np.sqrt(np.maximum(variances[:order], np.finfo(float).tiny) * n_samples)
    leading = vectors[:, :order] / lengths
    return variances, np.concatenate([(data[run] - means[run, None]) @ leading for run in runs])
