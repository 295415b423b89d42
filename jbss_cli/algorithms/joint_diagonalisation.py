"""Orthogonal joint diagonalisation, within one dataset (JADE, SOBI) or across several."""

from functools import partial

import numpy as np

from jbss_cli.algorithms.lbfgs import Point, Preconditioner, minimise
from jbss_cli.algorithms.problem import Solution, Stopping
from jbss_cli.algorithms.scv import dataset_spans
from jbss_cli.linalg import Array, polar


def diagonalise_jointly(
    matrices: Array, start: Array | None, stopping: Stopping, *, roughly: bool = False
) -> Solution:
    """Rotate each dataset so that every N×N block of every matrix is as diagonal as can be.

    `matrices` is m×KN×KN, each symmetric or antisymmetric, and `start` is K×N×N, or None for one
    dataset. The cost is the share of the matrices' squared entries that is off those diagonals.
    `roughly` works in float32, which serves for tolerances down to 1e-3.
    """
    if start is None:
        # Unlike the identity, this start does not depend on the basis that the matrices come in.
        start = np.linalg.eigh((matrices @ matrices).sum(axis=0))[1].T[None]
    energy = float(np.einsum("mij,mij->mi", matrices, matrices).sum(dtype=float))
    n_rows = start.shape[0] * start.shape[1]
    # In units where a typical rotation has curvature near one, the gradient reads as an angle.
    scaled = Stopping(stopping.max_iter, stopping.tol / n_rows)
    start = polar(start.astype(float))
    if roughly:
        matrices, start = matrices.astype(np.float32), start.astype(np.float32)
    solution = minimise(
        partial(evaluate, matrices, energy), rotate, start, scaled,
        resolution=1e-6 if roughly else 1e-13,
    )  # fmt: skip
    return Solution(
        solution.demixing,
        solution.stop_reason,
        solution.iterations,
        solution.residual * n_rows,
        solution.costs,
    )


def evaluate(matrices: Array, energy: float, demixing: Array) -> Point:
    n_datasets, size, _ = demixing.shape
    rows = matrices.reshape(len(matrices), n_datasets, size, -1)
    by_component = np.ascontiguousarray(demixing.swapaxes(0, 1))
    pull = np.zeros_like(by_component)
    squares = np.empty((n_datasets, size), demixing.dtype)
    own = np.empty((n_datasets, len(matrices), size), demixing.dtype)
    for span in dataset_spans(n_datasets, rows[:, 0].size):
        half = demixing[span] @ rows[:, span].astype(demixing.dtype, copy=False)
        half = half.reshape(len(matrices), -1, size, n_datasets, size)
        diagonals = np.einsum("mknlp,nlp->mknl", half, by_component)
        pull += np.einsum("mknl,mknlp->nlp", diagonals, half)
        squares[span] = np.einsum("mknl,mknl->kn", diagonals, diagonals)
        own[span] = np.einsum("mknk->kmn", diagonals[..., span])

    def gradient() -> Array:
        relative = pull.swapaxes(0, 1) @ demixing.mT
        return 2 * (relative.mT - relative) / energy

    def preconditioner() -> Preconditioner:
        # Curvature of each plane rotation alone, were the blocks already diagonal.
        each = squares + np.einsum("kmn,kmn->kn", own, own)
        curvature = 2 * (each[:, :, None] + each[:, None, :] - 4 * own.mT @ own) / energy
        curvature = np.maximum(curvature, 2 * np.abs(gradient()) + 1e-6 / squares.size)
        return lambda direction: direction / curvature

    return Point(1 - squares.sum(dtype=float) / energy, gradient, preconditioner)


def rotate(demixing: Array, step: Array) -> Array:
    """Apply antisymmetric steps as exact rotations, by the Cayley transform."""
    identity = np.eye(step.shape[-1], dtype=step.dtype)
    return np.linalg.solve(identity - step / 2, (identity + step / 2) @ demixing)
