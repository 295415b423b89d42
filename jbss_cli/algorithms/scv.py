"""Source component vectors (SCVs) seen through a stacked KP×KP covariance.

SCV n gathers source n of every dataset. `demixing` is K×N×P throughout.
"""

from collections.abc import Callable

import numpy as np

from jbss_cli.linalg import Array, log_determinants, spans
from jbss_cli.workers import Threads

_CACHED_ENTRIES = 2**17
_RUNS_WORTH_A_THREAD = 8
_ONE = Threads(1)


def dataset_spans(n_datasets: int, entries_each: int) -> list[slice]:
    """Runs of datasets whose intermediate products stay in the processor's cache."""
    return spans(n_datasets, _CACHED_ENTRIES // entries_each)


def transform_blocks(covariance: Array, basis: Array) -> Array:
    """The stacked covariance after each dataset is multiplied by its own K×N×P matrix."""
    n_datasets, _, n_dims = basis.shape
    for _ in range(2):
        rows = basis @ covariance.reshape(n_datasets, n_dims, -1)
        covariance = np.ascontiguousarray(rows.reshape(-1, rows.shape[2]).T)
    return covariance


def scv_loadings(factor: Array, demixing: Array) -> Array:
    """N×K×r, from a K×P×r factor of the covariance; their Gram matrices are the SCVs'."""
    return (demixing.astype(factor.dtype) @ factor).swapaxes(0, 1)


def scv_covariances(covariance: Array, demixing: Array, threads: Threads = _ONE) -> Array:
    """N×K×K, in the precision of `demixing`."""
    n_datasets, n_components, n_dims = demixing.shape
    rows = covariance.reshape(n_datasets, n_dims, -1)
    by_component = np.ascontiguousarray(demixing.swapaxes(0, 1))
    result = np.empty((n_components, n_datasets, n_datasets), demixing.dtype)

    def fill(span: slice) -> None:
        later = rows[span, :, span.start * n_dims :].astype(demixing.dtype, copy=False)
        half = (demixing[span] @ later).reshape(len(later), n_components, -1, n_dims)
        upper = np.einsum("knlp,nlp->nkl", half, by_component[:, span.start :])
        result[:, span, span.start :] = upper
        result[:, span.start :, span] = upper.mT

    _for_datasets(fill, demixing, threads)
    return result


def weighted_cross_covariances(
    covariance: Array, demixing: Array, weights: Array, threads: Threads = _ONE
) -> Array:
    """Σ_l weights[n, k, l] · cov(source n of dataset l, dataset k), as K×N×P."""
    n_datasets, n_components, n_dims = demixing.shape
    rows = covariance.reshape(n_datasets, n_dims, -1)
    by_component = np.ascontiguousarray(demixing.swapaxes(0, 1))
    result = np.empty_like(demixing)

    def fill(span: slice) -> None:
        scaled = np.einsum("nkl,nlp->knlp", weights[:, span], by_component, order="C")
        own = rows[span].astype(demixing.dtype, copy=False)
        result[span] = scaled.reshape(len(own), n_components, -1) @ own.mT

    _for_datasets(fill, demixing, threads)
    return result


def _for_datasets(fill: Callable[[slice], None], demixing: Array, threads: Threads) -> None:
    """The products are too thin for BLAS to share out, so threads take turns at the datasets."""
    runs = dataset_spans(len(demixing), demixing.size)
    count = max(1, min(threads.jobs, len(runs) // _RUNS_WORTH_A_THREAD))
    list(threads.map(lambda first: [*map(fill, runs[first::count])], range(count)))


def gaussian_cost(covariances: Array, demixing: Array) -> float:
    """The IVA-G cost on whitened data, without its constant: zero for unrelated datasets."""
    volumes = log_determinants(demixing @ demixing.mT).sum()
    return float(log_determinants(covariances).sum() - volumes) / 2
