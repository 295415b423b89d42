"""Time courses: tests of events that mean nothing, states in stationary data, and a large study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import DATA, SEED, WORK, Row, cohort, command, run, separate_files
from scipy.signal import lfilter

import jbss_cli
from jbss_cli.analysis.courses.series import Series
from jbss_cli.analysis.courses.states import find_states, stretches
from jbss_cli.options import Connectivity
from jbss_cli.plan.plan import Run, Source
from jbss_cli.reduction.clean import filter_kept

DRAWS = 10


def made_up(rng: np.random.Generator, seconds: float, duration: float) -> pd.DataFrame:
    """Three conditions in random order, at random intervals."""
    onsets = np.cumsum(duration + rng.uniform(2, 14, 200))
    onsets = onsets[onsets < seconds - 20]
    kinds = rng.permutation(np.resize(list("abc"), len(onsets)))
    return pd.DataFrame({"onset": onsets, "duration": duration, "trial_type": kinds})


def null_events() -> Iterator[Row]:
    rng, rest = np.random.default_rng(SEED), sorted(DATA.glob("rest20/*.nii.gz"))
    band = {"high_pass": 0.01, "low_pass": 0.1}
    for name, (files, options) in {
        "rest20": (rest, {"tr": 2}),
        "rest20, band-passed": (rest, {"tr": 2, **band}),
        "task4": (sorted(DATA.glob("task4/*.nii.gz")), {}),
        "haxby": (sorted(DATA.glob("haxby/*bold.nii.gz")), {"n_components": 10, "detrend": True}),
    }.items():
        result = separate_files(files, **options)
        for kind, duration in {"blocks": 16, "brief events": 1}.items():
            shares = []
            for _ in range(DRAWS):
                events = [made_up(rng, r.n_volumes * r.tr, duration) for r in result.plan.runs]
                jbss_cli.task(result, WORK / "task", events=events, overwrite=True)
                tables = (
                    pd.read_csv(WORK / f"task/{n}.tsv", sep="\t") for n in ("betas", "effects")
                )
                shares.append([100 * (table.p < 0.05).mean() for table in tables])
            own, across = np.mean(shares, axis=0)
            yield Row(f"{name}, {kind}: % significant in datasets", own, "across them", across)


def stationary(cohorts: int = 100) -> Iterator[Row]:
    """Slow time courses, with a covariance for each person; some have spikes or a filter."""
    rng, fooled = np.random.default_rng(SEED), 0
    for _ in range(cohorts):
        count, size, length = (
            rng.choice([5, 20, 60]),
            rng.choice([5, 10, 20]),
            rng.choice([120, 300]),
        )
        white = rng.standard_t(rng.choice([5, 1000]), size=(count, length + 50, size))
        mixed = white @ (np.eye(size) + 0.3 * rng.normal(size=(count, size, size)))
        slow = lfilter([1], [1, -rng.uniform(0, 0.9)], mixed, axis=1)[:, 50:]
        scan = Run(Source("simulated"), length, tr=2.0, low_pass=0.08)
        if rng.random() < 0.5:
            slow = [filter_kept(scan, own) for own in slow]
        datasets = [stretches([Series(scan, own, 1, 1)], 44) for own in slow]
        fooled += find_states(datasets, Connectivity(), jbss_cli.Progress()).beyond_stationary
    yield Row("stationary cohorts not called so", fooled, "of", cohorts)


def large() -> Iterator[Row]:
    shape = {"model": "bold", "n_components": 50, "voxel_size": 12, "volumes": 200}
    files, _ = cohort("courses", subjects=1000, **shape)
    run(*files, "-n", 50, "--algo", "jade", "--max-iter", 5)
    for options in ([], ["--partial"], ["--dynamic"]):
        cost = command("connectivity", "out", "-o", "links", "--overwrite", *options)
        yield Row(f"1,000 × 50 components, connectivity {' '.join(options)}, s", cost.seconds)
        yield Row("its peak, GB", cost.gigabytes)


def measure() -> Iterator[Row]:
    if DATA.exists():
        yield from null_events()
    yield from stationary()
    yield from large()
