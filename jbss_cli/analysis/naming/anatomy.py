"""The MNI152 template's tissues, and whether data is in its space."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from jbss_cli.analysis.naming.shapes import depth_within, filled
from jbss_cli.io.spaces import MNI_CODE, Grid
from jbss_cli.io.template import mni_template
from jbss_cli.linalg import Array, evenly

STEP_MM = 3
_DEEPEST_MM = 15
_BRAIN_FROM = 0.2
_MOST_SAMPLES = 12_000
_HUMAN_MM = 60
_ON_THE_BRAIN = 0.6
_SHORT_MM, _LONG_MM = 6, 20
"""How far a mask's faces may be from the template's. Native brains are smaller; scalp is not."""


@dataclass(frozen=True)
class Anatomy:
    grey: Array
    white: Array
    depth: Array
    """Millimetres below the brain's outer surface, up to 15; zero outside it."""
    origin: Array

    def at(self, volume: Array, places: Array) -> Array:
        """The nearest values to 3×T coordinates."""
        voxels = np.round((places - self.origin[:, None]) / STEP_MM).astype(int)
        return volume.ravel()[np.ravel_multi_index(tuple(voxels), volume.shape, "clip")]

    @property
    def brain(self) -> Array:
        """3×T coordinates."""
        return STEP_MM * np.array(np.nonzero(self.depth)) + self.origin[:, None]


@cache
def anatomy() -> Anatomy:
    (grid, grey), (_, white) = mni_template("gm"), mni_template("wm")
    coarse = (slice(None, None, STEP_MM),) * 3
    grey, white = (np.ascontiguousarray(each[coarse]) / np.float32(255) for each in (grey, white))
    zooms = np.full(3, STEP_MM)
    # Grown and shrunk again, which closes the sulci.
    grown = depth_within(grey + white <= _BRAIN_FROM, zooms, 2 * STEP_MM) < 2 * STEP_MM
    brain = filled(
        (grey + white > _BRAIN_FROM) | (depth_within(grown, zooms, 2 * STEP_MM) >= 2 * STEP_MM)
    )
    return Anatomy(
        grey,
        white,
        depth_within(np.pad(brain, 1), zooms, _DEEPEST_MM)[1:-1, 1:-1, 1:-1].copy(),
        grid.affine[:3, 3],
    )


def lies_in_mni(grid: Grid, mask: Array, template: str | None) -> bool:
    """Headers often fail to say so, and sometimes say so wrongly."""
    places = grid.millimetres(mask)
    places = places[:, evenly(places.shape[1], _MOST_SAMPLES)]
    if (template and "MNI" not in template) or np.median(np.ptp(places, axis=1)) < _HUMAN_MM:
        return False
    known = anatomy()
    if (known.at(known.depth, places) > 0).mean() < _ON_THE_BRAIN:
        return False
    if grid.sform_code == MNI_CODE or "MNI152" in (template or ""):
        return True
    ours, theirs = (np.quantile(each, [0.005, 0.995], axis=1) for each in (places, known.brain))
    # Many scans stop short of the cerebellum's base, so that face says nothing.
    excess = np.delete((ours - theirs) * [[-1], [1]], 2)
    return bool(
        excess.mean() > -_SHORT_MM / 2 and -2 * _SHORT_MM < excess.min() <= excess.max() < _LONG_MM
    )


def lies_in_grey_matter(places: Array) -> bool:
    """Whether a mesh has the cortex's own shape, in MNI space; an inflated one does not."""
    known = anatomy()
    return bool(known.at(known.grey, places).mean() > 0.5)
