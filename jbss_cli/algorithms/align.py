"""One sign and one order for the components, whatever the algorithm and the input order."""

from dataclasses import dataclass

import numpy as np

from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, leading_eigenvector, skewness, standardise


@dataclass(frozen=True)
class Components:
    demixing: Array
    """K×N×P, for the whitened datasets."""
    group_maps: Array
    """N×T: the standardised mean of the datasets' sources."""
    scv_correlations: Array
    """N×K×K."""
    shared_variance: Array
    """Each SCV's leading eigenvalue over K."""


def align(stack: Stack, demixing: Array, *, as_given: bool = False) -> Components:
    """Signs follow each SCV's leading eigenvector, then the group map's skew; strongest first.

    With `as_given`, a reference has already fixed the signs and the order.
    """
    correlations = stack.scv_covariances(demixing)
    leading = np.array([leading_eigenvector(matrix) for matrix in correlations])
    shared = np.einsum("nk,nkl,nl->n", leading, correlations, leading) / stack.n_datasets
    if as_given:
        return Components(demixing, standardise(stack.group_maps(demixing)), correlations, shared)
    signs = np.where(leading < 0, -1, 1).astype(correlations.dtype)
    correlations *= signs[:, :, None]
    correlations *= signs[:, None, :]
    demixing = demixing * signs.T[:, :, None]
    group = standardise(stack.group_maps(demixing))
    skews = skewness(group)
    flips = np.where(skews < 0, -1, 1).astype(group.dtype)[:, None]
    # One dataset shares everything with itself, so the skew breaks the tie.
    order = np.argsort(-(shared if stack.n_datasets > 1 else np.abs(skews)), kind="stable")
    return Components(
        (demixing * flips)[:, order], (group * flips)[order], correlations[order], shared[order]
    )
