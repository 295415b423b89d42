"""One sign and one order for the components, whatever the algorithm and the input order."""

from dataclasses import dataclass

import numpy as np

from jbss_cli.algorithms.spectrum import leading_scv_eigenpairs
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, evenly, leading_eigenvector, skewness, standardise

ALL_PAIRS_UP_TO = 500
"""Datasets. The correlations of all pairs grow with the square of their number."""
_SAMPLED = 200


@dataclass(frozen=True)
class Components:
    demixing: Array
    """K×N×P, for the whitened datasets."""
    group_maps: Array
    """N×T: the standardised mean of the datasets' sources."""
    scv_correlations: Array
    """N×K×K; in a large cohort, among evenly spaced datasets only."""
    scv_sums: Array
    """N×K: each dataset's correlations with all datasets, itself included, summed."""
    shared_variance: Array
    """Each SCV's leading eigenvalue over K."""

    @property
    def has_all_pairs(self) -> bool:
        return self.scv_correlations.shape[1] == len(self.demixing)


def align(stack: Stack, demixing: Array, *, as_given: bool = False) -> Components:
    """Signs follow each SCV's leading eigenvector, then the group map's skew; strongest first.

    With `as_given`, a reference has already fixed the signs and the order.
    """
    count = stack.n_datasets
    if is_small := count <= ALL_PAIRS_UP_TO:
        shown, correlations = slice(None), stack.scv_covariances(demixing)
        leading = np.array([leading_eigenvector(matrix) for matrix in correlations])
        values = np.einsum("nk,nkl,nl->n", leading, correlations, leading)
    else:
        shown = evenly(count, _SAMPLED)
        correlations = stack.subset(range(count)[shown]).scv_covariances(demixing[shown])
        values, leading = leading_scv_eigenpairs(stack, demixing)
    signs = np.where((leading < 0) & (not as_given), -1, 1).astype(correlations.dtype)
    correlations *= signs[:, shown, None]
    correlations *= signs[:, None, shown]
    demixing = demixing * signs.T[:, :, None]
    means = stack.group_maps(demixing)
    if is_small:
        sums = correlations.sum(axis=2, dtype=float)
    else:
        with_means = stack.correlate(means).reshape(count, stack.n_dims, -1)
        sums = count * np.einsum("knp,kpn->nk", demixing, with_means, dtype=float)
    group, shared = standardise(means), values / count
    if as_given:
        return Components(demixing, group, correlations, sums, shared)
    skews = skewness(group)
    flips = np.where(skews < 0, -1, 1).astype(group.dtype)[:, None]
    # One dataset shares everything with itself, so the skew breaks the tie.
    order = np.argsort(-(shared if count > 1 else np.abs(skews)), kind="stable")
    return Components(
        (demixing * flips)[:, order],
        (group * flips)[order],
        correlations[order],
        sums[order],
        shared[order],
    )
