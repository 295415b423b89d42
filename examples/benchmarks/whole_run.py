"""The headline: the whole command on 16 scans of 150 volumes at 3 mm, beside its peers."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nibabel as nib
import numpy as np
from group_ica import canica, dual_regression, infomax, masked
from harness import WORK, Row, bold16, command, in_turns, run, separate_files, timed
from isal import igzip

import jbss_cli
from jbss_cli.linalg import correlate
from jbss_cli.metrics import best_match
from jbss_cli.simulate.truth import Truth
from jbss_cli.workers import Threads


def inflate(files: list[Path]) -> None:
    def one(path: Path) -> None:
        buffer = bytearray(2**20)
        with igzip.open(path) as stream:
            while stream.readinto(buffer):
                pass

    with ThreadPoolExecutor() as pool:
        list(pool.map(one, files))


def product_seconds(n_scans: int, n_volumes: int, order: int, n_voxels: int) -> float:
    """What exact PCA cannot do without: each scan's two products, and the group's covariance."""
    scan, stacked = (np.ones((rows, n_voxels), "f4") for rows in (n_volumes, n_scans * order))
    axes, out = np.ones((order, n_volumes), "f4"), stacked[:order]

    def reduce(_: int) -> None:
        np.matmul(scan, scan.T)
        np.matmul(axes, scan, out=out)

    each = timed(lambda: list(Threads().map(reduce, range(n_scans))))[0]
    stacked[:] = 1
    return each + timed(np.matmul, stacked, stacked.T)[0]


def load_with_nibabel(files: list[Path]) -> None:
    for path in files:
        nib.load(path).get_fdata(dtype="float32")


def group_ica(method: Callable, files: list[Path], mask: Path) -> list[np.ndarray]:
    group = method(files, mask, 20)
    return [dual_regression(group, masked(path, mask))[0] for path in files]


def measure() -> Iterator[Row]:
    files, folder = bold16()
    inflating, plain, personal, high, reported, stable = in_turns(
        lambda: timed(inflate, files)[0],
        lambda: run(*files)[0].seconds,
        lambda: run(*files, "--personalise")[0].seconds,
        lambda: run(*files, "-n", 70)[0].seconds,
        lambda: run(*files, "--report")[0].seconds,
        lambda: command("stability", "out").seconds,
    )
    yield Row("report.html, MB", (WORK / "out" / "report.html").stat().st_size / 1e6)
    yield Row("jbss run, s", plain, "inflating alone", inflating)
    yield Row("with --personalise, s", personal, "without", plain)
    yield Row("with the report, s", reported, "without", plain)
    yield Row("with -n 70, s", high, "inflating alone", inflating)
    yield Row("jbss stability, s", stable, "a run, each with the report", reported)
    for flags in (["--personalise"], ["-n", 70], []):
        cost, summary = run(*files, *flags)
        scores = jbss_cli.score_result(WORK / "out", folder / "truth.h5")
        yield Row(f"{flags}: peak GB", cost.gigabytes)
        yield Row(f"{flags}: map correlation", scores["map_correlation"])
        for stage, seconds in summary["seconds"].items() if "--personalise" not in flags else ():
            yield Row(f"{flags}: the stage '{stage}', s", seconds, "the command", cost.seconds)
    for size in (20, 70):
        products = product_seconds(len(files), 150, 2 * size, summary["n_samples"])
        yield Row(f"the matrix products at N={size}, s", products, "inflating alone", inflating)
    yield Row("jbss run, s", plain, "nibabel loading", timed(load_with_nibabel, files)[0])
    truth = Truth.read(folder / "truth.h5")
    for name, method in {"CanICA": canica, "Infomax": infomax}.items():
        seconds, maps = timed(group_ica, method, files, folder / "mask.nii.gz")
        yield Row("jbss run, s", plain, f"{name} and dual regression", seconds)
        pairs = zip(maps, sorted(truth.mixing))
        similarity = np.mean([np.abs(correlate(own, truth.sources(k))) for own, k in pairs], axis=0)
        theirs = similarity[best_match(similarity)].mean()
        yield Row("map correlation", scores["map_correlation"], name, theirs)
    seconds, _ = timed(separate_files, files)
    yield Row("jbss_cli.run, s", seconds, "the command", plain)
    yield Row("jbss --help, s", command("--help", tries=5).seconds)
