"""Surface meshes: where vertices lie, and which are neighbours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.resources import as_file, files
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.damage import damage_named
from jbss_cli.io.sides import side_of
from jbss_cli.linalg import Array

FSAVERAGE5_VERTICES = 10_242
_FSLR_VERTICES = 32_492
FSAVERAGE_SIZES = (642, 2_562, FSAVERAGE5_VERTICES, 40_962, 163_842)
"""Each of these meshes begins with the vertices of the one before."""


@dataclass(frozen=True, eq=False)
class Mesh:
    points: Array
    """V×3, in millimetres."""
    faces: Array
    side: str | None
    """`left` or `right`, if it says."""
    sulci: Array | None = None
    """Positive where an inflated surface once lay deep."""

    @classmethod
    def read(cls, path: Path) -> Mesh:
        """GIFTI, or FreeSurfer's own format."""
        with damage_named(path):
            structure = ""
            if path.name.lower().endswith((".gii", ".gii.gz")):
                image: Any = nib.load(path)
                points, faces = (image.agg_data(kind) for kind in ("pointset", "triangle"))
                if not len(faces):
                    raise DataError(f"{path}: has no triangles. Give a .surf.gii file.")
                structure = image.darrays[0].meta.get("AnatomicalStructurePrimary", "")
            else:
                points, faces = nib.freesurfer.read_geometry(path)
        return cls(points, faces, side_of(structure) or side_of(path.name))

    @property
    def edges(self) -> Array:
        """2×E."""
        return np.array([self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()], int)


def fsaverage5(kind: str = "pial", side: str = "left") -> Mesh:
    """From inside nilearn: `pial`, `white`, `infl` or `sphere`."""
    with as_file(_inside_nilearn(kind, side)) as path:
        return replace(Mesh.read(path), side=side)


def _inside_nilearn(kind: str, side: str) -> Traversable:
    return files("nilearn").joinpath(f"datasets/data/fsaverage5/{kind}_{side}.gii.gz")


def read_meshes(paths: Iterable[str], sizes: set[int], template: str | None) -> list[Mesh]:
    """The user's, or else the standard ones that have all of the data's vertices."""
    if given := [Mesh.read(Path(path)) for path in paths]:
        return given
    usual = sizes & {FSAVERAGE5_VERTICES, _FSLR_VERTICES}
    found = (standard_mesh(n, s, template, inflated=True) for n in usual for s in ("left", "right"))
    return [mesh for mesh in found if mesh]


def standard_mesh(
    n_vertices: int, side: str | None, template: str | None, *, inflated: bool
) -> Mesh | None:
    """From an installed package. Finer meshes of fsaverage get the part that is fsaverage5."""
    side = side or "left"
    if n_vertices in FSAVERAGE_SIZES[2:] and "fsaverage" in (template or "fsaverage"):
        if inflated:
            with as_file(_inside_nilearn("sulc", side)) as path:
                image: Any = nib.load(path)
            return replace(fsaverage5("infl", side), sulci=image.agg_data())
        pial, white = fsaverage5("pial", side), fsaverage5("white", side)
        return replace(pial, points=(pial.points + white.points) / 2)
    package = find_spec("brainspace")  # not imported, since that loads VTK
    if (
        n_vertices == _FSLR_VERTICES
        and "fsLR" in (template or "fsLR")
        and package
        and package.origin
    ):
        path = Path(package.origin).parent / f"datasets/surfaces/conte69_32k_{side[0]}h.gii"
        return replace(Mesh.read(path), side=side) if path.exists() else None
    return None


def mesh_for(meshes: Sequence[Mesh], n_vertices: int, side: str | None) -> Mesh | None:
    for mesh in sorted(meshes, key=lambda mesh: mesh.side != side):
        if len(mesh.points) == n_vertices and (None in (side, mesh.side) or side == mesh.side):
            return mesh
    return None


def edges_for(meshes: Sequence[Mesh], n_vertices: int, structure: str) -> Array:
    if mesh := mesh_for(meshes, n_vertices, side := side_of(structure)):
        return mesh.edges
    raise DataError(
        f"Neighbours on a surface need its mesh: give --mesh with a {side + ' ' if side else ''}"
        f".surf.gii or FreeSurfer file of {n_vertices:,} vertices."
    )


def places_on_mesh(n_vertices: int) -> Array:
    """From back to front. Other meshes than fsaverage's number their vertices patch by patch."""
    if n_vertices not in FSAVERAGE_SIZES:
        return np.arange(n_vertices, dtype=float)
    places = np.full(max(n_vertices, FSAVERAGE5_VERTICES), np.nan)
    places[:FSAVERAGE5_VERTICES] = fsaverage5("sphere").points[:, 1]
    return places[:n_vertices]
