"""What speaks for or against each component being neural."""

from dataclasses import dataclass

import numpy as np

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming.anatomy import anatomy
from jbss_cli.analysis.naming.shapes import depth_within, filled
from jbss_cli.io.spaces import Grid
from jbss_cli.linalg import Array, correlate, standardise

_THRESHOLD = 2.0
_RIM_MM, _DEEP_MM = 6, 12
_RIM_SHARE = 0.065
"""Of the mask's width: 10 mm in a human."""
_A_CUT = 0.6
_MOST_SUBJECTS = 50
_FEWEST_STEPS = 8


@dataclass(frozen=True)
class Evidence:
    """Of one component; NaN where unknown. The first five are shares of its strong voxels."""

    grey_matter: float = np.nan
    white_matter: float = np.nan
    fluid: float = np.nan
    outside: float = np.nan
    edge: float = np.nan
    autocorrelation: float = np.nan
    motion: float = np.nan


def energy_shares(maps: Array) -> Array:
    """N×T weights that sum to one, on each map's strong positive part."""
    energy = np.square(maps) * (maps >= np.minimum(_THRESHOLD, maps.max(axis=1, keepdims=True)))
    return energy / np.maximum(energy.sum(axis=1, keepdims=True), 1e-30)


def of_tissues(shares: Array, places: Array) -> dict[str, Array]:
    known = anatomy()
    grey, white, depth = (known.at(each, places) for each in (known.grey, known.white, known.depth))
    return {
        "grey_matter": shares @ grey,
        "white_matter": shares @ white,
        "fluid": shares @ ((depth > _DEEP_MM) * np.maximum(1 - grey - white, 0)),
        "outside": shares @ (depth == 0),
    }


def rim(grid: Grid, mask: Array, samples: slice, in_mni: bool) -> Array | None:
    """Which samples are at the brain's edge; None if the mask is too thin to have one.

    Templates differ in size and masks in generosity, so in MNI space both must say so.
    """
    voxels = np.array(np.unravel_index(np.flatnonzero(mask)[samples], grid.shape, order="F"))
    width = _RIM_SHARE * np.median(np.ptp(voxels, axis=1) * grid.zooms)
    width = max(1.1 * width, 1.001 * grid.zooms.max())
    box = filled(grid.volume(mask))
    box = box[tuple(slice(own[0], own[-1] + 1) for own in map(np.flatnonzero, _areas(box)))]
    # A face as large as a cross-section is where the brain was cut off, and no edge of it.
    margins = np.array([own[[0, -1]] < _A_CUT * own.max() for own in _areas(box)], int)
    first = np.array([np.flatnonzero(own)[0] for own in _areas(grid.volume(mask))])
    depth = depth_within(np.pad(box, margins), grid.zooms, 1.1 * width)
    found = depth[tuple(voxels + (margins[:, 0] - first)[:, None])] <= width
    if in_mni:
        known = anatomy()
        return found & (
            known.at(known.depth, grid.millimetres_of(np.flatnonzero(mask)[samples])) <= _RIM_MM
        )
    return found if found.mean() < 0.5 else None


def _areas(volume: Array) -> list[Array]:
    return [volume.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]


def of_time_courses(measures: Measures) -> dict[str, Array]:
    """Means over subjects, from pairs of volumes that follow one another."""
    result, slow, moving = measures.result, [], []
    by_label = np.argsort(result.labels)
    chosen = by_label[:: -(-len(by_label) // _MOST_SUBJECTS)].tolist()
    motions: list[Array | None] = [None] * len(chosen)
    if result.record.format_version > 1:
        motions = [*result.arrays([f"motion/{result.labels[index]}" for index in chosen])]
    for index, motion in zip(chosen, motions):
        subject, courses = result.plan.subjects[index], standardise(measures.time_courses[index].T)
        follows = np.concatenate([np.diff(run.kept, prepend=-2) == 1 for run in subject.runs])[1:]
        if follows.sum() < _FEWEST_STEPS:
            continue
        before, after = courses[:, :-1][:, follows], courses[:, 1:][:, follows]
        slow.append((before * after).mean(axis=1))
        # Framewise displacement if there is any, and else DVARS.
        for column in () if motion is None else motion[subject.volumes[1:][follows]].T:
            if np.isfinite(column).all():
                moving.append(correlate(np.abs(after - before), column[None])[:, 0])
                break
    found = {"autocorrelation": slow, "motion": moving}
    return {name: np.mean(values, axis=0) for name, values in found.items() if values}
