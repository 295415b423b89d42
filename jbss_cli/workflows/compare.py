"""Several algorithms on one cohort, on equal terms."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.algorithms.scv import gaussian_cost, transform_blocks
from jbss_cli.algorithms.stack import Stack
from jbss_cli.algorithms.table import check_shape, solve
from jbss_cli.errors import DataError, JbssError, UsageError, choose
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.table import write_table
from jbss_cli.linalg import Array
from jbss_cli.metrics import joint_isi
from jbss_cli.options import ALGORITHM_NAMES, Method, Options, PathLike, listed
from jbss_cli.pipeline import open_study
from jbss_cli.prepare.inputs import entries_for
from jbss_cli.prepare.prepared import prepare
from jbss_cli.progress import Progress
from jbss_cli.simulate.truth import Truth
from jbss_cli.workflows.run import mixing_for, with_implied_order

ROWS = ("accm", "accm-published", "accm-two-stage", *ALGORITHM_NAMES[1:])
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
    def parse(cls, text: str, shared: Method) -> "Contender":
        """From a row's name, which is an algorithm or `algorithm+start`."""
        first, _, init = text.partition("+")
        name = choose(first, ROWS, "algorithm")
        algo = "accm" if name.startswith("accm") else name
        lags = shared.lags if algo == "jbss-sos" else 0
        method = replace(
            shared, algo=algo, init=init or None, refine=name != "accm-published", lags=lags
        )
        return cls(f"{name}+{method.init}" if init else name, method)

    def run(self, stack: Stack, n_components: int) -> tuple[Array, dict[str, Any]]:
        """Timed on a fresh stack, so that every row pays for its own covariance."""
        import_module("scipy.sparse.linalg")  # or the first row to need SciPy would pay for it
        started = time.perf_counter()
        solution = solve(replace(stack), n_components, self.method, neutral=True)
        return solution.demixing, {
            "algorithm": self.name,
            "seconds": time.perf_counter() - started,
            "iterations": solution.iterations,
            "converged": solution.converged,
        }


def compare(
    files: Iterable[PathLike],
    output: PathLike = "jbss_compare",
    *,
    algos: Sequence[str] = (),
    truth: PathLike | None = None,
    overwrite: bool = False,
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
    progress, known = progress or Progress(), Truth.read(Path(truth)) if truth else None
    options = with_implied_order(Options.of(**keywords), known)
    shared = Method("jbss-sos", max_iter=max_iter, tol=tol, lags=lags, seed=seed)
    contenders = [Contender.parse(name, shared) for name in listed(algos) or ROWS]
    for contender in contenders:
        check_shape(contender.method, 2, 1, 2**62)
    with (
        output_folder(Path(output), "comparison", overwrite) as folder,
        open_study(entries_for(files), options, progress, solves=False) as study,
    ):
        mixing = known and mixing_for(study, known)
        with prepare(study, folder) as prepared:
            size, rows = prepared.n_components, []
            plain = prepared.cohort(Method(refine=False))
            for contender in progress.track("compare", contenders, len(contenders)):
                cohort = prepared.cohort(None) if contender.name == "accm-two-stage" else plain
                stack = cohort.fitted
                try:
                    study.budget.check_solving(contender.method, stack.n_datasets, size, size)
                    demixing, row = contender.run(stack, size)
                except UsageError:
                    raise
                except JbssError as error:
                    progress.notice(f"Left out {contender.name}: {error}")
                    continue
                row |= _costs(stack, demixing)
                if mixing:
                    found = [
                        w[:, : len(each.raw_forward)] @ each.raw_forward[: w.shape[1]]
                        for w, each in zip(cohort.for_maps(demixing), cohort.reduced)
                    ]
                    row["joint_isi"] = joint_isi(found, mixing)
                rows.append({column: row.get(column) for column in COLUMNS})
        if not rows:
            raise DataError("None of these algorithms can work on this input.")
        write_table(folder / TABLE, COLUMNS, (list(row.values()) for row in rows))
    return rows


def _costs(stack: Stack, demixing: Array) -> dict[str, float]:
    """The IVA-G cost, and equation 4: the squared covariance between different SCVs."""
    if 4 * stack.size**2 * stack.dtype.itemsize > stack.memory:
        return {}
    n_datasets, size, _ = demixing.shape
    sources = transform_blocks(stack.covariance, demixing.astype(stack.dtype))
    own = np.einsum("knln->nkl", sources.reshape(n_datasets, size, n_datasets, size)).astype(float)
    costs = {"jcbd_cost": float(np.square(sources).sum(dtype=float) - np.square(own).sum())}
    if np.linalg.eigvalsh(own).min() > 1e-6:
        costs["iva_g_cost"] = gaussian_cost(own, demixing)
    return costs
