"""Whether stats, stability and apply find what is there."""

from collections.abc import Iterator

import nibabel as nib
import numpy as np
from group_ica import dual_regression
from harness import WORK, Row, bold16, cohort

import jbss_cli
from jbss_cli.linalg import correlate
from jbss_cli.simulate.truth import Truth

QUIET = {"overwrite": True, "report": False}


def planted() -> Iterator[Row]:
    files, folder = cohort(
        "effect", model="bold", subjects=24, n_components=8, voxel_size=4, group_effect=4.0
    )
    result = jbss_cli.run(files, WORK / "out", truth=folder / "truth.h5", **QUIET)
    found = jbss_cli.group_stats(
        result,
        WORK / "stats",
        participants=folder / "participants.tsv",
        contrast="group",
        overwrite=True,
    )
    counts = {
        result.summary["true_components"][r["component"]]: r["significant"]
        for r in found["components"]
    }
    yield Row("significant voxels in the component with the planted effect", counts.pop(1))
    yield Row("significant voxels in the other components", sum(counts.values()))


def stability() -> Iterator[Row]:
    files, folder = bold16()
    result = jbss_cli.run(files, WORK / "out", truth=folder / "truth.h5", n_components=20, **QUIET)
    scores, true = jbss_cli.stability(result)["reproducibility"], result.summary["true_components"]
    yield Row("lowest reproducibility of 16 true components", min(scores[name] for name in true))
    noise = [score for name, score in scores.items() if name not in true]
    yield Row("highest reproducibility of 4 noise components", max(noise))


def held_out() -> Iterator[Row]:
    files, folder = bold16()
    truth, new = folder / "truth.h5", files[12:]
    fitted = jbss_cli.run(files[:12], WORK / "out", truth=truth, **QUIET)
    applied = jbss_cli.apply(fitted, new, WORK / "applied", truth=truth, **QUIET)
    known = Truth.read(truth)

    def quality(result: jbss_cli.Result, maps: list[np.ndarray]) -> float:
        order = [number - 1 for number in result.summary["true_components"].values()]
        sources = [known.sources(label)[order] for label in applied.labels]
        return np.mean([np.abs(correlate(*pair).diagonal()) for pair in zip(maps, sources)])

    def masked(image: nib.Nifti1Image) -> np.ndarray:
        return image.get_fdata()[known.mask].T

    regressed = [dual_regression(masked(fitted.group_maps), masked(nib.load(f)))[0] for f in new]
    ours = applied.summary["map_correlation"]
    yield Row("apply, map correlation", ours, "dual regression", quality(fitted, regressed))
    joint = jbss_cli.run(files, WORK / "out", truth=truth, **QUIET)
    maps = [masked(joint.maps[label]) for label in applied.labels]
    yield Row("apply, map correlation", ours, "a joint fit", quality(joint, maps))


def measure() -> Iterator[Row]:
    yield from planted()
    yield from stability()
    yield from held_out()
