"""Where a scan's features lie, and how maps over them are written and read back.

Features are numbered as NIfTI stores voxels, first axis fastest. A mask is a flat boolean array
in that numbering.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation

from jbss_cli.io.hdf5_files import as_text, create_file
from jbss_cli.io.meshes import Mesh, edges_for, places_on_mesh
from jbss_cli.io.sides import side_of, side_of_file
from jbss_cli.linalg import Array

MNI_CODE = 4
_SAME_WITHIN_VOXELS = 0.02
_AS_IT_IS = [[0, 1], [1, 1], [2, 1]]


class Cortex(NamedTuple):
    """The features that lie on one mesh."""

    side: str | None
    n_vertices: int
    features: Array
    vertices: Array


class Subcortex(NamedTuple):
    """The features that lie in a volume, beside those on meshes."""

    grid: Grid
    features: Array
    voxels: Array


class Space(ABC):
    suffix: ClassVar[str]
    unit: ClassVar[str]
    """What its features are called."""
    placed: ClassVar[bool] = True
    """Whether its features have a place in the brain. Others can take theirs from a mask."""
    names: tuple[str, ...] = ()
    """Of its features, if they have any."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of features."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def matches(self, other: Space) -> bool:
        """Whether the same features are there, in whatever order they are stored."""

    @abstractmethod
    def write(self, path: Path, maps: Array, mask: Array) -> None:
        """Save N×T maps over the masked features, with zeros elsewhere."""

    def write_mask(self, path: Path, mask: Array) -> None:
        self.write(path, np.ones((1, mask.sum()), np.float32), mask)

    @property
    def grid(self) -> Grid | None:
        """For what takes voxels: smoothing, resampling, finding the brain and drawing slices."""
        return None

    @property
    def hemisphere(self) -> str | None:
        """`left` or `right`, if it is just one of them."""
        return None

    def resamples_to(self, other: Space) -> bool:
        return bool(self.grid and other.grid)

    def accepts(self, other: Space) -> bool:
        """Whether maps over the other space can be read onto this one."""
        by_position = self.placed != other.placed and self.size == other.size
        return by_position or other.resamples_to(self) or other.matches(self)

    def positions(self, mask: Array, stored: Space, order: Any) -> Array | None:
        """Where each masked feature is in a volume as stored; None if that needs resampling."""
        return np.flatnonzero(mask) if stored.size == self.size else np.arange(mask.sum())

    def storage(self, matching: Space) -> bytes:
        """Equal for spaces that store their features in the same order."""
        return b""

    def by_position(self, other: Space) -> bool:
        """Whether names are of no help in matching the two spaces' features."""
        return not (self.names and other.names)

    def unshared(self, other: Space) -> list[str]:
        """Names of features that only one of two named spaces has."""
        return sorted(set(self.names) ^ set(other.names)) if self.names and other.names else []

    def name_unshared(self, other: Space) -> str:
        """The end of a message about two spaces that do not match."""
        return f" Not in both: {', '.join(names[:5])}." if (names := self.unshared(other)) else ""

    def locate(self, feature: int) -> dict[str, Any]:
        """Columns for a table that say where a feature is."""
        return {"peak_index": feature}

    def cortices(self) -> list[Cortex]:
        return []

    def subcortex(self) -> Subcortex | None:
        return None

    @property
    def mesh_sizes(self) -> set[int]:
        """The numbers of vertices of the meshes that `edges` needs."""
        return {cortex.n_vertices for cortex in self.cortices()}

    def edges(self, meshes: Sequence[Mesh]) -> Array | None:
        """2×E pairs of neighbouring features; None if the space has no such thing."""
        return None

    def across(self, mask: Array) -> Array:
        """Rows of each masked feature's place along lines, whose ends smoothing does not join.

        NaN where that is unknown.
        """
        return np.flatnonzero(mask)[None].astype(float)

    def parts(self) -> Array | None:
        """The name of each feature's part of the brain, where the space has several."""
        return None


def unmask(maps: Array, mask: Array) -> Array:
    if mask.all():
        return maps.astype(np.float32, copy=False)
    full = np.zeros((len(maps), len(mask)), np.float32)
    full[:, mask] = maps
    return full


def face_edges(numbers: Array) -> Array:
    """Pairs of voxels that share a face, from a volume of their numbers with −1 for none."""
    layers = (np.moveaxis(numbers, axis, 0) for axis in range(3))
    pairs = np.hstack([[own[:-1].ravel(), own[1:].ravel()] for own in layers])
    return pairs[:, (pairs >= 0).all(axis=0)]


def component_names(count: int) -> list[str]:
    return [f"component_{index + 1:0{max(2, len(str(count)))}d}" for index in range(count)]


