"""nibabel and nilearn images, arrays and DataFrames, opened as scans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.arrays import SURELY_VOXELS, array_scan, slabs
from jbss_cli.io.cifti import describe_cifti
from jbss_cli.io.clocks import clocks, without_codes
from jbss_cli.io.gifti import NOT_DATA, describe_gifti
from jbss_cli.io.hemispheres import both_hemispheres
from jbss_cli.io.numerals import without_zeros
from jbss_cli.io.scan import Hints, Scan
from jbss_cli.io.spaces import Columns, Surface
from jbss_cli.io.volumes import describe_image
from jbss_cli.linalg import Array


def is_image(content: object) -> bool:
    kinds = nib.spatialimages.SpatialImage | nib.Cifti2Image | nib.GiftiImage
    return isinstance(content, kinds) or _is_surface_image(content)


def _is_surface_image(content: Any) -> bool:
    """nilearn's, without the second that importing it takes."""
    return hasattr(content, "mesh") and hasattr(getattr(content, "data", None), "parts")


def open_object(path: Path, content: Any, hints: Hints) -> Scan:
    if isinstance(content, nib.Cifti2Image):
        space, tr = describe_cifti(path, content.header.to_xml(), content.shape[-1])
        return Scan(path, space, content.shape[0], partial(_copies, content.dataobj), (), tr=tr)
    if isinstance(content, nib.spatialimages.SpatialImage):
        space, n_volumes, tr = describe_image(path, content, hints)
        return Scan(path, space, n_volumes, partial(_volumes, content.dataobj), (), tr=tr)
    if isinstance(content, nib.GiftiImage):
        return _gifti(path, content)
    if _is_surface_image(content):
        return _surfaces(path, content.data.parts)
    if isinstance(content, np.ndarray):
        return _array(path, content, hints)
    return _frame(path, content, hints)


def _frame(path: Path, frame: Any, hints: Hints) -> Scan:
    """As it would be read from a text table."""
    values = frame.to_numpy(float, na_value=np.nan)
    scan = _array(path, values, hints)
    labels = frame.columns if scan.by_volume else frame.index
    if not (own := labels.get_level_values(-1)).has_duplicates:
        labels = own  # levels above may name the subject
    names = [without_zeros(str(label)) for label in labels]
    courses = values if scan.by_volume else values.T
    is_signal = ~clocks(courses.__getitem__, len(courses), names)
    signals = without_codes(courses)
    if len(names) > 2 and (signals is not courses or not is_signal.all()):
        scan = _array(path, signals[:, is_signal], replace(hints, time_axis=0))
        labels, names = labels[is_signal], list(compress(names, is_signal))
    counted = labels.dtype.kind in "iu" and bool((np.diff(labels) == 1).all())
    return replace(scan, space=Columns.named(len(names), names, counted=counted))


def _gifti(path: Path, image: Any) -> Scan:
    arrays = image.darrays
    if not arrays or any(nib.nifti1.intent_codes.niistring[a.intent] in NOT_DATA for a in arrays):
        raise DataError(f"{path}: is not values for every vertex. Give the time series' file.")
    surface, tr = describe_gifti(path, {**arrays[0].meta, **image.meta}, len(arrays[0].data))
    return replace(_vertices(path, surface, [each.data for each in arrays]), tr=tr)


def _surfaces(path: Path, parts: Mapping[str, Array]) -> Scan:
    sides = [
        _vertices(path, Surface(len(parts[side]), f"Cortex{side.title()}"), [parts[side]])
        for side in ("left", "right")
        if side in parts
    ]
    return sides[0] if len(sides) == 1 else replace(both_hemispheres(*sides), partner=None)


def _vertices(path: Path, surface: Surface, arrays: Sequence[Array]) -> Scan:
    """Each array has a row for each vertex."""
    if any(len(each) != surface.size for each in arrays):
        raise DataError(f"{path}: its data arrays do not all cover the same vertices.")
    blocks = [each.reshape(surface.size, -1).T for each in arrays]
    return Scan(path, surface, sum(map(len, blocks)), partial(_copies, *blocks), ())


def _array(path: Path, values: Array, hints: Hints) -> Scan:
    """A matrix has time in its rows, unless its shape says otherwise."""
    rows, columns, counts = values.shape[0], values.shape[-1], hints.feature_counts
    is_turned = columns not in counts and (
        rows in counts or (hints.spatial and rows >= SURELY_VOXELS > columns)
    )
    is_plain = values.ndim == 2 and hints.time_axis is None and not is_turned
    hints = replace(hints, time_axis=0) if is_plain else hints
    scan = array_scan(path, values.shape, partial(_copies, values), hints, column_major=False)
    return replace(scan, files=(), bare=not is_plain)


def _volumes(values: Any) -> Iterator[Array]:
    values = np.asanyarray(values)
    return _copies(values.T if values.ndim > 3 else values.T[None])


def _copies(*arrays: Any) -> Iterator[Array]:
    """Readers work in place, and the caller's data must stay as it is."""
    return (np.array(slab, order="C") for each in arrays for slab in slabs(np.asanyarray(each)))
