"""Slices through volume maps, on anatomy, with the subject's left on the left."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from jbss_cli.io.spaces import Grid
from jbss_cli.io.template import mni_template
from jbss_cli.linalg import Array
from jbss_cli.report.painter import Painter, packed
from jbss_cli.report.pixels import THRESHOLD, Picture, Scale, enlarge, overlay

_AXIAL_SLICES = 6
_VIEWER_MM = 2
_UPRIGHT = np.cos(np.radians(3))
_SIDES = (("P", "A"), ("L", "R"), ("L", "R"))


class Slicer(Painter):
    """Draws on the MNI template, or else on the scans' mean image."""

    def __init__(
        self,
        grid: Grid,
        voxels: Array,
        mean_image: Array | None,
        in_mni: bool,
        pixels: int,
        margin_mm: float = 6,
    ) -> None:
        """`voxels` numbers the one that each value belongs to."""
        to_ras = io_orientation(grid.affine)
        self.affine = grid.affine @ inv_ornt_aff(to_ras, grid.shape)
        self.zooms = np.linalg.norm(self.affine[:3, :3], axis=0)
        samples = np.full(grid.size, -1, np.int32)
        samples[voxels] = np.arange(len(voxels))
        samples = apply_orientation(grid.volume(samples), to_ras)
        filled, margin = np.argwhere(samples >= 0), np.ceil(margin_mm / self.zooms).astype(int)
        first = np.maximum(filled.min(axis=0) - margin, 0)
        crop = tuple(map(slice, first, filled.max(axis=0) + margin + 1))
        self.affine[:3, 3] += self.affine[:3, :3] @ first
        self.samples = np.ascontiguousarray(samples[crop])
        self.inside = self.samples >= 0
        self.stored = apply_orientation(grid.volume(np.arange(grid.size)), to_ras)[crop]
        self.stored_size = grid.size

        self.mean = self._volume(grey := _grey_levels(mean_image, len(voxels)))
        self.scale = pixels / (self.zooms * self.inside.shape).max()
        self.template = mni_template("t1") if in_mni else None
        self.backdrop = (
            "the MNI152 template" if in_mni else "the mean image" if np.ptp(grey) else "the mask"
        )
        self.axes = [a for a in range(3) if min(np.delete(self.inside.shape, a)) > 1] or [2]
        self._anatomy: dict[tuple[int, int], Array] = {}

    def peak_of(self, values: Array) -> tuple[int, ...]:
        """A voxel at the heart of the map's strongest region, which a lone spike does not win."""
        energy = np.maximum(self._volume(values), 0)
        for axis in range(3):
            before, energy = np.moveaxis(energy, axis, 0), 1.5 * energy
            after = np.moveaxis(energy, axis, 0)
            after[1:] += before[:-1]
            after[:-1] += before[1:]
        if not (energy := energy * self.inside).any():
            return tuple(length // 2 for length in energy.shape)
        return tuple(map(int, np.unravel_index(energy.argmax(), energy.shape)))

    def main(self, values: Array, scale: Scale, centred_on: Array) -> list[Picture]:
        """Sagittal, coronal and axial, or the one plane of a single slice."""
        voxel = self.peak_of(centred_on)
        return [self._slice(values, axis, voxel, scale) for axis in self.axes]

    def one(self, values: Array, scale: Scale, centred_on: Array) -> list[Picture]:
        axis = self.axes[-1]
        return [self._slice(values, axis, self.peak_of(centred_on), scale)]

    def more(self, values: Array, scale: Scale) -> list[Picture]:
        """Axial slices from bottom to top, if there are enough."""
        if min(self.inside.shape) < 2 or self.inside.shape[2] < _AXIAL_SLICES:
            return []
        areas = self.inside.sum(axis=(0, 1))
        levels = np.flatnonzero(areas > 0.25 * areas.max())
        chosen = np.linspace(0, len(levels) - 1, _AXIAL_SLICES + 2)[1:-1].round().astype(int)
        x, y, _ = np.array(self.inside.shape) // 2
        return [
            self._slice(values, 2, (x, y, z), scale) for z in np.unique(levels[chosen]).tolist()
        ]

    def outline(self) -> list[Picture]:
        """The mask itself."""
        values = np.full(self.inside.sum(), THRESHOLD)
        return self.main(values, Scale(THRESHOLD, 2 * THRESHOLD), 0 * values)

    def thinned(self, maps: Array, step: int) -> Array:
        samples = self.samples[::step, ::step, ::step]
        return maps.take(samples[samples >= 0], axis=1)

    def parts(self) -> list[dict[str, Any]]:
        shape = np.array(self.inside.shape)
        fine = np.where(shape > 1, np.ceil(shape * self.zooms / _VIEWER_MM), 1).astype(int)
        if self.template is None:
            fine, anatomy = shape, self.mean.clip(0, 255)
        else:
            centres = [(np.arange(n) + 0.5) * length / n - 0.5 for n, length in zip(fine, shape)]
            anatomy = self._template_at(np.meshgrid(*centres, indexing="ij", sparse=True))
        corners = np.vstack([[0, 0, 0], np.minimum(np.eye(3, dtype=int), shape - 1)])
        origin, *beside = self.stored[tuple(corners.T)].tolist()
        part = {"kind": "volume", "shape": shape.tolist(), "zooms": self.zooms.tolist()}
        part |= {"affine": self.affine[:3].tolist(), "axes": self.axes, "sides": _SIDES}
        part |= {"inside": packed(self.inside), "anatomyShape": fine.tolist()}
        part |= {"anatomy": packed(anatomy.astype(np.uint8) & 0xFC)}
        stored = {
            "origin": origin,
            "strides": [each - origin for each in beside],
            "size": self.stored_size,
        }
        return [part | {"stored": stored}]

    def _volume(self, values: Array) -> Array:
        return np.pad(values, (0, 1)).astype(np.float32)[self.samples]

    def _slice(self, values: Array, axis: int, voxel: Sequence[int], scale: Scale) -> Picture:
        """On a tilted grid, the coordinate holds only at that voxel."""
        index = voxel[axis]
        extent = np.delete(self.zooms * self.inside.shape, axis)
        width, height = np.maximum(np.round(extent * self.scale), 1).astype(int).tolist()
        if (axis, index) not in self._anatomy:
            self._anatomy[axis, index] = self._underlay(axis, index, width, height).astype(np.uint8)
        samples = _plane(self.samples, axis, index)
        plane = enlarge(
            np.where(samples < 0, 0, values[samples]), width, height, blocky=scale.exact
        )
        millimetres = round((self.affine @ [*voxel, 1])[axis], int(self.zooms[axis] < 1)) + 0.0
        pixels = overlay(plane, self._anatomy[axis, index], scale)
        tilted = ", tilted" * bool(self.affine[axis, axis] < _UPRIGHT * self.zooms[axis])
        return Picture(pixels, f"{'xyz'[axis]} = {millimetres:g}{tilted}", *_SIDES[axis])

    def _underlay(self, axis: int, index: int, width: int, height: int) -> Array:
        if self.template is None:
            return enlarge(_plane(self.mean, axis, index), width, height).clip(0, 255)
        across, up = np.delete(self.inside.shape, axis)
        columns = (np.arange(width) + 0.5) * across / width - 0.5
        rows = (np.arange(height)[::-1] + 0.5) * up / height - 0.5
        voxels = [columns[None], rows[:, None]]
        return self._template_at([*voxels[:axis], np.full((1, 1), index), *voxels[axis:]])

    def _template_at(self, voxels: Sequence[Array]) -> Array:
        """Three arrays of voxel coordinates, which broadcast."""
        assert self.template
        grid, anatomy = self.template
        where = [
            np.round(sum(a * v for a, v in zip(row, voxels) if a) + row[3])
            .astype(int)
            .clip(0, n - 1)
            for row, n in zip(np.linalg.solve(grid.affine, self.affine), grid.shape)
        ]
        return 0.8 * anatomy[tuple(np.broadcast_arrays(*where))]


def _grey_levels(mean_image: Array | None, count: int) -> Array:
    """Even grey for data whose mean has been removed."""
    if mean_image is None:
        return np.full(count, 110)
    brightest = np.percentile(mean_image, 98)
    is_flat = brightest <= 0 or mean_image.min() < -0.1 * brightest
    return np.full(count, 110) if is_flat else 190 * mean_image / brightest


def _plane(volume: Array, axis: int, index: int) -> Array:
    """With the first remaining axis running right and the second running up."""
    return np.moveaxis(volume, axis, 0)[index].T[::-1]
