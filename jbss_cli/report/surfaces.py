"""Maps on the cortex, seen from outside and from the midline, with the subcortex as slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from jbss_cli.io.meshes import Mesh
from jbss_cli.io.regions import Region
from jbss_cli.io.spaces import Cortex
from jbss_cli.linalg import Array, unit_rows
from jbss_cli.report.painter import Painter, packed
from jbss_cli.report.pixels import Picture, Scale, overlay
from jbss_cli.report.slices import Slicer

_AROUND_MM = 24
_MARGIN = 0.07
"""Of the width, for the labels."""


@dataclass(frozen=True)
class _View:
    """A mesh drawn once, so that any map is a look-up."""

    samples: Array
    """Height × width × 3: at the corners of the triangle that each pixel shows; −1 for none."""
    weights: Array
    grey: Array
    labels: tuple[str, str, str]

    @classmethod
    def of(cls, mesh: Mesh, samples: Array, side: str | None, lateral: bool, width: int) -> _View:
        facing = (
            1 if lateral == (side == "right") else -1
        )  # the end of the x axis that we look from
        nearness, across, down = (mesh.points * [facing, facing, -1]).T.astype(float)
        flat = np.column_stack([across - across.min(), down - down.min()])
        flat = flat * width * (1 - 2 * _MARGIN) / flat[:, 0].max() + _MARGIN * width
        image = Image.new("I", (width, int(flat[:, 1].max() + _MARGIN * width)), -1)
        draw, order = ImageDraw.Draw(image), np.argsort(nearness[mesh.faces].sum(axis=1))
        for face, corners in zip(order.tolist(), flat[mesh.faces[order]].reshape(-1, 6).tolist()):
            draw.polygon(corners, fill=face)

        faces = np.asarray(image)
        vertices = mesh.faces[faces]
        pixels = np.indices(faces.shape)[::-1].transpose(1, 2, 0)[:, :, None] + 0.5
        offsets = flat[vertices] - pixels
        first, second = np.roll(offsets, 1, axis=2), np.roll(offsets, 2, axis=2)
        areas = np.abs(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]) + 1e-9
        weights = areas / areas.sum(axis=2, keepdims=True)
        grey = (_lit(mesh)[vertices] * weights).sum(axis=2) * (faces >= 0)
        place = f"{side or 'side unknown'}, {'lateral' if lateral else 'medial'}"
        labels = (place, "P", "A") if facing > 0 else (place, "A", "P")
        shown = np.where(faces[..., None] >= 0, samples[vertices], -1)
        return cls(shown, weights.astype(np.float32), grey.astype(np.uint8), labels)

    @property
    def nearest(self) -> Array:
        return np.take_along_axis(self.samples, self.weights.argmax(axis=2)[..., None], 2)[..., 0]

    def picture(self, values: Array, scale: Scale) -> Picture:
        values = np.pad(values, (0, 1)).astype(np.float32)
        if scale.exact:
            shown = values[self.nearest]
        else:
            shown = np.einsum("hwc,hwc->hw", values[self.samples], self.weights)
        return Picture(overlay(shown, self.grey, scale), *self.labels)


def _lit(mesh: Mesh) -> Array:
    """Each vertex's grey level under a light at the viewer, darker in the sulci."""
    corners = mesh.points[mesh.faces].astype(float)
    sides: Array = corners[:, 1:] - corners[:, :1]
    of_faces = np.cross(sides[:, 0], sides[:, 1])
    normals = np.zeros((len(mesh.points), 3))
    np.add.at(normals, mesh.faces, of_faces[:, None])
    grey = 70 + 150 * np.abs(unit_rows(normals)[:, 0])
    return grey if mesh.sulci is None else grey * (0.85 - 0.15 * np.tanh(4 * mesh.sulci))


class SurfacePainter(Painter):
    def __init__(self, region: Region, meshes: Sequence[tuple[Cortex, Mesh]], pixels: int) -> None:
        sample_of = np.where(region.mask, np.cumsum(region.mask) - 1, -1)
        self.views, self.size = [], region.size
        for cortex, mesh in sorted(meshes, key=lambda pair: pair[0].side == "right"):
            samples = np.full(cortex.n_vertices, -1)
            samples[cortex.vertices] = sample_of[cortex.features]
            side = cortex.side or (mesh.side if mesh.sulci is None else None)
            for lateral in (False, True) if side == "right" else (True, False):
                self.views.append(_View.of(mesh, samples, side, lateral, pixels))
        self.slicer, self.backdrop = None, "the cortical surface"
        if (voxels := region.space.subcortex()) and (kept := region.mask[voxels.features]).any():
            self.deep = sample_of[voxels.features[kept]]
            self.slicer = Slicer(
                voxels.grid, voxels.voxels[kept], None, True, pixels * 3 // 4, _AROUND_MM
            )
            self.backdrop += " and the MNI152 template"

    def main(self, values: Array, scale: Scale, centred_on: Array) -> list[Picture]:
        cortex = [view.picture(values, scale) for view in self.views]
        if not self.slicer:
            return cortex
        return cortex + self.slicer.one(values[self.deep], scale, centred_on[self.deep])

    def one(self, values: Array, scale: Scale, centred_on: Array) -> list[Picture]:
        strong = np.pad(np.square(np.maximum(centred_on, 0)), (0, 1))
        if self.slicer and 2 * strong[self.deep].sum() >= strong.sum():
            return self.slicer.one(values[self.deep], scale, centred_on[self.deep])
        return [
            max(self.views, key=lambda v: strong[v.samples[::4, ::4, 0]].sum()).picture(
                values, scale
            )
        ]

    def more(self, values: Array, scale: Scale) -> list[Picture]:
        if not self.slicer:
            return []
        deep = values[self.deep]
        return self.slicer.more(deep, scale) or self.slicer.main(deep, scale, deep)

    def thinned(self, maps: Array, step: int) -> Array:
        if not self.slicer:
            return maps
        return np.hstack([maps, self.slicer.thinned(maps[:, self.deep], step)])

    def parts(self) -> list[dict[str, Any]]:
        views = [
            {
                "width": view.grey.shape[1],
                "samples": packed(view.nearest.astype("<i4")),
                "grey": packed(view.grey),
                "labels": view.labels,
            }
            for view in self.views
        ]
        deep = self.slicer.parts() if self.slicer else []
        return [
            {"kind": "surface", "views": views},
            *(p | {"offset": self.size, "stored": None} for p in deep),
        ]
