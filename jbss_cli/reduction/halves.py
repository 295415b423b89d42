"""Each half of a scan reduced on its own, so that one can judge what is learnt from the other."""

import numpy as np

from jbss_cli.linalg import Array, eigh_descending, evenly, orthonormal_columns

_MOST_FEATURES = 8000
_PASSES = 3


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


def reduce_by_halves(data: Array, order: int) -> Array:
    """For the temporal domain: P components over all T time points, found in each half alone.

    Over the whole scan, slow drifts give everyone the same few cosines, and a fit to one half of
    those would foretell the other.
    """
    sample = data[:, evenly(data.shape[1], _MOST_FEATURES // 2)]
    components = np.zeros((2, order, len(data)), np.float32)
    for half, out in zip(np.array_split(sample, 2), components):
        half = half - half.mean(axis=0)
        basis = half[np.linspace(0, len(half) - 1, min(order, len(half))).astype(int)].T
        for _ in range(_PASSES if half.any() else 0):
            basis = orthonormal_columns(half.T @ (half @ basis))
        scores = half @ basis
        values, vectors = eigh_descending((scores.T @ scores).astype(float))
        live = values > 1e-6 * values[0]
        out[: live.sum()] = (sample @ basis @ (vectors[:, live] / np.sqrt(values[live]))).T
    return components.reshape(2 * order, -1)
