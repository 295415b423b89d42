"""Each half of a scan reduced on its own, so that one can judge what is learnt from the other."""

import numpy as np

from jbss_cli.linalg import Array, evenly

_MOST_FEATURES = 8000


def reduce_halves(data: Array, order: int) -> tuple[Array, Array]:
    """M×P axes, orthonormal within each half of the volumes, and both halves' P×T components.

    Each half loses its own mean, since the whole scan's mean ties the two together.
    """
    order = min(order, len(data) // 2 - 1, data.shape[1] - 1)
    components = np.empty((data.shape[1], 2 * order), np.float32)
    axes = []
    for half, out in zip(np.split(data, [len(data) // 2]), np.split(components, 2, axis=1)):
        sample = half[:, evenly(half.shape[1], _MOST_FEATURES)]
        sample = sample - sample.mean(axis=0)
        sample -= sample.mean(axis=1, keepdims=True)
        axes.append(np.linalg.eigh((sample @ sample.T).astype(float))[1][:, -order:])
        np.matmul(half.T, axes[-1].astype(np.float32), out=out)
    return np.vstack(axes), components.T
