"""Escape IVA's usual local minimum: two SCVs exchanged in a subset of the datasets."""

import numpy as np

from jbss_cli.algorithms.scv import scv_covariances
from jbss_cli.linalg import Array, leading_eigenvector, log_determinants

_WORTHWHILE = 1e-6


def repair_swaps(covariance: Array, demixing: Array) -> tuple[Array, int]:
    """Exchange sources wherever that lowers the IVA-G cost; return the demixing and how often."""
    n_datasets, size, _ = demixing.shape
    demixing, n_swaps = demixing.copy(), 0
    rows = covariance.reshape(n_datasets, size, -1)
    own = scv_covariances(covariance, demixing)
    n = 0
    while n < size - 1:
        low = demixing.astype(covariance.dtype)
        half = (low[:, n, None] @ rows).reshape(n_datasets, n_datasets, size)
        # crosses[m, k, l] is the covariance of source n in dataset k with source m in dataset l.
        crosses = (low[:, n + 1 :] @ half.transpose(1, 2, 0)).transpose(1, 2, 0)
        for m, cross in enumerate(crosses, start=n + 1):
            subset = _better_exchanged(own[n], own[m], np.ascontiguousarray(cross))
            if subset is not None:
                demixing[subset, n], demixing[subset, m] = demixing[subset, m], demixing[subset, n]
                own[[n, m]] = scv_covariances(covariance, demixing[:, [n, m]])
                n_swaps += 1
                break
        else:
            n += 1
    return demixing, n_swaps


def _better_exchanged(first: Array, second: Array, cross: Array) -> Array | None:
    """The datasets in which exchanging two SCVs' sources lowers the cost, if there are any."""
    # Positive between datasets that agree on which source is which, negative across a swap.
    agreement = np.square(first) + np.square(second) - np.square(cross) - np.square(cross.T)
    np.fill_diagonal(agreement, 0)
    dissenting = agreement.sum(axis=1) < 0
    if agreement.min() >= 0 or (not dissenting.any() and (agreement < 0).mean() < 0.25):
        return None
    joint = np.block([[first, cross], [cross.T, second]])
    stay = np.arange(len(joint)).reshape(2, -1)

    def cost(subset: Array) -> float:
        members = np.where(subset, stay[::-1], stay)
        return float(log_determinants(joint[members[:, :, None], members[:, None, :]]).sum())

    best = min(leading_eigenvector(agreement) < 0, dissenting, key=cost)
    gain = cost(np.zeros_like(best)) - cost(best)
    return best if gain > _WORTHWHILE * len(joint) else None
