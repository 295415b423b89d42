"""The headline: the whole command on 16 scans of 150 volumes at 3 mm, beside its peers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nibabel as nib
import numpy as np
from harness import WORK, Row, bold16, command, run, timed
from isal import igzip
from nilearn.decomposition import CanICA

import jbss_cli
from jbss_cli.linalg import correlate
from jbss_cli.metrics import best_match
from jbss_cli.simulate.truth import Truth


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


def dual_regression(group: np.ndarray, data: np.ndarray) -> np.ndarray:
    data = data - data.mean(axis=0)
    courses = data @ np.linalg.pinv(group - group.mean(axis=1, keepdims=True))
    return np.linalg.pinv(courses) @ data


def canica(files: list[Path], mask: Path) -> list[np.ndarray]:
    model = CanICA(
        mask=mask, n_components=20, n_init=1, random_state=0, standardize="zscore_sample"
    )
    group, inside = model.fit(files).components_, nib.load(mask).get_fdata() > 0
    return [dual_regression(group, nib.load(f).get_fdata(dtype="float32")[inside].T) for f in files]


def measure() -> Iterator[Row]:
    files, folder = bold16()
    cost, _ = run(*files, tries=3)
    scores = jbss_cli.score_result(jbss_cli.load_result(WORK / "out"), folder / "truth.h5")
    yield Row("jbss run, s", cost.seconds, "inflating alone", timed(inflate, files)[0])
    yield Row("jbss run, s", cost.seconds, "nibabel loading", timed(load_with_nibabel, files)[0])
    seconds, maps = timed(canica, files, folder / "mask.nii.gz")
    yield Row("jbss run, s", cost.seconds, "CanICA and dual regression", seconds)
    truth = Truth.read(folder / "truth.h5")
    pairs = zip(maps, sorted(truth.mixing))
    similarity = np.mean(
        [np.abs(correlate(own, truth.sources(name))) for own, name in pairs], axis=0
    )
    theirs = similarity[best_match(similarity)].mean()
    yield Row("map correlation", scores["map_correlation"], "CanICA and dual regression", theirs)
    yield Row("peak memory, GB", cost.gigabytes)
    seconds, _ = timed(jbss_cli.run, files, WORK / "out", overwrite=True, report=False)
    yield Row("jbss_cli.run, s", seconds, "the command", cost.seconds)
    yield Row(
        "with the report, s", run(*files, "--report", tries=3)[0].seconds, "without", cost.seconds
    )
    yield Row("report.html, MB", (WORK / "out" / "report.html").stat().st_size / 1e6)
    yield Row("jbss --help, s", command("--help", tries=5).seconds)
