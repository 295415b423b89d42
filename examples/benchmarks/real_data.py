"""Real scans: each person's halves analysed apart, and time courses against a known task."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from group_ica import canica, dual_regression, infomax, masked
from harness import DATA, WORK, Row, alike_and_own, separate_files
from nilearn.glm.first_level import compute_regressor
from scipy.signal import detrend

from jbss_cli.linalg import correlate, standardise
from jbss_cli.metrics import best_match

GAP = 4
"""Volumes between the halves."""


@dataclass(frozen=True)
class Analysis:
    group: np.ndarray
    maps: np.ndarray
    courses: list[np.ndarray]


def by_jbss(files: list[Path], mask: Path, size: int, **options: object) -> Analysis:
    result = separate_files(files, mask=mask, n_components=size, **options)
    inside = nib.load(mask).get_fdata() > 0
    images = (result.personal or result.maps).values()
    maps = np.array([image.get_fdata()[inside].T for image in images])
    return Analysis(result.group_maps.get_fdata()[inside].T, maps, list(result.mixing.values()))


def by_group_ica(method: Callable, files: list[Path], mask: Path, size: int) -> Analysis:
    group = method(files, mask, size)
    maps, courses = zip(*(dual_regression(group, masked(path, mask)) for path in files))
    return Analysis(group, np.array(maps), list(courses))


METHODS = {
    "--personalise": partial(by_jbss, personalise=True),
    "default": by_jbss,
    "jade": partial(by_jbss, algo="jade"),
    "iva-l-sos": partial(by_jbss, algo="iva-l-sos"),
    "iva-g": partial(by_jbss, algo="iva-g"),
    "Infomax and dual regression": partial(by_group_ica, infomax),
    "CanICA and dual regression": partial(by_group_ica, canica),
}


def prepare(name: str, *, halved: bool) -> tuple[list[list[Path]], Path]:
    """Detrended and z-scored, in the voxels that are above the scan's mean in everyone."""
    images = [nib.load(path) for path in sorted((DATA / name).glob("[rs]*.nii.gz"))]
    scans, affine = [image.get_fdata(dtype="float32") for image in images], images[0].affine
    inside = np.all([scan.mean(axis=3) > scan.mean() for scan in scans], axis=0)
    (folder := WORK / f"retest-{name}").mkdir(exist_ok=True)
    nib.save(nib.Nifti1Image(inside.astype("u1"), affine), folder / "mask.nii")
    length = (scans[0].shape[3] - GAP) // 2
    parts = [slice(length), slice(-length, None)] if halved else [slice(None)]
    files = [[folder / f"{h}-{k:02d}.nii" for k in range(len(scans))] for h in range(len(parts))]
    for part, paths in zip(parts, files):
        for scan, path in zip(scans, paths):
            cleaned = np.zeros_like(scan[..., part])
            cleaned[inside] = standardise(detrend(scan[inside][:, part]))
            nib.save(nib.Nifti1Image(cleaned, affine), path)
    return files, folder / "mask.nii"


def retest(name: str, size: int) -> Iterator[Row]:
    halves, mask = prepare(name, halved=True)
    later = [
        data - data.mean(axis=1, keepdims=True) for data in (masked(f, mask) for f in halves[1])
    ]
    for title, method in METHODS.items():
        first, second = (method(files, mask, size) for files in halves)
        similarity = correlate(first.group, second.group)
        order = best_match(similarity)[1]
        signs = np.sign(similarity[np.arange(size), order])
        reliability, own = alike_and_own(first.maps, second.maps[:, order] * signs[:, None])
        spanned = [
            np.square(data @ np.linalg.qr(standardise(maps).T)[0]).sum() / np.square(data).sum()
            for maps, data in zip(first.maps, later)
        ]
        pairs = [
            np.array([np.corrcoef(each.T)[np.triu_indices(size, 1)] for each in courses])[:, None]
            for courses in (first.courses, [each[:, order] * signs for each in second.courses])
        ]
        before, after = (standardise(each - each.mean(axis=0)) for each in pairs)
        for what, value in {
            "reliability": reliability,
            "own part": own,
            "held out": np.mean(spanned),
            "connectivity": (before * after).mean(),
        }.items():
            yield Row(f"{name}, {title}, {what}", value)


def block_regressors(name: str, tr: float, response: str | None) -> list[np.ndarray]:
    """For each run, the 1×volumes response to all its blocks."""
    times = tr * np.arange(nib.load(next((DATA / name).glob("*_bold.nii.gz"))).shape[3])
    regressors = []
    for path in sorted((DATA / name).glob("*_events.tsv")):
        events = pd.read_csv(path, sep="\t")
        blocks = np.array([events.onset, events.duration, np.ones(len(events))])
        regressors.append(compute_regressor(blocks, response, times)[0].T)
    return regressors


def task(name: str, size: int, tr: float, response: str | None) -> Iterator[Row]:
    """The best component's mean correlation with all the blocks."""
    (files,), mask = prepare(name, halved=False)
    regressors = block_regressors(name, tr, response)

    def best(courses: list[np.ndarray]) -> float:
        each = [correlate(own.T, expected) for own, expected in zip(courses, regressors)]
        return np.abs(np.mean(each, axis=0)).max()

    scans = sorted((DATA / name).glob("*_bold.nii.gz"))
    as_they_are = list(separate_files(scans, n_components=size).mixing.values())
    yield Row(f"{name}, r with the task, default on the raw scans", best(as_they_are))
    for title, method in list(METHODS.items())[1:]:
        yield Row(f"{name}, r with the task, {title}", best(method(files, mask, size).courses))


def measure() -> Iterator[Row]:
    if not DATA.exists():
        return
    for name, size in {"rest20": 20, "rest6": 10, "task4": 20, "haxby": 10}.items():
        yield from retest(name, size)
    yield from task("haxby", 10, 2.5, None)  # its response is too early for the usual model
    yield from task("task4", 20, 2.0, "glover")
