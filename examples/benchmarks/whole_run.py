"""The headline: the whole command on 16 scans of 150 volumes at 3 mm, beside its peers."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nibabel as nib
import numpy as np
from group_ica import canica, dual_regression, infomax, masked
from harness import WORK, Row, bold16, command, run, timed
from isal import igzip

import jbss_cli
from jbss_cli.linalg import correlate
from jbss_cli.metrics import best_match
from jbss_cli.simulate.truth import Truth

VARIANTS = (["--personalise"], ["--report"], [])


def inflate(files: list[Path]) -> None:
    def one(path: Path) -> None:
        buffer = bytearray(2**20)
        with igzip.open(path) as stream:
            while stream.readinto(buffer):
                pass

    with ThreadPoolExecutor() as pool:
        list(pool.map(one, files))


def load_with_nibabel(files: list[Path]) -> None:
    for path in files:
        nib.load(path).get_fdata(dtype="float32")


def group_ica(method: Callable, files: list[Path], mask: Path) -> list[np.ndarray]:
    group = method(files, mask, 20)
    return [dual_regression(group, masked(path, mask))[0] for path in files]


def measure() -> Iterator[Row]:
    files, folder = bold16()
    # In turns, since a machine's speed drifts by more than these differ.
    rounds = [[run(*files, *flags) for flags in VARIANTS] for _ in range(5)]
    (personal, _), (reported, _), (cost, summary) = (
        sorted(own, key=lambda pair: pair[0].seconds)[2] for own in zip(*rounds)
    )
    stages = summary["seconds"]
    scores = jbss_cli.score_result(jbss_cli.load_result(WORK / "out"), folder / "truth.h5")
    yield Row("jbss run, s", cost.seconds, "inflating alone", timed(inflate, files)[0])
    yield Row("jbss run, s", cost.seconds, "nibabel loading", timed(load_with_nibabel, files)[0])
    truth = Truth.read(folder / "truth.h5")
    for name, method in {"CanICA": canica, "Infomax": infomax}.items():
        seconds, maps = timed(group_ica, method, files, folder / "mask.nii.gz")
        yield Row("jbss run, s", cost.seconds, f"{name} and dual regression", seconds)
        pairs = zip(maps, sorted(truth.mixing))
        similarity = np.mean([np.abs(correlate(own, truth.sources(k))) for own, k in pairs], axis=0)
        theirs = similarity[best_match(similarity)].mean()
        yield Row("map correlation", scores["map_correlation"], name, theirs)
    yield Row("with --personalise, s", personal.seconds, "without", cost.seconds)
    yield Row("with --personalise, GB", personal.gigabytes)
    for stage in ("hold out", "name"):
        yield Row(f"the stage '{stage}', s", stages[stage], "the command", cost.seconds)
    yield Row("peak memory, GB", cost.gigabytes)
    seconds, _ = timed(jbss_cli.run, files, WORK / "out", overwrite=True, report=False)
    yield Row("jbss_cli.run, s", seconds, "the command", cost.seconds)
    yield Row("with the report, s", reported.seconds, "without", cost.seconds)
    run(*files, "--report")
    yield Row("report.html, MB", (WORK / "out" / "report.html").stat().st_size / 1e6)
    yield Row("jbss --help, s", command("--help", tries=5).seconds)
