"""The experiments of Gabrielson et al.: figures 4 to 8 and Table 3."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from jbss_cli.algorithms.stack import Stack
from jbss_cli.errors import choose
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.tsv import write_table
from jbss_cli.memory import available_memory
from jbss_cli.metrics import joint_isi
from jbss_cli.options import Method, PathLike, Resources, Simulation
from jbss_cli.options.declare import whole
from jbss_cli.progress import Progress
from jbss_cli.reduction.pca import whiten
from jbss_cli.report.experiment_plot import plot_experiment
from jbss_cli.simulate.cohort import simulate
from jbss_cli.workers import Threads, usable_cores
from jbss_cli.workflows.compare import Contender

ROWS = (
    "accm", "accm-published", "iva-g", "jbss-sos", "ssqcor", "genvar", "sumcorr", "maxvar",
    "minvar",
)  # fmt: skip

_SYMBOLS = {
    "subjects": "K", "n_components": "N", "rank": "R", "gamma": "γ", "eta": "η", "beta": "β",
}  # fmt: skip


@dataclass(frozen=True)
class Panel:
    fixed: dict[str, Any]
    varied: str
    values: Sequence[float]
    quick_values: Sequence[float]
    quick_fixed: dict[str, Any] = field(default_factory=dict)

    def quick(self) -> Panel:
        return replace(self, fixed=self.fixed | self.quick_fixed, values=self.quick_values)

    @property
    def title(self) -> str:
        return ", ".join(f"{_SYMBOLS[k]} = {v}" for k, v in self.fixed.items() if k in _SYMBOLS)


@dataclass(frozen=True)
class Experiment:
    panels: Sequence[Panel]
    measure: str = "joint_isi"
    repeats: int = 20
    quick_repeats: int = 3
    rows: Sequence[str] = ROWS


def _grid(
    varied: str, values: Sequence[float], quick: Sequence[float], **fixed: Sequence[float]
) -> list[Panel]:
    return [
        Panel(dict(zip(fixed, each)), varied, values, quick) for each in product(*fixed.values())
    ]


EXPERIMENTS = {
    "fig4": Experiment(
        [
            Panel({"subjects": 10}, "n_components", (4, 8, 16, 32, 64), (4, 8, 16)),
            Panel({"n_components": 4}, "subjects", (5, 10, 25, 50, 100, 200), (5, 15, 50)),
        ],
        measure="seconds",
        repeats=5,
    ),
    "fig5": Experiment(
        _grid("subjects", (3, 5, 10, 20, 50, 100), (3, 10, 40), gamma=(0, 0.4), rank=(2, 10))
    ),
    "fig6": Experiment(
        _grid("rank", (1, 2, 4, 7, 10), (1, 3, 10), gamma=(0, 0.4), subjects=(10, 100))
    ),
    "fig7": Experiment(
        _grid("gamma", (0, 0.1, 0.2, 0.3, 0.4), (0, 0.2, 0.4), subjects=(10, 100), rank=(2, 10))
    ),
    "fig8": Experiment(
        _grid("eta", (0.1, 0.3, 0.5, 0.7, 0.9, 1), (0.2, 0.6, 1), gamma=(0, 0.4), rank=(2, 10))
    ),
    "table3": Experiment(
        [
            # The paper's β is 0.4, but at this N the covariance is valid only up to about 0.2.
            Panel(
                {"model": "paper", "n_components": 20, "subjects": 200},
                "beta",
                (0.04, 0.1, 0.2, 0.4),
                (0.1, 0.4),
                quick_fixed={"subjects": 30},
            )
        ],
        repeats=5,
        quick_repeats=2,
        rows=("accm", "accm-published", "iva-g", "jbss-sos", "ssqcor", "sumcorr", "maxvar"),
    ),
}


@public("seed", "jobs", "overwrite")
def experiment(
    name: str,
    output: PathLike = "jbss_experiment",
    *,
    quick: bool = False,
    repeats: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[dict[str, Any]]:
    """Run one experiment, or `all`; save every trial, a summary and a plot; return the summary.

    Each trial runs on one core, so its seconds are CPU time as in the paper.
    """
    progress, name = progress or Progress(), choose(name, (*EXPERIMENTS, "all"), "experiment")
    if repeats is not None:
        repeats = whole(1, 10_000).check(repeats, "--repeats")
    cores = usable_cores()  # each job is a whole process
    parallel = Parallel(min(Resources(jobs).jobs or cores, cores), return_as="generator")
    everything = []
    with output_folder(Path(output), "experiment", overwrite) as folder:
        for key in EXPERIMENTS if name == "all" else [name]:
            plan = EXPERIMENTS[key]
            count = repeats or (plan.quick_repeats if quick else plan.repeats)
            cells = list(_cells(plan, quick, count, seed))
            outcomes = progress.track(
                key, parallel(delayed(trial)(each, plan.rows) for _, each in cells), len(cells)
            )
            trials = [cells[i][0] | row for i, rows in enumerate(outcomes) for row in rows]
            summary = [{"experiment": key} | row for row in _summarise(trials)]
            for suffix, rows in (("_trials", trials), ("", summary)):
                write_table(
                    folder / f"{key}{suffix}.tsv", list(rows[0]), (list(r.values()) for r in rows)
                )
            plot_experiment(folder / f"{key}.png", trials, plan.measure)
            everything += summary
    return everything


def _cells(
    plan: Experiment, quick: bool, repeats: int, seed: int
) -> Iterator[tuple[dict[str, Any], Simulation]]:
    for panel in map(Panel.quick, plan.panels) if quick else plan.panels:
        for value, repeat in product(panel.values, range(repeats)):
            cell = {
                "panel": panel.title,
                "varied": _SYMBOLS[panel.varied],
                "value": value,
                "repeat": repeat,
            }
            base = Simulation("gaussian", seed=1000 * seed + repeat)
            parameters: dict[str, Any] = panel.fixed | {panel.varied: value}
            yield cell, replace(base, **parameters)


def trial(simulation: Simulation, rows: Sequence[str] = ROWS) -> list[dict[str, Any]]:
    """Every algorithm on one simulated cohort."""
    model, draw = simulate(simulation)
    repaired = {key: model.record[key] for key in ["covariance_repaired"] if key in model.record}
    whitened, mixing = [], []
    for subject in map(draw, range(simulation.subjects)):
        components, whitening = whiten(subject.data.astype(float), len(subject.data))
        whitened.append(components.astype(np.float32))
        mixing.append(whitening.forward @ subject.mixing)
    size = len(whitened[0])
    stack, results = Stack(whitened, size, Threads(1), available_memory()), []
    for name in rows:
        demixing, row = Contender.parse(name, Method()).run(stack, size)
        results.append(row | {"joint_isi": joint_isi(demixing, mixing)} | repaired)
    return results


def _summarise(trials: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    keys = ("panel", "varied", "value", "algorithm")
    cells: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in trials:
        cells.setdefault(tuple(row[key] for key in keys), []).append(row)
    for cell, rows in cells.items():
        summary = dict(zip(keys, cell)) | {"repeats": len(rows)}
        for measure in ("joint_isi", "seconds"):
            values = [row[measure] for row in rows]
            summary |= {measure: float(np.mean(values)), f"{measure}_sd": float(np.std(values))}
        if "covariance_repaired" in rows[0]:
            summary["repaired"] = sum(row["covariance_repaired"] for row in rows)
        yield summary
