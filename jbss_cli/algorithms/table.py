"""The table of algorithms, and running one of them from its start."""

from dataclasses import dataclass, replace

import numpy as np

from jbss_cli.algorithms import jade, mcca
from jbss_cli.algorithms.accm import accm
from jbss_cli.algorithms.accm_published import published_accm
from jbss_cli.algorithms.iva_g import iva_g
from jbss_cli.algorithms.iva_l_sos import iva_l_sos
from jbss_cli.algorithms.jbss_sos import jbss_sos
from jbss_cli.algorithms.problem import Problem, Solution, Solver, Stopping
from jbss_cli.algorithms.stack import Stack
from jbss_cli.errors import DataError, UsageError
from jbss_cli.linalg import Array, polar
from jbss_cli.options import Method
from jbss_cli.workers import blas_threads

_SMALL = 256


@dataclass(frozen=True)
class Algorithm:
    solve: Solver
    init: str | None = None
    """The default start; None if the algorithm takes none."""
    stopping: Stopping = Stopping(1000, 1e-6)  # noqa: RUF009
    covariances: float = 0
    """Memory needed, in NK×NK matrices; zero if it works from the leading eigenvectors."""
    inverts: bool = False
    """Whether it needs the stacked covariance to have full rank."""


ALGORITHMS = {
    "accm": Algorithm(accm, stopping=Stopping(1000, 1e-5)),
    "iva-g": Algorithm(iva_g, "accm", Stopping(1000, 1e-5), covariances=2.2, inverts=True),
    "iva-l-sos": Algorithm(iva_l_sos, "iva-g", Stopping(1000, 1e-4), covariances=2.2, inverts=True),
    "sumcorr": Algorithm(mcca.sumcorr, covariances=2.2),
    "maxvar": Algorithm(mcca.maxvar, covariances=5),
    "minvar": Algorithm(mcca.minvar, covariances=5, inverts=True),
    "ssqcor": Algorithm(mcca.ssqcor, "sumcorr", covariances=5),
    "genvar": Algorithm(mcca.genvar, "sumcorr", covariances=5, inverts=True),
    "jbss-sos": Algorithm(jbss_sos, "sumcorr", Stopping(2000, 1e-5), covariances=2.2),
    "jade": Algorithm(jade.jade, stopping=Stopping(2000, 1e-5)),
}
_PUBLISHED_ACCM = Algorithm(published_accm, covariances=9)


def algorithm(name: str, refine: bool) -> Algorithm:
    return _PUBLISHED_ACCM if name == "accm" and not refine else ALGORITHMS[name]


def subject_order(method: Method, n_datasets: int, n_components: int, given: int | None) -> int:
    """Principal components kept per dataset: its N strongest would miss its weak networks."""
    if n_datasets == 1 or not method.refine:
        return n_components
    return max(given or 2 * n_components, n_components)


def chain(method: Method) -> list[str]:
    """The algorithm, its start, the start's start and so on."""
    names, init = [method.algo], method.init or ALGORITHMS[method.algo].init
    while init in ALGORITHMS:
        names.append(init)
        init = ALGORITHMS[init].init
    return names


def check_shape(method: Method, n_datasets: int, n_components: int, n_samples: int) -> None:
    """Refuse what cannot work, from the sizes alone."""
    name, entry = method.algo, ALGORITHMS[method.algo]
    if method.init and not entry.init:
        iterative = ", ".join(key for key, other in ALGORITHMS.items() if other.init)
        raise UsageError(f"{name} takes no start. --init is for: {iterative}.")
    if n_datasets == 1 and not (name == "jade" or (name == "jbss-sos" and method.lags)):
        raise DataError(
            f"{name} separates by correlation between datasets, but there is only one. "
            "Use --algo jade, or --algo jbss-sos with --lags."
        )
    if method.lags >= n_samples - 1:
        raise DataError(f"--lags {method.lags} is too many for {n_samples} samples.")
    for name in chain(method):
        if ALGORITHMS[name].inverts and n_samples <= n_datasets * n_components:
            raise DataError(
                f"{name} needs more samples than components × datasets ({n_components} × "
                f"{n_datasets}), but there are {n_samples}. Use --algo accm, or a lower -n."
            )
        if name == "jade" and n_components > jade.MOST_COMPONENTS:
            raise DataError(
                f"jade takes at most {jade.MOST_COMPONENTS} components. Use --algo accm."
            )


def solve(stack: Stack, n_components: int, method: Method, *, neutral: bool = False) -> Solution:
    """K×N×P demixing. With `neutral`, no default start owes anything to ACCM."""
    check_shape(method, stack.n_datasets, n_components, stack.n_samples)
    rng = np.random.default_rng(method.seed)
    known: dict[str, Solution] = {}

    def run(name: str, stack: Stack, *, top: bool = False, is_start: bool = False) -> Solution:
        if name in known:
            return known[name]
        entry = algorithm(name, method.refine)
        if entry.covariances and stack.n_datasets > 1:
            _ = stack.covariance  # needed anyway, and then the start can use it
        stopping = entry.stopping
        init = "sumcorr" if neutral and entry.init == "accm" else entry.init
        if top:
            init = method.init or init
            tol = stopping.tol if method.tol is None else method.tol
            stopping = Stopping(method.max_iter or stopping.max_iter, tol)
        start = start_from(init, stack)
        return entry.solve(
            Problem(stack, n_components, start, stopping, method.lags, rng, is_start)
        )

    def start_from(init: str | None, stack: Stack) -> Array | None:
        if init == "random":
            return polar(rng.standard_normal((stack.n_datasets, n_components, n_components)))
        if init is None or stack.n_datasets == 1:
            return None
        demixing = run(init, stack, is_start=True).demixing
        # Only IVA's rows are meant to be oblique; sumcorr's can be close to singular.
        return demixing if init.startswith("iva") else polar(demixing)

    def run_on_top() -> Solution:
        if stack.n_dims == n_components or not algorithm(method.algo, method.refine).covariances:
            return run(method.algo, stack, top=True)
        # Square algorithms work inside the subspace that ACCM selects.
        basis = run("accm", stack).demixing
        known["accm"] = Solution(np.tile(np.eye(n_components), (stack.n_datasets, 1, 1)))
        solution = run(method.algo, stack.within(basis), top=True)
        return replace(solution, demixing=solution.demixing @ basis)

    try:
        # On small matrices BLAS's threads only wait for each other, and badly on a busy machine.
        with blas_threads(1 if stack.size <= _SMALL else None):
            return run_on_top()
    except np.linalg.LinAlgError as error:
        raise DataError(
            f"{method.algo} cannot work here: some datasets share a source exactly, as copies of "
            "one scan would. Remove the copies, or use --algo accm."
        ) from error


def shortfall(method: Method, solution: Solution) -> str:
    """What to tell the user when a solution has not converged."""
    tol = ALGORITHMS[method.algo].stopping.tol if method.tol is None else method.tol
    advice = "Raise --max-iter" if solution.stop_reason == "max_iter" else "Try another --init"
    return (
        f"{method.algo} did not converge: after {solution.iterations} iterations (stopped by "
        f"{solution.stop_reason}) its residual is {solution.residual:.2g}, above the tolerance "
        f"{tol:g}. {advice}, or loosen --tol."
    )
