"""Joint separation of arrays in memory."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jbss_cli.algorithms.align import align
from jbss_cli.algorithms.solve import (
    check_limits,
    check_shape,
    shortfall,
    solve,
    subject_order,
    with_covariance_for,
)
from jbss_cli.algorithms.stack import Stack
from jbss_cli.errors import ConvergenceWarning, DataError, UsageError, refuse
from jbss_cli.linalg import Array
from jbss_cli.memory import available_memory
from jbss_cli.options import Method, Reduction, Resources, flag
from jbss_cli.progress import Progress
from jbss_cli.reduction.pca import Whitening, principal_axes, project, row_means
from jbss_cli.workers import start_workers


@dataclass(frozen=True)
class Separation:
    demixing: list[Array]
    """K matrices N×M: `demixing[k] @ (datasets[k] − its row means)` has unit variance."""
    mixing: list[Array]
    """K matrices M×N, in the datasets' units."""
    shared_variance: Array
    """For each component, the leading eigenvalue of its SCV's correlation matrix over K."""
    converged: bool
    iterations: int
    stop_reason: str
    costs: list[float]
    details: dict[str, Any]
    _correlate: Callable[[], Array] = field(repr=False)

    @cached_property
    def scv_correlations(self) -> Array:
        """N×K×K. With many datasets it is computed when first asked for."""
        return self._correlate()


def separate(
    datasets: Sequence[ArrayLike] | Array,
    algo: str = "accm",
    n_components: int | None = None,
    init: str | None = None,
    refine: bool = True,
    seed: int = 0,
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    lags: int = 0,
    subject_components: int | None = None,
    jobs: int | None = None,
) -> Separation:
    """Separate K datasets of M observations by T samples, matching components across them.

    M may differ between datasets, which are never modified. `n_components=None` keeps every
    dimension. Only row means are removed; float32 is worked in float32 and all else in float64.
    """
    method = Method(algo, init, refine, max_iter, tol, lags, seed)
    reduction = Reduction(n_components, subject_components)
    n_components, subject_components = reduction.fixed, reduction.subject_components
    if reduction.n_components == "auto":
        raise UsageError("separate() takes a number of components, or None for all.")
    if subject_components and not n_components:
        raise UsageError("subject_components needs n_components; None keeps every dimension.")
    arrays = _checked(datasets)
    for name, cause in method.idle(len(arrays)).items():
        Progress().no_effect(flag(name, getattr(method, name)), cause)
    order = max(map(len, arrays))
    if n_components:
        check_limits(method, len(arrays), n_components)
        order = subject_order(method, len(arrays), n_components, subject_components)

    n_samples = arrays[0].shape[1]
    height = min(order, n_samples, max(map(len, arrays)))
    whitened = np.zeros((len(arrays), height, n_samples), arrays[0].dtype)

    def reduce(index: int) -> Whitening:
        data = arrays[index]
        with np.errstate(invalid="ignore", over="ignore"):
            means = row_means(data)
        if not np.isfinite(means).all():
            raise DataError(f"datasets[{index}] has NaN or infinite values.")
        whitening = principal_axes(data, means, order)
        project(whitening.forward, data, means, whitened[index, : len(whitening.forward)])
        return whitening

    with start_workers(Resources(jobs).jobs) as workers:
        whitenings = list(workers.map(reduce, range(len(arrays))))
        ranks = [len(whitening.forward) for whitening in whitenings]
        size = n_components or max(1, min(ranks))
        refuse(
            f"datasets[{index}] has rank {rank}, too low for {size} components."
            for index, rank in enumerate(ranks)
            if rank < size
        )
        n_dims = min(max(ranks), order) if method.refine and len(arrays) > 1 else size
        stack = Stack(whitened, n_dims, workers, available_memory())
        check_shape(method, len(arrays), size, n_samples)
        stack = with_covariance_for(method, stack, size)
        solution = solve(stack, size, method)
        components = align(stack, solution.demixing)
    if not solution.converged:
        warnings.warn(shortfall(method, solution), ConvergenceWarning, stacklevel=2)
    folded = [whitening.fold(rows) for whitening, rows in zip(whitenings, components.demixing)]
    return Separation(
        [demixing for demixing, _ in folded],
        [mixing for _, mixing in folded],
        components.shared_variance,
        solution.converged,
        solution.iterations,
        solution.stop_reason,
        solution.costs,
        solution.details,
        components.scv_correlations.view
        if components.has_all_pairs
        else partial(stack.scv_covariances, components.demixing),
    )


def _checked(datasets: Sequence[ArrayLike] | Array) -> list[Array]:
    arrays = [np.asarray(dataset) for dataset in datasets]
    if not arrays or any(array.ndim != 2 or not array.size for array in arrays):
        raise DataError("datasets must be a K×M×T array or a sequence of M×T arrays.")
    if any(array.dtype.kind not in "biuf" for array in arrays):
        raise DataError("datasets must hold real numbers; complex data is not supported.")
    lengths = sorted({array.shape[1] for array in arrays})
    if len(lengths) > 1 or lengths[0] < 2:
        raise DataError(f"datasets must share two or more samples (columns), but have {lengths}.")
    single = all(array.dtype.kind == "f" and array.itemsize <= 4 for array in arrays)
    return [array.astype(np.float32 if single else float, copy=False) for array in arrays]
