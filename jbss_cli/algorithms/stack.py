"""The whitened datasets, and every way in which an algorithm may touch them.

Each operation is a sum or a join over blocks of samples, so the same code serves arrays in
memory, files in a work folder and workers on a cluster.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from jbss_cli.algorithms.scv import scv_covariances, transform_blocks
from jbss_cli.linalg import Array, evenly, spans
from jbss_cli.workers import Workers

_BLOCK_BYTES = 8 * 2**20
_FEWEST_SAMPLES = 2048
_RUN_SAMPLES = 2560
_WIDE = 3
_TURNS = 5
"""With fewer blocks for each thread, the last one leaves the others idle for too long."""


class Rows(Protocol):
    """One whitened dataset, dimensions by samples: an array, or a file that slices like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, key: tuple[slice, slice], /) -> Array: ...


@dataclass(frozen=True, eq=False)
class Stack:
    """K whitened datasets of P dimensions and T samples; smaller ones are padded with zeros."""

    datasets: Sequence[Rows] | Array
    n_dims: int
    workers: Workers
    memory: int
    """Bytes that an algorithm may allocate."""
    basis: Array | None = None
    """K×P×(stored rows), applied as the rows are read."""
    formed: Array | None = None
    """The covariance, which products then use instead of passing over the data."""
    in_space: bool = False
    """The samples are known to be places in the brain."""

    @property
    def n_datasets(self) -> int:
        return len(self.datasets)

    @property
    def n_samples(self) -> int:
        return self.datasets[0].shape[1]

    @property
    def size(self) -> int:
        return self.n_datasets * self.n_dims

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.datasets[0].dtype

    @property
    def covariance(self) -> Array:
        """Of the stacked datasets, KP×KP."""
        assert self.formed is not None, "call with_covariance first"
        return self.formed

    def with_covariance(self) -> Stack:
        return self if self.formed is not None else replace(self, formed=self._form_covariance())

    def subset(self, indices: Sequence[int]) -> Stack:
        """Some of the datasets."""
        basis = None if self.basis is None else self.basis[list(indices)]
        datasets = [self.datasets[index] for index in indices]
        if self.formed is None:
            return replace(self, datasets=datasets, basis=basis)
        rows = np.arange(self.size).reshape(self.n_datasets, -1)[list(indices)].ravel()
        return replace(self, datasets=datasets, basis=basis, formed=self.formed[np.ix_(rows, rows)])

    def sample(self, count: int) -> Array:
        """K×P×t, of at most `count` evenly spaced samples."""
        item = evenly(self.n_samples, count), ()
        return _apply(np.ascontiguousarray, self.datasets, self._stored_dims, self.basis, item)

    def _form_covariance(self) -> Array:
        if 2 * self.size <= self._width:
            return self.mean(_gram)
        # Wide blocks, and few at a time: each partial sum is as large as the result.
        result = self.size**2 * self.dtype.itemsize
        room = (self.memory - 2 * result) // (2 * self._sample_bytes)
        width = max(self._width, min(_WIDE * self.size, room))
        wide = spans(self.n_samples, width)
        at_once = min(
            len(wide) // _TURNS, self.memory // (3 * result + 2 * width * self._sample_bytes)
        )
        return self._mean_of(self._map(_gram, wide, None, limit=max(1, at_once)))

    def lagged_covariance(self, lag: int) -> Array:
        """E[x(t) x(t + lag)ᵀ], KP×KP."""
        starts = spans(self.n_samples - lag, self._width)
        overlapping = [slice(span.start, span.stop + lag) for span in starts]
        return self._mean_of(self._map(partial(_lagged_gram, lag), overlapping, None, limit=1))

    def multiply(self, vectors: Array) -> Array:
        """The covariance times KP×r vectors, without forming it if that has not been done."""
        if self.formed is not None:
            return self.covariance @ vectors
        return self.mean(partial(_multiply, vectors))

    def correlate(self, signals: Array, step: int = 1) -> Array:
        """Covariance of every row with each of r×T signals, KP×r, from every `step`th sample."""
        thinned = [slice(span.start + -span.start % step, span.stop, step) for span in self._spans]
        return self._mean_of(self._map(_correlate, thinned, signals)) * step

    def combine(self, weights: Array) -> Array:
        """Sums of the rows under KP×r weights, r×T."""
        own = weights.astype(self.dtype).reshape(self.n_datasets, self.n_dims, -1).mT
        task = partial(_sum_of, self.datasets, own if self.basis is None else own @ self.basis)
        runs = spans(self.n_samples, min(_RUN_SAMPLES, -(-self.n_samples // self.workers.jobs)))
        return np.concatenate(list(self.workers.map(task, runs)), axis=1)

    def group_maps(self, demixing: Array) -> Array:
        """Mean over datasets of the sources, N×T."""
        return self.combine(demixing.mT.reshape(self.size, -1) / self.n_datasets)

    def scv_covariances(self, demixing: Array) -> Array:
        """N×K×K, for K×N×P demixing."""
        demixing = demixing.astype(self.dtype)
        if self.formed is not None:
            return scv_covariances(self.covariance, demixing)
        each = demixing.shape[1] * self.n_datasets**2 * self.dtype.itemsize
        return self.mean(partial(_scv_grams, demixing), each)

    def multiply_scvs(self, demixing: Array, vectors: Array) -> Array:
        """Each SCV's covariance times its own of N×K×r vectors, without forming it."""
        demixing, vectors = demixing.astype(self.dtype), vectors.astype(self.dtype)
        return self.mean(partial(_multiply_scvs, demixing, vectors), vectors.nbytes)

    def within(self, basis: Array) -> Stack:
        """The datasets in the subspaces spanned by K×N×P orthonormal rows."""
        basis = basis.astype(self.dtype)
        combined = basis if self.basis is None else basis @ self.basis
        formed = None if self.formed is None else transform_blocks(self.formed, basis)
        return replace(self, n_dims=basis.shape[1], basis=combined, formed=formed)

    def mean(self, function: Callable[[Array], Array], result_bytes: int = 0) -> Array:
        """Σ function(K×P×t block) / T."""
        return self._mean_of(self._map(function, self._spans, None, self._at_once(result_bytes)))

    @property
    def _stored_dims(self) -> int:
        return self.n_dims if self.basis is None else self.basis.shape[2]

    @property
    def _sample_bytes(self) -> int:
        return self.n_datasets * self._stored_dims * self.dtype.itemsize

    @property
    def _width(self) -> int:
        fast = max(_FEWEST_SAMPLES, _BLOCK_BYTES // self._sample_bytes)
        return max(64, min(fast, self.memory // (10 * self._sample_bytes)))

    @property
    def _spans(self) -> list[slice]:
        return spans(self.n_samples, self._width)

    def _at_once(self, result_bytes: int) -> int:
        each = 3 * self._width * self._sample_bytes + result_bytes
        return max(1, (self.memory - 2 * result_bytes) // each)

    def _mean_of(self, sums: Iterator[Array]) -> Array:
        total = next(sums)
        for part in sums:
            total += part
            del part
        total /= self.n_samples
        return total

    def _map(
        self,
        function: Callable[..., Array],
        blocks: list[slice],
        signals: Array | None,
        limit: int | None = None,
    ) -> Iterator[Array]:
        task = partial(_apply, function, self.datasets, self._stored_dims, self.basis)
        items = [(span, () if signals is None else (signals[:, span],)) for span in blocks]
        return self.workers.map(task, items, limit or self._at_once(0))


def _apply(
    function: Callable[..., Array],
    datasets: Sequence[Rows] | Array,
    n_dims: int,
    basis: Array | None,
    item: tuple[slice, tuple[Array, ...]],
) -> Array:
    span, extras = item
    if isinstance(datasets, np.ndarray) and basis is None:
        return function(datasets[:, :n_dims, span], *extras)
    height = n_dims if basis is None else basis.shape[1]
    width = len(range(datasets[0].shape[1])[span])
    block = np.empty((len(datasets), height, width), datasets[0].dtype)
    for index, dataset in enumerate(datasets):
        rows = dataset[:n_dims, span]
        if basis is None:
            block[index, : len(rows)] = rows
            block[index, len(rows) :] = 0
        else:
            np.matmul(basis[index, :, : len(rows)], rows, out=block[index])
    return function(block, *extras)


def _sum_of(datasets: Sequence[Rows] | Array, weights: Array, span: slice) -> Array:
    """Under K×r×P weights. Each dataset is read once, so none is copied into a block."""
    total = np.zeros((weights.shape[1], span.stop - span.start), weights.dtype)
    for own, dataset in zip(weights, datasets):
        rows = dataset[: weights.shape[2], span]
        total += own[:, : len(rows)] @ rows
    return total


def _flat(block: Array) -> Array:
    return block.reshape(-1, block.shape[2])


def _gram(block: Array) -> Array:
    rows = _flat(block)
    return rows @ rows.T


def _lagged_gram(lag: int, block: Array) -> Array:
    rows = _flat(block)
    return rows[:, :-lag] @ rows[:, lag:].T


def _correlate(block: Array, signals: Array) -> Array:
    return _flat(block) @ signals.astype(block.dtype).T


def _multiply(vectors: Array, block: Array) -> Array:
    return _flat(block) @ (vectors.T @ _flat(block)).T


def _multiply_scvs(demixing: Array, vectors: Array, block: Array) -> Array:
    sources = (demixing @ block).swapaxes(0, 1)
    return sources @ (vectors.mT @ sources).mT


def _scv_grams(demixing: Array, block: Array) -> Array:
    sources = (demixing @ block).swapaxes(0, 1)
    return sources @ sources.mT
