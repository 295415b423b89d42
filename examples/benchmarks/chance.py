"""How often cohorts that share nothing are called above chance, and what real ones score."""

import os
from collections.abc import Callable, Iterator
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from harness import DATA, SEED, WORK, Row, cohort, separate_files, story36
from scipy.ndimage import gaussian_filter

COHORTS = int(os.environ.get("JBSS_NULL_COHORTS", 100))
TEMPORAL = {"domain": "temporal", "time_axis": 0}

Cohort = tuple[list[np.ndarray], dict]
"""Matrices of time points by features, and the options to run with."""


def _size(rng: np.random.Generator) -> dict[str, int]:
    return {"n_components": int(rng.choice([3, 5, 10, 20]))}


def smoothed_noise(fwhm: float, rng: np.random.Generator) -> Cohort:
    mask = cohort("grey", model="bold", subjects=1, voxel_size=6)[1] / "mask.nii.gz"
    inside = nib.load(mask).get_fdata() > 0
    shape = (rng.choice([2, 4, 8, 16]), 44, *inside.shape)
    noise = gaussian_filter(rng.standard_normal(shape, "f4"), fwhm / 2.355 / 6, axes=(2, 3, 4))
    return list(noise[:, :, inside]), {"mask": mask, "voxel_order": "C", **_size(rng)}


def white_parcels(rng: np.random.Generator) -> Cohort:
    shape = (rng.choice([2, 5, 10, 30]), 150, 100)
    return list(rng.standard_normal(shape)), {"time_axis": 0, **_size(rng)}


def rest_in_time(scans: list[np.ndarray], rng: np.random.Generator) -> Cohort:
    """People at rest share no time course, however they are aligned."""
    chosen = rng.permutation(6)[: rng.integers(3, 7)]
    starts = rng.integers(0, 7, 6)
    return [scans[k][starts[k] : starts[k] + 44] for k in chosen], TEMPORAL | _size(rng)


def shifted_story(cells: np.ndarray, rng: np.random.Generator) -> Cohort:
    return [np.roll(c, rng.integers(len(c)), axis=0) for c in cells], TEMPORAL | _size(rng)


def summary_of(matrices: list[np.ndarray], options: dict) -> dict:
    files = [WORK / f"null-{index:02d}.npy" for index in range(len(matrices))]
    for path, matrix in zip(files, matrices):
        np.save(path, matrix)
    result = separate_files(files, **options)
    fitted = pd.read_csv(result.folder / "components.tsv", sep="\t").mean_correlation.mean()
    return result.summary | {"fitted": fitted}


def measure() -> Iterator[Row]:
    kinds: dict[str, Callable[[np.random.Generator], Cohort]] = {"white parcels": white_parcels}
    kinds |= {f"noise smoothed by {mm} mm": partial(smoothed_noise, mm) for mm in (8, 16)}
    if DATA.exists():
        real = {
            name: sorted(DATA.glob(f"{name}/[rs]*.nii.gz"))
            for name in ("rest6", "rest20", "haxby", "task4")
        }
        found = {name: separate_files(files).summary for name, files in real.items()}
        found["story36"] = summary_of(list(story36()), TEMPORAL | {"n_components": 10})
        found["rest6 in time"] = separate_files(real["rest6"], domain="temporal").summary
        for name, summary in found.items():
            verdict = "above chance" if summary["above_chance"] else "NOT above chance"
            yield Row(f"{name}, {verdict}", summary["held_out_correlation"])
        scans = [nib.load(path).get_fdata(dtype="f4") for path in real["rest6"]]
        scans = [scan[scan.mean(axis=3) > scan.mean()].T for scan in scans]
        kinds["rest6 in time"] = partial(rest_in_time, scans)
        kinds["story36 shifted"] = partial(shifted_story, story36())
    for name, draw in kinds.items():
        nulls = [summary_of(*draw(np.random.default_rng([SEED, i]))) for i in range(COHORTS)]
        yield Row(f"{name}: above chance", sum(s["above_chance"] for s in nulls), "of", COHORTS)
        scores = [summary["held_out_correlation"] for summary in nulls]
        yield Row(f"{name}: mean held-out correlation", np.mean(scores), "largest", max(scores))
        yield Row(f"{name}: mean fitted correlation", np.mean([s["fitted"] for s in nulls]))
