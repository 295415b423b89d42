"""Per-voxel variance normalisation, which steers the fit but leaves maps in the data's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jbss_cli.algorithms.stack import Rows
from jbss_cli.linalg import Array
from jbss_cli.reduction.pca import Whitening, principal_axes, row_means, whiten

_UNEVEN = 0.25
"""Spread of the log noise variance over voxels, beyond what sampling gives."""
_QUIETEST = 0.1
"""No voxel counts as quieter than this share of the median standard deviation."""


def noise_is_uneven(data: Array, rank: int, magnitude: float, n_components: int) -> bool:
    """Judged from the weaker half of the components of a small part of the data.

    Dimensions that cleaning has emptied, here or in another program, do not count.
    """
    count = min(64, rank, data.shape[1] // 8)
    if count < 8:
        return False
    rows = np.linspace(
        0, len(data) - 1, min(64, len(data)) if rank < 0.7 * len(data) else count
    ).astype(int)
    part = data[:, :: max(1, data.shape[1] // 3000)][rows]
    # Normalised for the fit, or the loudest voxels would each become a component.
    deviations = part.std(axis=0) + np.finfo(np.float32).tiny
    components, axes = whiten(
        part / deviations, count - 1, magnitude=magnitude / np.median(deviations)
    )
    components = components[: axes.live_rank]
    if len(components) < count - 1:
        if len(components) <= max(n_components, 7):
            return False  # noise-free data fits the model exactly, and weights would only bend it
        count = len(components) + 1
    noise = np.square(components[count // 2 :]).mean(axis=0)
    before, after = _log_spread(noise * np.square(deviations, dtype=float)), _log_spread(noise)
    by_chance = 2 / (count - count // 2 - 2)
    if before**2 - by_chance <= _UNEVEN**2:
        return False
    # Where variance is mostly signal, dividing by it flattens the peaks and evens out nothing.
    # The quietest voxels then become components above, so only the plain fit can tell.
    plain = whiten(part, count - 1, magnitude=magnitude)[0][count // 2 :]
    return after < 2 * (_log_spread(np.square(plain).mean(axis=0)) if len(plain) else before)


def _log_spread(variances: Array) -> float:
    """A standard deviation that a few odd voxels cannot sway."""
    low, high = np.quantile(np.log(variances.astype(float) + np.finfo(float).tiny), [0.05, 0.95])
    return float(high - low) / 3.29


def whiten_weighted(
    data: Array, order: int, max_rank: int, magnitude: float
) -> tuple[Array, Whitening, Array]:
    """Like `whiten`, but the subspace is that of the normalised data. Overwrites `data`.

    Also returns the voxels' weights.
    """
    data -= row_means(data).astype(data.dtype)[:, None]
    deviations = np.sqrt(np.einsum("mt,mt->t", data, data) / len(data))
    deviations = np.maximum(deviations, _QUIETEST * np.median(deviations))
    data /= deviations
    axes = principal_axes(data, row_means(data), order, max_rank, magnitude / deviations.mean())
    components = axes.forward.astype(data.dtype) @ data
    components *= deviations
    # A triangular factor keeps the components nested, so that the leading ones can stand alone.
    gram = (components @ components.T).astype(float) / data.shape[1]
    unit = np.linalg.inv(np.linalg.cholesky(gram))
    components = unit.astype(data.dtype) @ components
    backward = (data @ (components * deviations).T).astype(float) / data.shape[1]
    return components, Whitening(unit @ axes.forward, backward, axes.variances), 1 / deviations


@dataclass(frozen=True)
class Weighted:
    """A whitened dataset as the algorithms see it: weighted by voxel, and whitened again."""

    rows: Rows
    weights: Rows
    means: Array
    matrix: Array

    @classmethod
    def of(cls, rows: Rows, weights: Rows, order: int) -> Weighted:
        weighted = rows[:order, :] * weights[:, :]
        means = row_means(weighted)
        matrix = principal_axes(weighted, means, order).forward
        return cls(rows, weights, means.astype(rows.dtype)[:, None], matrix.astype(rows.dtype))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.matrix), self.rows.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.rows.dtype

    def __getitem__(self, key: tuple[slice, slice], /) -> Array:
        block = self.rows[: len(self.means), key[1]] * self.weights[:, key[1]]
        block -= self.means
        return self.matrix[key[0]] @ block
