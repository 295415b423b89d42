"""Time and memory against subjects, components and voxels, and at the extremes."""

from collections.abc import Iterator

import numpy as np
from harness import SEED, WORK, Cost, Row, cohort, run, timed
from matplotlib.figure import Figure
from reading import with_nibabel, write_cifti
from whole_run import inflate

import jbss_cli

BOUND = ("--max-memory", "1.5GB")


def thousand() -> tuple[list, object]:
    return cohort("thousand", subjects=1000, n_components=20, samples=30_000, format="hdf5")


def curves() -> Iterator[Row]:
    files, folder = thousand()
    by_subjects = {}
    for count in (2, 10, 100, 300, 1000):
        by_subjects[count] = cost = run(*files[:count], *BOUND)[0]
        yield Row(f"K={count}, N=20, 30,000 samples, s ({cost.gigabytes:.2f} GB)", cost.seconds)
    yield Row("K=1000, s", cost.seconds, "K=100", by_subjects[100].seconds)
    yield Row("K=1000, peak GB", cost.gigabytes, "--max-memory", 1.5)
    scores = jbss_cli.score_result(jbss_cli.load_result(WORK / "out"), folder / "truth.h5")
    yield Row("K=1000, joint-ISI", scores["joint_isi"])
    by_components, by_voxels = {}, {}
    files, _ = cohort("wide", model="bold", subjects=8, n_components=60, volumes=240, voxel_size=3)
    for count in (10, 20, 50, 100):
        by_components[count] = cost = run(*files, "-n", count)[0]
        yield Row(f"N={count}, 8 scans of 240 volumes, s ({cost.gigabytes:.2f} GB)", cost.seconds)
    for size in (6, 4, 3, 2):
        cost, summary = run(*cohort(f"voxels{size}", model="bold", subjects=8, voxel_size=size)[0])
        by_voxels[summary["n_samples"]] = cost
        what = f"{summary['n_samples']:,} voxels, 8 scans of 150 volumes"
        yield Row(f"{what}, s ({cost.gigabytes:.2f} GB)", cost.seconds)
    plot({"subjects K": by_subjects, "components N": by_components, "voxels": by_voxels})


def plot(series: dict[str, dict[int, Cost]]) -> None:
    figure = Figure((9, 4.4), layout="constrained")
    for column, (name, costs) in zip(figure.subplots(2, 3, sharex="col").T, series.items()):
        for axes, measure in zip(column, ("seconds", "gigabytes")):
            axes.plot(list(costs), [getattr(cost, measure) for cost in costs.values()], marker="o")
            axes.set(ylabel=measure, ylim=(0, None))
        column[1].set_xlabel(name)
        column[1].locator_params(axis="x", nbins=4)
    figure.savefig(WORK / "scaling.png", dpi=90)


def long_scans() -> Iterator[Row]:
    files, folder = cohort("long", model="bold", subjects=1, voxel_size=2, volumes=1200)
    cost, summary = run(*files, "--algo", "jade", "--mask", folder / "mask.nii.gz")
    matrix = 4 * 1200 * summary["n_samples"] / 1e9
    yield Row("one 2 mm scan of 1,200 volumes, peak GB", cost.gigabytes, "its matrix", matrix)
    data = np.ones((1200, summary["n_samples"]), np.float32)
    limit = timed(inflate, files)[0] + timed(np.matmul, data, data.T)[0]
    yield Row("the same, s", cost.seconds, "inflating and one Gram product", limit)
    files, rng = [WORK / f"{index}.dtseries.nii" for index in range(4)], np.random.default_rng(SEED)
    maps = rng.standard_normal((20, 91_282), np.float32) ** 3
    for path in files:
        data = rng.standard_normal((1200, 91_282), np.float32) * 10
        write_cifti(path, data + rng.standard_normal((1200, 20), np.float32) @ maps)
    limit = 4 * (timed(with_nibabel, files[0])[0] + timed(np.matmul, data, data.T)[0])
    cost, _ = run(*files)
    what = f"four 91k CIFTI scans of 1,200 volumes, s ({cost.gigabytes:.2f} GB)"
    yield Row(what, cost.seconds, "loading and Gram products", limit)


def measure() -> Iterator[Row]:
    yield from curves()
    yield from long_scans()
