"""Run an algorithm of the catalogue from its start."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from jbss_cli.algorithms.accm import n_eigenvectors
from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.spectrum import is_worth_forming
from jbss_cli.algorithms.stack import Stack
from jbss_cli.catalogue import algorithm
from jbss_cli.errors import DataError, UsageError
from jbss_cli.linalg import Array, polar
from jbss_cli.options import Method
from jbss_cli.workers import blas_threads

_SMALL = 256


def subject_order(method: Method, n_datasets: int, n_components: int, given: int | None) -> int:
    """Principal components kept per dataset: its N strongest would miss its weak networks."""
    if n_datasets > 1 and method.refine:
        return given or 2 * n_components
    if given not in (None, n_components):
        cause = "a single dataset is" if n_datasets == 1 else "with --no-refine, each dataset is"
        raise UsageError(f"Leave out --subject-components: {cause} reduced to N.")
    return n_components


def check_shape(
    method: Method, n_datasets: int, n_components: int, n_samples: int | None = None
) -> None:
    """Refuse what cannot work, from the sizes that are known so far."""
    if n_datasets == 1 and not (method.entry.alone or (method.entry.lagged and method.lags)):
        raise DataError(
            f"{method.algo} separates by dependence between datasets, but there is only one. "
            "Use --algo jade, or --algo jbss-sos with --lags."
        )
    if n_samples and method.lags >= n_samples - 1:
        raise DataError(f"--lags {method.lags} is too many for {n_samples} samples.")
    for name, entry in method.chain.items():
        if entry.inverts and n_samples and n_samples <= n_datasets * n_components:
            raise DataError(
                f"{name} needs more samples than components × datasets ({n_components} × "
                f"{n_datasets}), but there are {n_samples}. Use --algo accm, or a lower -n."
            )
    check_limits(method, n_datasets, n_components)


def check_limits(method: Method, n_datasets: int, n_components: int) -> None:
    """Refuse sizes at which an algorithm would take too long."""
    for name, entry in method.chain.items():
        if entry.most_components and n_components > entry.most_components:
            raise DataError(
                f"{name} takes at most {entry.most_components} components, not {n_components}. "
                "Lower -n, or use --algo accm."
            )
        if entry.most_sources and n_components * n_datasets > entry.most_sources:
            most = entry.most_sources // n_datasets
            raise DataError(
                f"{name} takes at most {entry.most_sources:,} components × datasets, not "
                f"{n_components} × {n_datasets}. Use {f'-n {most} or less, ' * bool(most)}fewer "
                "datasets, or --algo accm."
            )


def selector(method: Method) -> str:
    """The algorithm that selects each dataset's N dimensions, for one that needs no more than N."""
    return next((name for name, entry in method.chain.items() if entry.cumulants), "accm")


def with_covariance_for(method: Method, stack: Stack, n_components: int) -> Stack:
    """With the covariance formed if the method will use it, so that later steps share it."""
    needed = method.entry.covariances and stack.n_dims == n_components
    if stack.n_datasets > 1 and (needed or is_worth_forming(stack, n_eigenvectors(n_components))):
        return stack.with_covariance()
    return stack


def solve(stack: Stack, n_components: int, method: Method, *, neutral: bool = False) -> Solution:
    """K×N×P demixing. With `neutral`, no default start owes anything to ACCM."""
    check_shape(method, stack.n_datasets, n_components, stack.n_samples)
    rng, settled = np.random.default_rng(method.seed), method.settled(stack.n_datasets)
    known: dict[str, Solution] = {}

    def run(name: str, stack: Stack, *, top: bool = False, is_start: bool = False) -> Solution:
        if name in known:
            return known[name]
        entry = algorithm(name, method.refine)
        if entry.covariances:
            stack = stack.with_covariance()
        init = "sumcorr" if neutral and entry.init == "accm" else entry.init
        start = start_from((method.init or init) if top else init, stack)
        limits = settled if top else entry
        stopping = Stopping(limits.max_iter or 0, limits.tol or 0)
        module, _, function = entry.solver.partition(".")
        solver = getattr(import_module(f"{__package__}.{module}"), function)
        return solver(Problem(stack, n_components, start, stopping, method.lags, rng, is_start))

    def start_from(init: str | None, stack: Stack) -> Array | None:
        if init == "random":
            return polar(rng.standard_normal((stack.n_datasets, n_components, n_components)))
        if init is None or stack.n_datasets == 1:
            return None
        demixing = run(init, stack, is_start=True).demixing
        # sumcorr's rows, for one, can be close to singular.
        return demixing if algorithm(init).oblique else polar(demixing)

    def run_on_top(stack: Stack) -> Solution:
        if stack.n_dims == n_components or not method.entry.covariances:
            return run(method.algo, stack, top=True)
        # Square algorithms work inside the subspace that another selects.
        first = selector(method)
        basis = run(first, stack).demixing
        known[first] = Solution(np.tile(np.eye(n_components), (stack.n_datasets, 1, 1)))
        solution = run(method.algo, stack.within(basis), top=True)
        return replace(solution, demixing=solution.demixing @ basis)

    try:
        # On small matrices BLAS's threads only wait for each other, and badly on a busy machine.
        with blas_threads(1 if stack.size <= _SMALL else None):
            return run_on_top(with_covariance_for(method, stack, n_components))
    except np.linalg.LinAlgError as error:
        raise DataError(
            f"{method.algo} cannot work here: some datasets share a source exactly, as copies of "
            "one scan would. Remove the copies, or use --algo accm."
        ) from error


def shortfall(method: Method, solution: Solution) -> str:
    """What to tell the user when a solution has not converged."""
    tol = method.entry.tol if method.tol is None else method.tol
    other = "Try another --init" if method.entry.init else "Try another --seed"
    advice = "Raise --max-iter" if solution.stop_reason == "max_iter" else other
    return (
        f"{method.algo} did not converge: after {solution.iterations} iterations (stopped by "
        f"{solution.stop_reason}) its residual is {solution.residual:.2g}, above the tolerance "
        f"{tol:g}. {advice}, or loosen --tol."
    )