@dataclass(frozen=True, eq=False)
class Grid(Space):
    """Voxels. The affine is in millimetres."""

    shape: tuple[int, ...]
    affine: Array
    sform_code: int = 2
    qform_code: int = 0
    suffix = ".nii.gz"
    unit = "voxels"

    @property
    def size(self) -> int:
        return int(math.prod(self.shape))

    @property
    def zooms(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def describe(self) -> str:
        zooms, origin = ("×".join(f"{z:.3g}" for z in self.zooms), self.affine[:3, 3])
        return (
            f"{'×'.join(map(str, self.shape))} voxels of {zooms} mm, "
            f"{''.join(map(str, nib.aff2axcodes(self.affine)))} from "
            f"({', '.join(f'{x:.4g}' for x in origin)})"
        )

    def orientation_to(self, other: Grid) -> Array | None:
        """The flips and axis swaps that turn this grid into the other, if any do."""
        if self.shape == other.shape and np.array_equal(self.affine, other.affine):
            return np.array(_AS_IT_IS, float)
        to_other = np.linalg.solve(other.affine, self.affine)
        orientation = io_orientation(to_other)
        if np.isnan(orientation).any():
            return None
        shape = tuple(np.array(self.shape)[np.argsort(orientation[:, 0])])
        error = to_other @ inv_ornt_aff(orientation, self.shape) - np.eye(4)
        worst = (np.abs(error) @ [*shape, 1]).max()
        return orientation if shape == other.shape and worst < _SAME_WITHIN_VOXELS else None

    def matches(self, other: Space) -> bool:
        return other.grid is not None and self.orientation_to(other.grid) is not None

    def stored_like(self, other: Space) -> bool:
        """Whether the grids match with no flip or swap of axes."""
        orientation = self.orientation_to(other.grid) if other.grid else None
        return orientation is not None and orientation.tolist() == _AS_IT_IS

    @property
    def grid(self) -> Grid:
        return self

    def positions(self, mask: Array, stored: Space, order: Any) -> Array | None:
        if stored.grid:
            return self.positions_in(stored.grid, order)[mask] if stored.matches(self) else None
        # A matrix's columns are either all the voxels or the masked ones, in its voxel order.
        positions = np.arange(self.size).reshape(self.shape, order=order).ravel(order="F")[mask]
        return positions if stored.size == self.size else positions.argsort().argsort()

    def storage(self, matching: Space) -> bytes:
        return np.asarray(matching.grid and self.orientation_to(matching.grid)).tobytes()

    def locate(self, feature: int) -> dict[str, Any]:
        voxel = np.unravel_index(feature, self.shape, order="F")
        return dict(zip("xyz", (self.affine @ [*voxel, 1]).tolist()))

    def edges(self, meshes: Sequence[Mesh]) -> Array:
        return face_edges(self.volume(np.arange(self.size)))

    def across(self, mask: Array) -> Array:
        """The axes, but for one along which the mask is a thin slab."""
        places = self.millimetres(mask)
        extents = np.ptp(places, axis=1)
        return places[2 * extents >= extents.max()]

    def millimetres(self, mask: Array) -> Array:
        """3×T."""
        return self.millimetres_of(np.flatnonzero(mask))

    def millimetres_of(self, voxels: Array) -> Array:
        indices = np.array(np.unravel_index(voxels, self.shape, order="F"))
        return self.affine[:3, :3] @ indices + self.affine[:3, 3:]

    def positions_in(self, stored: Grid, order: Any = "F") -> Array:
        """For each of this grid's voxels, its flat position in a matching grid as stored."""
        positions = np.arange(stored.size).reshape(stored.shape, order=order)
        return apply_orientation(positions, stored.orientation_to(self)).ravel(order="F")

    def coordinates_in(self, other: Grid, voxels: Array) -> Array:
        """Where some of this grid's voxels fall in the other's voxel coordinates, 3×T."""
        to_other = np.linalg.solve(other.affine, self.affine)
        indices = np.array(np.unravel_index(voxels, self.shape, order="F"))
        return np.round(to_other[:3, :3] @ indices + to_other[:3, 3:], 4)

    def volume(self, flat: Array) -> Array:
        return flat.reshape(self.shape, order="F")

    def write(self, path: Path, maps: Array, mask: Array, tr: float | None = None) -> None:
        self._write(path, (*self.shape, len(maps)), maps, mask, tr, np.float32)

    def write_volume(self, path: Path, values: Array, mask: Array) -> None:
        self._write(path, self.shape, values[None], mask, None, np.float32)

    def write_mask(self, path: Path, mask: Array) -> None:
        self._write(path, self.shape, np.ones((1, 1)), mask, None, np.uint8)

    def _write(
        self,
        path: Path,
        shape: tuple[int, ...],
        maps: Array,
        mask: Array,
        tr: float | None,
        dtype: Any,
    ) -> None:
        # A fresh header: an input's would carry its scaling, TR and display range along.
        header = nib.Nifti1Header() if max(shape) < 2**15 else nib.Nifti2Header()
        header.set_data_dtype(dtype)
        header.set_data_shape(shape)
        header.set_qform(self.affine, self.qform_code)
        header.set_sform(self.affine, self.sform_code or self.qform_code or 2)
        header.set_xyzt_units("mm", "sec" if tr else None)
        if tr:
            header["pixdim"][4] = tr
        voxels, volume = np.flatnonzero(mask), np.zeros(self.size, dtype)
        with igzip.IGzipFile(path, "wb", compresslevel=1, mtime=0) as stream:
            header.write_to(stream)
            for values in maps:
                volume[voxels] = values
                stream.write(volume.data)


@dataclass(frozen=True)
class Surface(Space):
    """The vertices of one mesh."""

    n_vertices: int
    structure: str = ""
    suffix = ".func.gii"
    unit = "vertices"

    @classmethod
    def named(cls, n_vertices: int, path: Path) -> Surface:
        """For a file that gives its hemisphere in its name alone."""
        return cls(n_vertices, f"Cortex{side.title()}" if (side := side_of_file(path)) else "")

    @property
    def size(self) -> int:
        return self.n_vertices

    def describe(self) -> str:
        return f"{self.size:,} vertices {self.structure}".strip()

    def matches(self, other: Space) -> bool:
        return (
            isinstance(other, Surface)
            and self.size == other.size
            and len({self.structure, other.structure} - {""}) <= 1
        )

    @property
    def hemisphere(self) -> str | None:
        return side_of(self.structure)

    def cortices(self) -> list[Cortex]:
        return [Cortex(self.hemisphere, self.size, np.arange(self.size), np.arange(self.size))]

    def edges(self, meshes: Sequence[Mesh]) -> Array:
        return edges_for(meshes, self.size, self.structure)

    def across(self, mask: Array) -> Array:
        return places_on_mesh(self.size)[None, mask]

    def write(self, path: Path, maps: Array, mask: Array) -> None:
        arrays = [
            nib.gifti.GiftiDataArray(values, meta={"Name": name}, encoding="B64BIN")
            for name, values in zip(component_names(len(maps)), unmask(maps, mask))
        ]
        structure = {"AnatomicalStructurePrimary": self.structure} if self.structure else {}
        nib.GiftiImage(darrays=arrays, meta=nib.gifti.GiftiMetaData(structure)).to_filename(path)


@dataclass(frozen=True)
class Columns(Space):
    """Features with no geometry: the columns of a matrix, or time points."""

    n_columns: int
    names: tuple[str, ...] = ()
    counted: bool = False
    """The names may be mere positions, as a DataFrame's are by default."""
    suffix = ".h5"
    unit = "features"
    placed = False

    @classmethod
    def named(cls, count: int, names: Sequence[str], *, counted: bool = False) -> Columns:
        """One name for all, such as the subject's, says nothing of the features."""
        return cls(count, tuple(names) if len(set(names)) > 1 else (), counted)

    @property
    def size(self) -> int:
        return self.n_columns

    def describe(self) -> str:
        return f"{self.size:,} columns" + (f" ({self.names[0]} …)" if self.names else "")

    def matches(self, other: Space) -> bool:
        if other.placed or self.size != other.size:
            return False
        if self.names == other.names or self.by_position(other):
            return True
        return not self.unshared(other) and not self._repeated

    def by_position(self, other: Space) -> bool:
        are_counted = self.counted or (isinstance(other, Columns) and other.counted)
        return super().by_position(other) or (are_counted and bool(self.unshared(other)))

    def name_unshared(self, other: Space) -> str:
        if self._repeated and other.names and not self.unshared(other):
            return (
                f" They are in another order, and several are named '{self._repeated[0]}'. Give "
                "each column a name of its own."
            )
        return super().name_unshared(other)

    @property
    def _repeated(self) -> list[str]:
        return [name for name, count in Counter(self.names).items() if count > 1]

    def positions(self, mask: Array, stored: Space, order: Any) -> Array | None:
        if self.names == stored.names or self.by_position(stored):
            return super().positions(mask, stored, order)
        by_name = {name: position for position, name in enumerate(stored.names)}
        return np.array([by_name[name] for name in self.names])[mask]

    def locate(self, feature: int) -> dict[str, Any]:
        return super().locate(feature) | ({"peak_name": self.names[feature]} if self.names else {})

    def write(self, path: Path, maps: Array, mask: Array) -> None:
        with create_file(path) as file:
            file["components"] = unmask(maps, mask)
            file["components"].attrs["time_axis"] = 0
            if self.names:
                file["names"] = as_text(self.names)
