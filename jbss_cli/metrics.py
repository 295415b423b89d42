"""Scores of a separation."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.linalg import Array

Matrices = Sequence[Array] | Array


def joint_isi(demixing: Matrices, mixing: Matrices) -> float:
    """Joint inter-symbol interference: 0 is a perfect, aligned separation and 1 the worst.

    `demixing` holds K matrices N×M, and `mixing` K matrices M×N for unit-variance sources.
    Where the numbers of estimated and true components differ, the best-matched square is scored.
    """
    if len(demixing) != len(mixing) or not len(mixing):
        raise DataError(f"Got {len(demixing)} demixing and {len(mixing)} mixing matrices.")
    for rows, columns in zip(demixing, mixing):
        if np.shape(rows)[1] != np.shape(columns)[0]:
            raise DataError(
                f"A demixing matrix of shape {np.shape(rows)} cannot multiply a mixing matrix of "
                f"shape {np.shape(columns)}. They must be N×M and M×N."
            )
    gain = np.sum([np.abs(np.matmul(w, a)) for w, a in zip(demixing, mixing)], axis=0, dtype=float)
    if gain.shape[0] != gain.shape[1]:
        gain = gain[np.ix_(*best_match(gain))]
    size = len(gain)
    if size == 1:
        return 0.0
    leakage = sum((gain.sum(axis) / gain.max(axis) - 1).sum() for axis in (0, 1))
    return float(leakage / (2 * size * (size - 1)))


def cross_joint_isi(solutions: Sequence[Array]) -> float:
    """Mean joint-ISI of each K×N×P solution against each other one: 0 when all agree."""
    pairs = permutations(solutions, 2)
    return float(np.mean([joint_isi(one, np.linalg.pinv(other)) for one, other in pairs]))


def best_match(similarity: Array) -> tuple[Array, Array]:
    """Rows and columns paired one to one, for the largest total magnitude."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(np.abs(similarity), maximize=True)


def p_among(null: Array, value: float) -> float:
    """One-sided, with the value counted as one of the draws."""
    return float((1 + (null >= value).sum()) / (1 + len(null)))
