"""Analytic cross-correlation minimisation as published (Gabrielson et al., IV.D)."""

import numpy as np

from jbss_cli.algorithms.problem import Problem, Solution
from jbss_cli.linalg import Array, eigh_descending, polar, unit_rows


def published_accm(problem: Problem) -> Solution:
    """The paper's five steps, giving orthogonal K×N×N demixing."""
    stack, size = problem.stack, problem.n_components
    # Step 1.
    blocks = eigh_descending(stack.covariance)[1].reshape(stack.n_datasets, size, -1)
    # Steps 2 and 3, with searches seeded from both ends of the spectrum in turn.
    n_searches = int(np.ceil((stack.n_datasets * size**2) ** (1 / 3) / 2))
    ends = np.array([i // 2 if i % 2 == 0 else stack.size - 1 - i // 2 for i in range(n_searches)])
    chosen = blocks[:, :, independent_eigenvectors(blocks, size, ends)].astype(float)
    # Step 4: the direction orthogonal to all columns but the nth is row n of the inverse.
    demixing = unit_rows(np.linalg.pinv(chosen))
    # Step 5.
    return Solution(polar(demixing))


def independent_eigenvectors(
    blocks: Array, count: int, seeds: Array, *, relative: bool = False
) -> Array:
    """The `count` of K×P×r eigenvectors whose similarities G (equation 10) are nearest identity.

    One greedy search grows from each seed, and only the rows of G that they visit are computed.
    `relative` divides G by its upper bound, since noise eigenvectors lie on few datasets each and
    otherwise look independent of everything.
    """
    searches = np.arange(len(seeds))
    chosen, totals = [seeds], np.zeros(len(seeds))
    overlap = np.zeros((len(seeds), blocks.shape[2]))
    lengths = np.sqrt(np.einsum("kpr,kpr->kr", blocks, blocks))
    for _ in range(count - 1):
        similarity = sum(np.abs(block[:, chosen[-1]].T @ block) for block in blocks)
        if relative:
            similarity /= lengths[:, chosen[-1]].T @ lengths + 1e-12
        overlap += np.square(similarity)
        overlap[searches, chosen[-1]] = np.inf
        chosen.append(overlap.argmin(axis=1))
        totals += overlap[searches, chosen[-1]]
    return np.array(chosen)[:, totals.argmin()]
