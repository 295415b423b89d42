"""HDF5 files holding a matrix or a 4D array, MATLAB v7.3 among them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

from jbss_cli.errors import DataError
from jbss_cli.io.arrays import array_scan, is_series, pick_variable, slabs
from jbss_cli.io.hdf5_files import create_file, open_file
from jbss_cli.io.raw import RawRows
from jbss_cli.io.scan import Hints, Scan
from jbss_cli.io.spaces import Columns
from jbss_cli.linalg import Array

SUFFIXES = (".h5", ".hdf5", ".hdf")


def write_matrix(path: Path, data: Array, tr: float | None) -> None:
    """Time points by masked voxels, the voxels in NumPy's order."""
    with create_file(path) as file:
        stored = file.create_dataset("data", data=data)
        stored.attrs.update({"time_axis": 0, "voxel_order": "C"} | ({"tr": tr} if tr else {}))


def open_hdf5(path: Path, hints: Hints) -> list[Scan]:
    with open_file(path) as file:
        kinds: dict[str, str | None] = {}
        file.visititems(partial(_classify, kinds))
        usable = [name for name, kind in kinds.items() if kind is None]
        others = {name: kind for name, kind in kinds.items() if kind}
        variable = file[pick_variable(path, hints.key, usable, others)]
        if _matlab_class(variable) != "cell":
            return [_with_names(_scan(path, variable, hints, ""), file)]
        cells = [file[reference] for reference in variable[()].ravel()]
        return [_scan(path, cell, hints, str(i + 1)) for i, cell in enumerate(cells)]


def _with_names(scan: Scan, file: Any) -> Scan:
    """A result's maps of parcels say which is which."""
    if scan.variable != "/components" or scan.space.placed:
        return scan
    names = file.get("names")
    if getattr(names, "shape", None) == (scan.space.size,) and h5py.check_string_dtype(names.dtype):
        return replace(scan, space=Columns.named(scan.space.size, names.asstr()[()]))
    return scan


def _classify(kinds: dict[str, str | None], name: str, node: Any) -> None:
    if name.startswith("#") or "MATLAB_sparse" in node.parent.attrs:
        return
    if "MATLAB_sparse" in node.attrs:
        kinds[name] = "sparse"
    elif isinstance(node, h5py.Dataset):
        if _matlab_class(node) == "cell" and node.ndim > 1:
            first = _unusable(node.file[node[(0,) * node.ndim]])
            kinds[name] = first and f"a cell array whose first cell is {first}"
        else:
            kinds[name] = _unusable(node)


def _unusable(node: Any) -> str | None:
    if not isinstance(node, h5py.Dataset):
        return "a struct or sparse"
    if node.dtype.kind == "c" or node.dtype.names in (("real", "imag"), ("r", "i")):
        return "complex"
    if node.dtype.kind not in "biuf" or _matlab_class(node) in ("char", "string"):
        return "text or another non-numeric type"
    return None if is_series(node.shape or ()) else f"of shape {_shown_shape(node)}"


def _matlab_class(node: Any) -> str:
    return _text(node.attrs.get("MATLAB_class", ""))


def _text(attribute: Any) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _shown_shape(node: Any) -> tuple[int, ...]:
    return (node.shape or ())[:: -1 if _matlab_class(node) else 1]


def _scan(path: Path, node: Any, hints: Hints, member: str) -> Scan:
    if kind := _unusable(node):
        raise DataError(f"{path}: cell {member} is {kind}, not a real matrix or 4D array.")
    matlab = bool(_matlab_class(node))
    attributes = {**node.file.attrs, **node.attrs}
    stream: Any = partial(_stream, path, node.name)
    if (offset := node.id.get_offset()) is not None and node.id.get_storage_size():
        # Contiguous values need no library, and so no share of its global lock.
        rows = RawRows(path, offset, node.dtype, len(node), int(np.prod(node.shape[1:])))
        stream = rows.checked(path)
    return array_scan(
        path,
        _shown_shape(node),
        stream,
        hints,
        column_major=matlab,
        attributes=attributes,
        order="F" if matlab else _text(attributes.get("voxel_order", "C")),
        states_order="voxel_order" in attributes,
        member=member,
        variable=node.name,
    )


def _stream(path: Path, name: str) -> Iterator[Array]:
    with open_file(path) as file:
        node = file[name]
        only_gzip = node.compression == "gzip" and node.id.get_create_plist().get_nfilters() == 1
        if only_gzip and node.id.get_num_chunks() == np.prod(
            -(-np.array(node.shape) // node.chunks)
        ):
            yield from _inflate_chunks(node)
        else:
            yield from slabs(node, step=(node.chunks or (1,))[0])


def _inflate_chunks(node: Any) -> Iterator[Array]:
    """As MATLAB saves by default. `isal` is faster than HDF5, and holds no global lock."""
    shape, chunks, dtype = node.shape, node.chunks, node.dtype
    starts = [range(0, length, step) for length, step in zip(shape, chunks)]
    slab = np.empty((chunks[0], *(len(run) * run.step for run in starts[1:])), dtype)
    for first in starts[0]:
        for corner in product(*starts[1:]):
            unfiltered, packed = node.id.read_direct_chunk((first, *corner))
            values = packed if unfiltered else isal_zlib.decompress(packed)
            place = [slice(start, start + step) for start, step in zip(corner, chunks[1:])]
            slab[:, *place] = np.frombuffer(values, dtype).reshape(chunks)
        yield slab[: shape[0] - first, *map(slice, shape[1:])]
