"""Several algorithms on one cohort, on equal terms."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.algorithms.scv import gaussian_cost, transform_blocks
from jbss_cli.algorithms.solve import solve
from jbss_cli.algorithms.stack import Stack
from jbss_cli.catalogue import ALGORITHMS
from jbss_cli.errors import DataError, JbssError, UsageError, choose
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.tsv import write_table
from jbss_cli.linalg import Array
from jbss_cli.metrics import joint_isi
from jbss_cli.options import COMMANDS, Method, Options, PathLike, flag, listed
from jbss_cli.plan.notices import announce
from jbss_cli.plan.resolve import make_plan
from jbss_cli.plan.sources import Request
from jbss_cli.progress import Progress
from jbss_cli.reduction.budget import Budget
from jbss_cli.reduction.cohort import reduce_cohort
from jbss_cli.runtime import start_runtime
from jbss_cli.workflows.known import Known

ROWS = ("accm", "accm-published", "accm-two-stage", *list(ALGORITHMS)[1:])
# Cross-cumulants cost N covariances and more, so they must be asked for.
_USUAL_ROWS = [name for name in ROWS if not (name in ALGORITHMS and ALGORITHMS[name].cumulants)]
COLUMNS = (
    "algorithm",
    "joint_isi",
    "iva_g_cost",
    "jcbd_cost",
    "seconds",
    "iterations",
    "converged",
)
TABLE = "comparison.tsv"


@dataclass(frozen=True)
class Contender:
    name: str
    method: Method

    @classmethod
    def parse(cls, text: str, shared: Method) -> Contender:
        """From a row's name, which is an algorithm or `algorithm+start`."""
        first, _, init = text.partition("+")
        name = choose(first, ROWS, "algorithm")
        algo = "accm" if name.startswith("accm") else name
        lags = shared.lags if "jbss-sos" in (algo, init) else 0
        method = replace(
            shared, algo=algo, init=init or None, refine=name != "accm-published", lags=lags
        )
        return cls(f"{name}+{method.init}" if init else name, method)

    @property
    def two_stage(self) -> bool:
        return self.name == "accm-two-stage"

    def run(self, stack: Stack, n_components: int) -> tuple[Array, dict[str, Any]]:
        """Every row pays for its own covariance."""
        import_module("scipy.sparse.linalg")  # or the first row to need SciPy would pay for it
        started = time.perf_counter()
        solution = solve(stack, n_components, self.method, neutral=True)
        return solution.demixing, {
            "algorithm": self.name,
            "seconds": time.perf_counter() - started,
            "iterations": solution.iterations,
            "converged": solution.converged,
        }


@public(*COMMANDS["compare"])
def compare(
    files: Iterable[PathLike],
    output: PathLike = "jbss_compare",
    *,
    algos: Sequence[str] | None = None,
    progress: Progress | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    lags: int = 0,
    seed: int = 0,
    **keywords: Any,
) -> list[dict[str, Any]]:
    """Read and reduce once, run each algorithm, and save and return a row for each.

    All get plain PCA to N, and starts that owe nothing to ACCM, unless their name says otherwise.
    """
    options, progress = Options.of("compare", keywords), progress or Progress()
    known, request = Known.read(options.guides), Request.of(files)
    options = known.imply_order(options)
    shared = Method("jbss-sos", max_iter=max_iter, tol=tol, lags=lags, seed=seed)
    contenders = [Contender.parse(name, shared) for name in listed(algos) or _USUAL_ROWS]
    _check_used(contenders, shared, options, progress)
    with output_folder(Path(output), "comparison", options.output.overwrite) as folder:
        plan, inputs = make_plan(request, options, None)
        known.check(plan, inputs.space)
        announce(plan, inputs, options, progress)
        with (
            start_runtime(options.resources, progress) as runtime,
            reduce_cohort(plan, inputs, runtime, folder) as cohort,
        ):
            size, rows, plan = cohort.n_components, [], cohort.plan
            mixing = known.truth and known.true_mixing(plan)
            plain = cohort.stacks(size)
            for_costs = _with_room_for_covariance(plain.fitted)
            for contender in progress.track("compare", contenders, len(contenders)):
                stacks = cohort.stacks() if contender.two_stage else plain
                try:
                    Budget(runtime.memory).check_solving(
                        contender.method, len(plan.subjects), size, size
                    )
                    demixing, row = contender.run(stacks.fitted, size)
                except JbssError as error:
                    progress.notice(f"Left out {contender.name}: {error}")
                    continue
                own = _with_room_for_covariance(stacks.fitted) if contender.two_stage else for_costs
                row |= _costs(own, demixing)
                if mixing:
                    found = [
                        w[:, : len(each.raw_forward)] @ each.raw_forward[: w.shape[1]]
                        for w, each in zip(stacks.for_maps(demixing), stacks.reduced)
                    ]
                    row["joint_isi"] = joint_isi(found, mixing)
                rows.append({column: row.get(column) for column in COLUMNS})
        if not rows:
            raise DataError("None of these algorithms can work on this input.")
        write_table(folder / TABLE, COLUMNS, (list(row.values()) for row in rows))
    return rows


def _check_used(
    contenders: Sequence[Contender], shared: Method, options: Options, progress: Progress
) -> None:
    if shared.lags and not any(each.method.lags for each in contenders):
        raise UsageError("--lags belongs to jbss-sos, which is not among --algos.")
    if options.reduction.subject_components and not any(each.two_stage for each in contenders):
        raise UsageError("--subject-components is for accm-two-stage; the others are reduced to N.")
    for name in shared.given():
        if all(name in each.method.idle(2) for each in contenders):
            progress.no_effect(flag(name), "none of these algorithms uses it")


def _with_room_for_covariance(stack: Stack) -> Stack:
    fits = 4 * stack.size**2 * stack.dtype.itemsize <= stack.memory
    return stack.with_covariance() if fits else stack


def _costs(stack: Stack, demixing: Array) -> dict[str, float]:
    """The IVA-G cost, and equation 4: the squared covariance between different SCVs."""
    if stack.formed is None:
        return {}
    n_datasets, size, _ = demixing.shape
    sources = transform_blocks(stack.covariance, demixing.astype(stack.dtype))
    own = np.einsum("knln->nkl", sources.reshape(n_datasets, size, n_datasets, size)).astype(float)
    costs = {"jcbd_cost": float(np.square(sources).sum(dtype=float) - np.square(own).sum())}
    if np.linalg.eigvalsh(own).min() > 1e-6:
        costs["iva_g_cost"] = gaussian_cost(own, demixing)
    return costs
