"""Estimate how many sources a dataset has, allowing for smoothness.

Noise eigenvalues spread more widely the fewer independent samples there are. Criteria that count
voxels take a smooth scan's wide spread for signal, and answer "nearly all". Here the spread is
measured from the noise eigenvalues themselves, whose square roots follow a semicircle law.
"""

import numpy as np

from jbss_cli.linalg import Array

_SEMICIRCLE_QUARTILE = 0.404
"""Distance from the centre to a quartile, in radii."""
_MARGIN = 1.4


def estimate_order(variances: Array, max_rank: int) -> int:
    """From a dataset's principal variances, largest first, and the most it could have."""
    if len(variances) < max_rank:
        return len(variances)  # no noise at all
    deviations, count = np.sqrt(variances), 0
    for _ in range(10):
        lower, centre, upper = np.quantile(deviations[count:], [0.25, 0.5, 0.75])
        edge = centre + _MARGIN * (upper - lower) / (2 * _SEMICIRCLE_QUARTILE)
        count = int(np.count_nonzero(deviations > edge))
    return max(count, 1)
