"""Whether stats, stability and apply find what is there, and nothing else."""

import shutil
from collections.abc import Iterator

import nibabel as nib
import numpy as np
from harness import SEED, WORK, Row, bold16, cohort
from joblib import Parallel, delayed
from whole_run import dual_regression

import jbss_cli
from jbss_cli.linalg import correlate
from jbss_cli.simulate.truth import Truth

QUIET = {"overwrite": True, "report": False}


def null_cohort_rejects(seed: int) -> tuple[bool, bool]:
    folder = WORK / f"null-{seed}"
    small = {"subjects": 16, "n_components": 4, "voxel_size": 12, "volumes": 40}
    files = jbss_cli.hybrid(
        folder / "data", model="bold", seed=seed, jobs=1, overwrite=True, **small
    )
    result = jbss_cli.run(files, folder / "result", n_components=4, jobs=1, **QUIET)
    table = folder / "data/participants.tsv"
    found = jbss_cli.group_stats(
        result, folder / "stats", participants=table, contrast="group", permutations=499,
        seed=seed, jobs=1, overwrite=True,
    )  # fmt: skip
    shutil.rmtree(folder)
    return any(row["significant"] for row in found["components"]), bool(found["connections"])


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

    regressed = [dual_regression(masked(fitted.group_maps), masked(nib.load(f))) for f in new]
    ours = applied.summary["map_correlation"]
    yield Row("apply, map correlation", ours, "dual regression", quality(fitted, regressed))
    joint = jbss_cli.run(files, WORK / "out", truth=truth, **QUIET)
    maps = [masked(joint.maps[label]) for label in applied.labels]
    yield Row("apply, map correlation", ours, "a joint fit", quality(joint, maps))


def measure() -> Iterator[Row]:
    yield from planted()
    yield from stability()
    yield from held_out()
    seeds = range(1000 * SEED, 1000 * SEED + 200)
    maps, pairs = np.mean(Parallel(-1)(map(delayed(null_cohort_rejects), seeds)), axis=0)
    yield Row("family-wise error of maps, 200 null cohorts", maps, "nominal", 0.05)
    yield Row("family-wise error of connectivity, 200 null cohorts", pairs, "nominal", 0.05)
