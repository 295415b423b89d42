"""IVA-L-SOS: IVA with a multivariate Laplace model and a full covariance for each SCV.

The density of an SCV y with covariance S is proportional to exp(−√((K + 1) yᵀS⁻¹y)) / √det S.
"""

from functools import partial

import numpy as np

from jbss_cli.algorithms.iva_g import REFRESH, move, off_diagonal
from jbss_cli.algorithms.iva_hessian import pair_preconditioner
from jbss_cli.algorithms.lbfgs import Point, minimise
from jbss_cli.algorithms.problem import Problem, Solution
from jbss_cli.algorithms.scv import gaussian_cost, scv_covariances, weighted_cross_covariances
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, spans

_CACHED_SAMPLES = 1024


def iva_l_sos(problem: Problem) -> Solution:
    """Maximise the likelihood over unconstrained K×N×N demixing, S being the sample covariance."""
    assert problem.start is not None
    stack = problem.stack
    return minimise(
        partial(evaluate, stack),
        move,
        problem.start,
        problem.stopping,
        refresh=REFRESH,
        resolution=max(1e-13, float(np.finfo(stack.dtype).eps)),
    )


def evaluate(stack: Stack, demixing: Array) -> Point:
    n_datasets, size, _ = demixing.shape
    covariances = scv_covariances(stack.covariance, demixing)
    precisions = np.linalg.inv(covariances)
    task = partial(_sample_sums, demixing.astype(stack.dtype), precisions.astype(stack.dtype))
    means = np.sqrt(n_datasets + 1) * stack.mean(task)
    pull, weighted = means[:, :, :size], means[:, :, size:]

    def gradient() -> Array:
        # S moves with the demixing too, which changes the Gaussian term's weights.
        weights = precisions - weighted @ precisions
        total = weighted_cross_covariances(stack.covariance, demixing, weights)
        return off_diagonal((total + pull.swapaxes(0, 1)) @ demixing.mT)

    # The trace of S⁻¹ y yᵀ / r is r.
    cost = gaussian_cost(covariances, demixing) + np.einsum("nkk->", weighted)
    return Point(float(cost), gradient, partial(pair_preconditioner, covariances, precisions))


def _sample_sums(demixing: Array, precisions: Array, block: Array) -> Array:
    """Σ_t (S⁻¹y / r) [x, y]ᵀ as N×K×(P + K), with r the Mahalanobis length of y."""
    n_datasets, size, n_dims = demixing.shape
    sums = np.zeros((size, n_datasets, n_dims + n_datasets))
    for span in spans(block.shape[2], _CACHED_SAMPLES):
        data = block[:, :, span]
        sources = (demixing @ data).swapaxes(0, 1)
        scores = precisions @ sources
        squared = np.einsum("nkt,nkt->nt", scores, sources)
        scores *= 1 / np.sqrt(np.maximum(squared, 1e-12))[:, None]
        sums[:, :, :n_dims] += (scores.swapaxes(0, 1) @ data.mT).swapaxes(0, 1)
        sums[:, :, n_dims:] += scores @ sources.mT
    return sums
