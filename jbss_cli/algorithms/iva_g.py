"""IVA-G: independent vector analysis with Gaussian SCVs (Anderson, Adalı and Li, 2012)."""

from dataclasses import replace
from functools import partial

import numpy as np

from jbss_cli.algorithms.iva_hessian import pair_preconditioner
from jbss_cli.algorithms.lbfgs import Point, minimise
from jbss_cli.algorithms.problem import Problem, Solution
from jbss_cli.algorithms.scv import gaussian_cost, scv_covariances, weighted_cross_covariances
from jbss_cli.algorithms.stack import Stack
from jbss_cli.algorithms.swaps import repair_swaps
from jbss_cli.linalg import Array, unit_rows

REFRESH = 10
"""Steps between rebuilds of the preconditioner."""


def iva_g(problem: Problem) -> Solution:
    """Minimise ½ Σ log det S_n − Σ log |det W_k| over unconstrained K×N×N demixing."""
    assert problem.start is not None
    covariance, stopping = problem.stack.covariance, problem.stopping
    demixing, costs, iterations, n_swaps = problem.start, [], 0, 0
    while True:
        left = replace(stopping, max_iter=stopping.max_iter - iterations)
        solution = minimise(partial(evaluate, problem.stack), move, demixing, left, refresh=REFRESH)
        costs += solution.costs
        iterations += solution.iterations
        if not solution.converged:
            break
        demixing, swapped = repair_swaps(covariance, solution.demixing)
        if not swapped:
            break
        n_swaps += swapped
    return replace(solution, iterations=iterations, costs=costs, details={"swaps": n_swaps})


def evaluate(stack: Stack, demixing: Array) -> Point:
    covariance, threads = stack.covariance, stack.workers.local
    covariances = scv_covariances(covariance, demixing, threads)
    precisions = np.linalg.inv(covariances)

    def gradient() -> Array:
        pull = weighted_cross_covariances(covariance, demixing, precisions, threads)
        return off_diagonal(pull @ demixing.mT)

    preconditioner = partial(pair_preconditioner, covariances, precisions)
    return Point(gaussian_cost(covariances, demixing), gradient, preconditioner)


def move(demixing: Array, step: Array) -> Array:
    return unit_rows(demixing + step @ demixing)


def off_diagonal(matrices: Array) -> Array:
    """The cost ignores the rows' scale, so the relative gradient's diagonal is zero."""
    return matrices * (1 - np.eye(matrices.shape[-1]))
