"""Accuracy on simulations with known truth, and on public data."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from harness import (
    DATA,
    SEED,
    WORK,
    Row,
    alike_and_own,
    arrays,
    bold16,
    cohort,
    real_maps,
    separate_files,
    story36,
)
from joblib import Parallel, delayed

import jbss_cli
from jbss_cli import separate
from jbss_cli.linalg import correlate
from jbss_cli.options import Simulation
from jbss_cli.simulate.truth import Truth
from jbss_cli.workflows.experiment import ROWS, trial


def simulated() -> Iterator[Row]:
    for kind in ("nifti", "hdf5"):
        files, folder = cohort(f"paper-{kind}", subjects=20, n_components=8, format=kind)
        found = separate_files(files, algo="iva-g", truth=folder / "truth.h5")
        yield Row(f"IVA-G joint-ISI, N=8, K=20, {kind}", found.summary["joint_isi"])
    files, folder = bold16()
    for name, options in {
        "default": {},
        "--normalise": {"normalise": True},
        "--no-refine": {"refine": False},
        "--algo iva-g": {"algo": "iva-g"},
        "--algo iva-l-sos": {"algo": "iva-l-sos"},
        "--algo jade": {"algo": "jade"},
    }.items():
        scores = jbss_cli.score_result(separate_files(files, **options), folder / "truth.h5")
        yield Row(f"BOLD model, map correlation, {name}", scores["map_correlation"])
    for smooth in (0, 6):
        subjects = separate_files(files, n_components="auto", smooth=smooth).summary["subjects"]
        orders = [subject["estimated_components"] for subject in subjects]
        what = f"-n auto, {smooth} mm smoothing, median of {min(orders)} to {max(orders)}"
        yield Row(what, np.median(orders), "true sources", 20)


def personal() -> Iterator[Row]:
    noisy = {"noise": 6, "volumes": 100, "subjects": 16, "n_components": 16}
    for name, (files, folder) in {
        "default noise": bold16(),
        "--noise 6 --volumes 100": cohort("noisy16", model="bold", **noisy, **real_maps()),
    }.items():
        result = separate_files(files, truth=folder / "truth.h5", personalise=True)
        truth = Truth.read(folder / "truth.h5")
        order = [number - 1 for number in result.summary["true_components"].values()]
        true = np.array([truth.sources(label)[order] for label in result.labels])
        scores = []
        for images in (result.personal, result.maps):
            maps = np.array([each.get_fdata(dtype="f4")[truth.mask].T for each in images.values()])
            maps *= np.sign((maps * true).sum(axis=(0, 2)))[:, None]
            scores.append(alike_and_own(maps, true))
        for what, ours, plain in zip(("r with the truth", "own part"), *scores):
            yield Row(f"BOLD model, {name}, {what}: personal maps", ours, "components", plain)


def random_starts() -> Iterator[Row]:
    reached = 0
    for seed in range(SEED, SEED + 10):
        datasets, _ = arrays(seed, model="paper", subjects=50, n_components=20, **real_maps())
        best, found = (
            separate(datasets, "iva-g", init=init, seed=seed) for init in ("accm", "random")
        )
        reached += found.costs[-1] <= best.costs[-1] + 1e-3
    yield Row("random IVA-G starts that reach the ACCM start's cost", reached, "seeds", 10)


def gaussian_grid() -> Iterator[Row]:
    orthogonal = [name for name in ROWS if name != "iva-g"]
    passed, worst = 0, []
    for subjects, rank, gamma in product((3, 10, 100), (1, 2, 10), (0, 0.2, 0.4)):
        cell = {"subjects": subjects, "rank": rank, "gamma": gamma}
        cohorts = [Simulation("gaussian", seed=1000 * SEED + i, **cell) for i in range(50)]
        trials = Parallel(-1)(delayed(trial)(each, orthogonal) for each in cohorts)
        ours, *others = np.mean([[row["joint_isi"] for row in rows] for rows in trials], axis=0)
        passed += ours <= max(1.1 * min(others), min(others) + 0.005)
        worst.append(Row(f"ACCM in its worst cell, {cell}", ours, "best rival", min(others)))
    yield Row("Gaussian cells where ACCM is within 10% or 0.005 of the best", passed, "cells", 27)
    yield max(worst, key=lambda row: row.value - row.other)


def shared_variances() -> Iterator[Row]:
    """Gaussian sources that share an exponential variance: dependent, but uncorrelated."""
    for count, size in ((2, 4), (5, 10), (20, 5), (10, 20)):
        scores = []
        for seed in range(SEED, SEED + 5):
            rng = np.random.default_rng(seed)
            deviations = np.sqrt(rng.exponential(size=(size, 10_000)))
            mixing = rng.standard_normal((count, size, size))
            datasets = mixing @ (deviations * rng.standard_normal((count, size, 10_000)))
            found = (separate(datasets, algo).demixing for algo in ("jbss-cum4", "jbss-sos"))
            scores.append([jbss_cli.joint_isi(each, mixing) for each in found])
        ours, other = np.mean(scores, axis=0)
        yield Row(f"jbss-cum4 joint-ISI, K={count}, N={size}", ours, "jbss-sos", other)


def story() -> Iterator[Row]:
    """Fit on one half of the story, and correlate subjects' components on the other."""
    cells = story36()
    ours, plain = [], []
    for fitted, held_out in ((slice(150), slice(150, None)), (slice(150, None), slice(150))):
        files = [WORK / f"story-{index:02d}.npy" for index in range(len(cells))]
        for path, cell in zip(files, cells):
            np.save(path, cell[fitted])
        result = separate_files(files, domain="temporal", time_axis=0, n_components=10)
        ours.append(
            _agreement([w @ c[held_out].T for w, c in zip(result.demixing.values(), cells)])
        )
        axes = [np.linalg.svd(c[fitted] - c[fitted].mean(axis=0))[2][:10] for c in cells]
        # PCA's signs are arbitrary, so it gets the benefit of aligning them on the fitted half.
        scores = np.array([a @ c[fitted].T for a, c in zip(axes, cells)]).swapaxes(0, 1)
        signs = np.sign(np.linalg.eigh(correlate(scores, scores))[1][:, :, -1]).T
        plain.append(
            _agreement([s[:, None] * a @ c[held_out].T for s, a, c in zip(signs, axes, cells)])
        )
    yield Row("story36, held-out inter-subject correlation", np.mean(ours), "PCA", np.mean(plain))


def _agreement(sources: list[np.ndarray]) -> float:
    scvs = np.swapaxes(sources, 0, 1)
    return correlate(scvs, scvs)[:, *np.triu_indices(len(sources), 1)].mean()


def measure() -> Iterator[Row]:
    yield from simulated()
    yield from personal()
    if DATA.exists():
        yield from story()
    yield from shared_variances()
    yield from random_starts()
    yield from gaussian_grid()
