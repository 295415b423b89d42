"""Each half of a scan reduced on its own, so that one can judge what is learnt from the other."""

import numpy as np

from jbss_cli.linalg import Array, eigh_descending, evenly, orthonormal_columns, spans

_MOST_FEATURES = 8000
_PASSES = 3
_BLOCK = 2048


def reduce_halves(data: Array, order: int) -> tuple[Array, Array]:
    """M×P axes, orthonormal within each half of the volumes, and both halves' P×T components.

    Each half loses its own mean, since the whole scan's mean ties the two together.
    """
    order = min(order, len(data) // 2 - 1, data.shape[1] - 1)
    sampled = np.split(data[:, evenly(data.shape[1], _MOST_FEATURES)], [len(data) // 2])
    axes, means = [], []
    for sample in sampled:
        sample = sample - sample.mean(axis=0)
        means.append(sample.mean(axis=1, keepdims=True))
        sample -= means[-1]
        axes.append(np.linalg.eigh((sample @ sample.T).astype(float))[1][:, -order:])
    both = np.zeros((len(data), 2 * order), np.float32)
    both[: len(axes[0]), :order], both[len(axes[0]) :, order:] = axes
    both /= max(np.abs(each).max() for each in sampled) or 1
    offsets, middle = np.vstack(means).T @ both, len(axes[0])
    components = np.empty((data.shape[1], 2 * order), np.float32)
    for span in spans(data.shape[1], _BLOCK):
        components[span, :order] = data[:middle, span].T @ both[:middle, :order]
        components[span, order:] = data[middle:, span].T @ both[middle:, order:]
        components[span] -= offsets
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
