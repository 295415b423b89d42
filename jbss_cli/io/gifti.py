"""GIFTI time series: one data array for each time point, or one matrix of vertices by time."""

import base64
import math
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse

import nibabel as nib
import numpy as np
from isal import isal_zlib

from jbss_cli.errors import DataError
from jbss_cli.io.scan import Hints, Scan, plausible_tr
from jbss_cli.io.spaces import Surface
from jbss_cli.linalg import Array

SUFFIXES = (".gii",)

_NODES = "NIFTI_INTENT_NODE_INDEX"
"""Says which vertices the other arrays hold, but not how many the mesh has."""
_USUAL_MESHES = (642, 2562, 10_242, 32_492, 36_002, 40_962, 163_842, 198_812)
_GEOMETRY = ("NIFTI_INTENT_POINTSET", "NIFTI_INTENT_TRIANGLE")
NOT_DATA = (_NODES, *_GEOMETRY)


def open_gifti(path: Path, hints: Hints) -> list[Scan]:
    """GIFTI has no header to speak of, so this parses the XML but decodes no values."""
    shapes, files, nodes = [], {path: None}, None
    meta: dict[str | None, str] = {}
    for element in _elements(path):
        if element.tag == "MD":
            meta.setdefault(element.findtext("Name"), element.findtext("Value") or "")
        elif element.get("Intent") in _GEOMETRY:
            raise DataError(f"{path}: this is a surface mesh. Give the .func.gii time series.")
        elif element.get("Intent") == _NODES:
            nodes = _decode(path, element, _shape(element)[0]).astype(int)
        else:
            shapes.append(_shape(element))
            if external := element.get("ExternalFileName"):
                files[path.parent / external] = None
    if len({shape[0] for shape in shapes}) != 1:
        raise DataError(f"{path}: its data arrays do not all cover the same vertices.")
    size = shapes[0][0]
    if nodes is not None:
        last = int(nodes.max())
        size = next((n for n in _USUAL_MESHES if last < n < 1.05 * last + 1), last + 1)
    surface, tr = describe_gifti(path, meta, size)
    n_volumes = sum(math.prod(shape[1:]) for shape in shapes)
    return [
        Scan(path, surface, n_volumes, partial(_stream, path, nodes, size), tuple(files), tr=tr)
    ]


def describe_gifti(path: Path, meta: Mapping[Any, str], size: int) -> tuple[Surface, float | None]:
    """The surface and the TR that the metadata state."""
    structure, step = meta.get("AnatomicalStructurePrimary"), float(meta.get("TimeStep") or 0)
    surface = Surface(size, structure) if structure else Surface.named(size, path)
    return surface, plausible_tr(step) or plausible_tr(step / 1000)


def _elements(path: Path) -> Iterator[Element]:
    with path.open("rb") as file:
        for _, element in iterparse(file):
            if element.tag in ("MD", "DataArray"):
                yield element
                element.clear()


def _shape(array: Element) -> tuple[int, ...]:
    return tuple(int(array.attrib[f"Dim{i}"]) for i in range(int(array.attrib["Dimensionality"])))


def _stream(path: Path, nodes: Array | None, size: int) -> Iterator[Array]:
    for block in _blocks(path):
        if nodes is None:
            yield block
        else:
            full = np.zeros((len(block), size), block.dtype)
            full[:, nodes] = block
            yield full


def _blocks(path: Path) -> Iterator[Array]:
    for array in _elements(path):
        if array.tag == "DataArray" and array.get("Intent") != _NODES:
            shape = _shape(array)
            by_column = array.get("ArrayIndexingOrder") == "ColumnMajorOrder"
            values = _decode(path, array, math.prod(shape))
            if by_column and array.get("Encoding") != "ASCII":
                yield values.reshape(-1, shape[0])
            else:
                yield values.reshape(shape[0], -1).T


def _decode(path: Path, array: Element, count: int) -> Array:
    dtype = nib.nifti1.data_type_codes.dtype[array.attrib["DataType"]]
    dtype = dtype.newbyteorder(">" if array.get("Endian") == "BigEndian" else "<")
    encoding, text = array.attrib["Encoding"], array.findtext("Data") or ""
    if encoding == "ASCII":
        return np.array(text.split(), float)
    if encoding == "ExternalFileBinary":
        offset = int(array.get("ExternalFileOffset") or 0)
        return np.fromfile(
            path.parent / array.attrib["ExternalFileName"], dtype, count, offset=offset
        )
    packed = base64.b64decode(text)
    if encoding == "GZipBase64Binary":
        packed = isal_zlib.decompress(packed)
    return np.frombuffer(packed, dtype, count)
