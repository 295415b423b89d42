"""Timing, peak memory and cached cohorts for the benchmarks."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

import jbss_cli
from jbss_cli import hybrid
from jbss_cli.linalg import standardise
from jbss_cli.options import Simulation
from jbss_cli.simulate.cohort import simulate

WORK = Path(os.environ.get("JBSS_BENCHMARK_DIR", "jbss_benchmarks")).absolute()
DATA = Path(os.environ.get("JBSS_TEST_DATA", "../shared/data")).absolute()
SEED = int(os.environ.get("JBSS_BENCHMARK_SEED", 100))

# A child inherits its parent's peak memory, so a small process stands between us and it.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


@dataclass(frozen=True)
class Row:
    what: str
    value: float
    against: str = ""
    other: float | None = None

    def cells(self) -> list[str]:
        ratio = [f"{self.other:.4g}", f"{self.value / self.other:.3g}"] if self.other else ["", ""]
        return [self.what, f"{self.value:.4g}", self.against, *ratio]


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    """The best of up to five tries, stopping once three seconds are spent, and the result."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 3:
        started = time.perf_counter()
        result = work(*arguments, **keywords)
        times.append(time.perf_counter() - started)
    return min(times), result


def command(*arguments: object, tries: int = 1) -> Cost:
    """One whole `jbss` process, start-up included; the fastest of `tries`."""
    line = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "jbss_cli", *map(str, arguments)]
    costs = []
    for _ in range(tries):
        done = subprocess.run(line, capture_output=True, text=True, cwd=WORK, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, peak = map(float, done.stdout.split())
        costs.append(Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9))
    return min(costs, key=lambda cost: cost.seconds)


def run(*arguments: object) -> tuple[Cost, dict[str, Any]]:
    """`jbss run` into the folder `out`, and its summary."""
    shutil.rmtree(WORK / "out", ignore_errors=True)
    cost = command("run", "-o", "out", "--no-report", *arguments)
    return cost, json.loads((WORK / "out" / "summary.json").read_text())


def separate_files(files: list[Path], **options: Any) -> jbss_cli.Result:
    return jbss_cli.run(files, WORK / "out", overwrite=True, report=False, **options)


def story36() -> np.ndarray:
    """36 people's 300 time points by 100 factors."""
    return next(v for k, v in loadmat(DATA / "story36/weights.mat").items() if k[0] != "_").ravel()


def alike_and_own(maps: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """The mean correlation of two sets of K×N×T maps, and the same without the group's mean."""
    maps, others = standardise(maps), standardise(others)
    own = standardise(maps - maps.mean(axis=0)) * standardise(others - others.mean(axis=0))
    return float((maps * others).mean()), float(own.mean())


def cohort(name: str, **parameters: Any) -> tuple[list[Path], Path]:
    """A simulated cohort's files and its folder, made once."""
    folder = WORK / f"{name}-{SEED}"
    if not folder.exists():
        hybrid(folder, seed=SEED, **parameters)
        os.sync()  # or writing it back would slow what is timed next
    return sorted((folder / "subjects").iterdir()), folder


def real_maps() -> dict[str, Path]:
    """The public networks where they are at hand; otherwise the maps are synthetic."""
    maps = DATA / "networks" / "maps.nii.gz"
    return {"sources": maps} if maps.exists() else {}


def bold16() -> tuple[list[Path], Path]:
    return cohort("bold16", model="bold", subjects=16, n_components=16, **real_maps())


def arrays(seed: int = SEED, **parameters: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """K×M×T float32 datasets and their mixing matrices."""
    options = Simulation(seed=seed, **parameters)
    _, draw = simulate(options)
    pairs = [(each.data, each.mixing) for each in map(draw, range(options.subjects))]
    return np.array([data for data, _ in pairs]), [mixing for _, mixing in pairs]


def covariance_seconds(datasets: np.ndarray) -> float:
    stacked = datasets.reshape(-1, datasets.shape[2])
    return timed(np.matmul, stacked, stacked.T)[0]


def in_turns(*timings: Callable[[], float], rounds: int = 5) -> list[float]:
    """Each one's median. A machine's speed drifts, so they must see the same drift."""
    return np.median([[each() for each in timings] for _ in range(rounds)], axis=0).tolist()
