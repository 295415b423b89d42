"""CIFTI-2: dense or parcellated series in, dense scalars out.

nibabel takes a quarter of a second to build a 91k header's axes, for every file read or written.
All that matters here is whether two files' brain models agree, so their XML is kept as it is.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel as nib
import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.damage import DamageError
from jbss_cli.io.meshes import Mesh, edges_for, places_on_mesh
from jbss_cli.io.raw import RawRows
from jbss_cli.io.scan import Scan, plausible_tr
from jbss_cli.io.sides import side_of
from jbss_cli.io.spaces import (
    MNI_CODE,
    Columns,
    Cortex,
    Grid,
    Space,
    Subcortex,
    component_names,
    face_edges,
    unmask,
)
from jbss_cli.linalg import Array

_EXTENSION_CODE = 32
_INTENTS = range(3000, 3100)
_VERTICES = "SurfaceNumberOfVertices"
_BEYOND_MM = 1000
_SPARE_VOXELS = 12
"""Of context, for drawing the subcortex."""
_KIND = "IndicesMapToDataType"


@dataclass(frozen=True)
class Grayordinates(Space):
    """Surface vertices and subcortical voxels."""

    structures: tuple[tuple[str, int], ...]
    """Each brain structure's name and number of grayordinates, in stored order."""
    digest: bytes
    """Of the vertex and voxel indices."""
    xml: bytes = field(compare=False, repr=False)
    suffix = ".dscalar.nii"
    unit = "grayordinates"

    @classmethod
    def of(cls, axis: ElementTree.Element) -> Grayordinates:
        models = axis.findall("BrainModel")
        structures = tuple(
            (m.attrib["BrainStructure"], int(m.attrib["IndexCount"])) for m in models
        )
        indices = " ".join(text for model in models for text in model.itertext())
        digest = hashlib.sha256(np.fromstring(indices, int, sep=" ").tobytes()).digest()
        return cls(structures, digest, ElementTree.tostring(axis))

    @classmethod
    def of_cortices(cls, left: int, right: int) -> Grayordinates:
        """Every vertex of two meshes."""
        models = "".join(
            f'<BrainModel IndexOffset="{first}" IndexCount="{size}" '
            'ModelType="CIFTI_MODEL_TYPE_SURFACE" '
            f'BrainStructure="CIFTI_STRUCTURE_CORTEX_{side}" {_VERTICES}="{size}"><VertexIndices>'
            f"{' '.join(map(str, range(size)))}</VertexIndices></BrainModel>"
            for side, first, size in (("LEFT", 0, left), ("RIGHT", left, right))
        )
        axis = f'AppliesToMatrixDimension="1" {_KIND}="CIFTI_INDEX_TYPE_BRAIN_MODELS"'
        return cls.of(
            ElementTree.fromstring(f"<MatrixIndicesMap {axis}>{models}</MatrixIndicesMap>")
        )

    @property
    def size(self) -> int:
        return sum(count for _, count in self.structures)

    def describe(self) -> str:
        return f"{self.size:,} grayordinates in {len(self.structures)} structures"

    def matches(self, other: Space) -> bool:
        return self == other

    def parts(self) -> Array:
        names, counts = zip(*self.structures)
        cortices = [name.removeprefix("CIFTI_STRUCTURE_").lower().split("_") for name in names]
        return np.repeat(
            [" ".join(words[::-1]) if "cortex" in words else "subcortex" for words in cortices],
            counts,
        )

    @cached_property
    def _models(self) -> list[tuple[ElementTree.Element, int, Array]]:
        """Each structure, its first grayordinate, and its vertices or voxels."""
        return [
            (
                model,
                int(model.attrib["IndexOffset"]),
                np.fromstring("".join(model.itertext()), int, sep=" "),
            )
            for model in ElementTree.fromstring(self.xml).iter("BrainModel")
        ]

    def cortices(self) -> list[Cortex]:
        return [
            Cortex(side_of(model.attrib["BrainStructure"]), size, first + np.arange(len(own)), own)
            for model, first, own in self._models
            if (size := int(model.get(_VERTICES, 0)))
        ]

    def subcortex(self) -> Subcortex | None:
        if not (models := [each for each in self._models if not each[0].get(_VERTICES)]):
            return None
        features = np.concatenate([first + np.arange(len(own) // 3) for _, first, own in models])
        voxels = np.concatenate([own for _, _, own in models]).reshape(-1, 3)
        grid = Grid(tuple(voxels.max(axis=0) + _SPARE_VOXELS), self._affine, MNI_CODE)
        places = np.ravel_multi_index(tuple(voxels.T), grid.shape, order="F")
        return Subcortex(grid, features, np.asarray(places))

    def edges(self, meshes: Sequence[Mesh]) -> Array:
        """No cluster crosses from one structure to another."""
        edges = []
        for model, first, indices in self._models:
            if size := int(model.get(_VERTICES, 0)):
                numbers = np.full(size, -1)
                numbers[indices] = first + np.arange(len(indices))
                pairs = numbers[edges_for(meshes, size, model.attrib["BrainStructure"])]
                edges.append(pairs[:, (pairs >= 0).all(axis=0)])
            else:
                voxels = indices.reshape(-1, 3)
                numbers = np.full(voxels.max(axis=0) + 1, -1)
                numbers[tuple(voxels.T)] = first + np.arange(len(voxels))
                edges.append(face_edges(numbers))
        return np.hstack(edges)

    def across(self, mask: Array) -> Array:
        """The left cortex, the voxels from left to right, and the right cortex."""
        places, cortices = np.full(self.size, np.nan), self.cortices()
        if len(cortices) == 1:
            places[cortices[0].features] = places_on_mesh(cortices[0].n_vertices)[
                cortices[0].vertices
            ]
            return places[None, mask]
        for cortex in cortices:
            places[cortex.features] = _BEYOND_MM if cortex.side == "right" else -_BEYOND_MM
        if voxels := self.subcortex():
            places[voxels.features] = voxels.grid.millimetres_of(voxels.voxels)[0]
        return places[None, mask]

    def locate(self, feature: int) -> dict[str, Any]:
        model, first, indices = max(
            (m for m in self._models if m[1] <= feature), key=lambda m: m[1]
        )
        structure = model.attrib["BrainStructure"].removeprefix("CIFTI_STRUCTURE_").lower()
        place = super().locate(feature) | {"structure": structure}
        if model.get(_VERTICES):
            return place | {"vertex": int(indices[feature - first])}
        return place | dict(
            zip("xyz", (self._affine @ [*indices.reshape(-1, 3)[feature - first], 1]).tolist())
        )

    @cached_property
    def _affine(self) -> Array:
        (matrix,) = ElementTree.fromstring(self.xml).iter(
            "TransformationMatrixVoxelIndicesIJKtoXYZ"
        )
        to_millimetres = 10.0 ** (int(matrix.attrib["MeterExponent"]) + 3)
        return np.fromstring(matrix.text or "", sep=" ").reshape(4, 4) * to_millimetres

    def write(self, path: Path, maps: Array, mask: Array) -> None:
        names = "".join(
            f"<NamedMap><MapName>{n}</MapName></NamedMap>" for n in component_names(len(maps))
        )
        scalars = (
            f'<MatrixIndicesMap AppliesToMatrixDimension="0" {_KIND}="CIFTI_INDEX_TYPE_SCALARS">'
        )
        opening = f'<CIFTI Version="2"><Matrix>{scalars}{names}</MatrixIndicesMap>'
        xml = opening.encode() + self.xml + b"</Matrix></CIFTI>"
        image = nib.Nifti2Image(unmask(maps, mask)[None, None, None, None], None)
        image.header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
        image.header.extensions.append(nib.nifti1.Nifti1Extension(_EXTENSION_CODE, xml))
        image.to_filename(path)


def cifti_scan(path: Path) -> Scan | None:
    """None if this .nii file is an ordinary image."""
    with path.open("rb") as file:
        block = file.read(nib.Nifti2Header.sizeof_hdr)
        if not nib.Nifti2Header.may_contain_header(block):
            return None
        header = nib.Nifti2Header(block, check=False)
        if header["intent_code"] not in _INTENTS:
            return None
        extensions = file.read(int(header["vox_offset"]) - len(block))
    xml = extensions[extensions.index(b"<CIFTI") : extensions.index(b"</CIFTI>")] + b"</CIFTI>"
    *_, n_volumes, size = header.get_data_shape()
    space, tr = describe_cifti(path, xml, size)
    # Each grayordinate's whole time course is stored together.
    rows = RawRows.of_proxy(nib.arrayproxy.ArrayProxy(str(path), header), size, n_volumes)
    return Scan(path, space, n_volumes, rows.checked(path), (path,), by_volume=False, tr=tr)


def describe_cifti(path: Path, xml: bytes, size: int) -> tuple[Space, float | None]:
    """The space and the TR of a series with `size` features."""
    root = ElementTree.fromstring(xml)
    axes = {axis.get("AppliesToMatrixDimension"): axis for axis in root.iter("MatrixIndicesMap")}
    is_series = axes.keys() == {"0", "1"} and axes["0"].attrib[_KIND].endswith(
        ("SERIES", "SCALARS", "LABELS")
    )
    if not is_series or not root.get("Version", "").startswith("2"):
        raise DataError(
            f"{path}: not a CIFTI-2 time series. Give a .dtseries.nii or .ptseries.nii."
        )
    series, features = axes["0"], axes["1"]
    names = tuple(parcel.attrib["Name"] for parcel in features.iter("Parcel"))
    space = Columns(size, names) if names else Grayordinates.of(features)
    if space.size != size:
        raise DamageError(f"its brain models have {space.size} grayordinates and its data {size}")
    step = float(series.get("SeriesStep", 0)) * 10 ** int(series.get("SeriesExponent", 0))
    return space, plausible_tr(step) if series.get("SeriesUnit") == "SECOND" else None
