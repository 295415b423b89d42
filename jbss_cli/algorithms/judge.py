"""Judge ACCM's starts: by cost where that means something, and by sparsity where it does not.

`root` is K×P×r throughout: the stacked covariance's eigenvectors times the roots of their values.
"""

from typing import NamedTuple

import numpy as np

from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, eigh_descending, kurtosis, log_determinants

_BLIND_BELOW = 0.1


class Modes(NamedTuple):
    group_rows: Array
    """K×N×P demixing, with each dataset weighted as in its SCV's leading eigenvector."""
    second_share: float
    """The SCVs' second eigenvalues against their first, both in excess of one."""

    @classmethod
    def of(cls, root: Array, demixing: Array) -> "Modes":
        loadings = _loadings(root, demixing)
        tall = loadings.shape[1] > loadings.shape[2]
        values, vectors = eigh_descending(
            loadings.mT @ loadings if tall else loadings @ loadings.mT
        )
        weights = loadings @ vectors[:, :, :1] if tall else vectors[:, :, :1]
        first, second = np.maximum(values[:, :2] - 1, 0).sum(axis=0)
        return cls(demixing * weights.swapaxes(0, 1), float(second / max(first, 1e-12)))


def approximate_cost(root: Array, demixing: Array) -> float:
    """The IVA-G cost as far as the eigenpairs show it, with no pass over the data."""
    cost = 0.0
    for loadings in _loadings(root, demixing):
        precise = loadings.astype(float)
        correlations = precise @ precise.T
        np.fill_diagonal(correlations, 1 + 1e-5)
        cost += float(log_determinants(correlations)) / 2
    return cost


def is_a_blend(stack: Stack, rival: Modes, rotated: Modes, gap: float) -> bool:
    """Whether JADE's solution should replace the rival, although it costs a share `gap` more.

    Where each SCV is one shared map plus detail, second-order statistics cannot tell networks
    from their blends, and a lower cost only fits noise. Otherwise the cost means something, and
    JADE must come close to it and be far sparser.
    """
    cost_margin, kurtosis_ratio = (0.25, 1.0) if rival.second_share < _BLIND_BELOW else (0.05, 1.75)
    if gap > cost_margin:
        return False
    maps = stack.group_maps(np.concatenate([rotated.group_rows, rival.group_rows], axis=1))
    of_jade, of_rival = np.abs(kurtosis(maps)).reshape(2, -1).mean(axis=1)
    # Free to rotate N Gaussian maps, JADE finds this much kurtosis by chance.
    chance = 1.4 * np.sqrt(24 * rival.group_rows.shape[1] / stack.n_samples)
    return bool(of_jade > kurtosis_ratio * of_rival + chance)


def _loadings(root: Array, demixing: Array) -> Array:
    """N×K×r, whose Gram matrices are the SCV correlations."""
    return (demixing.astype(root.dtype) @ root).swapaxes(0, 1)
