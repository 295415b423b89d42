"""nibabel images, arrays and DataFrames, opened as scans."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from jbss_cli.io.arrays import SURELY_VOXELS, array_scan, slabs
from jbss_cli.io.cifti import describe_cifti
from jbss_cli.io.scan import Hints, Scan
from jbss_cli.io.spaces import Columns
from jbss_cli.io.volumes import describe_image
from jbss_cli.linalg import Array


def open_object(path: Path, content: Any, hints: Hints) -> Scan:
    if isinstance(content, nib.Cifti2Image):
        space, tr = describe_cifti(path, content.header.to_xml(), content.shape[-1])
        return Scan(path, space, content.shape[0], partial(_copies, content.dataobj), (), tr=tr)
    if isinstance(content, nib.spatialimages.SpatialImage):
        space, n_volumes, tr = describe_image(path, content, hints)
        return Scan(path, space, n_volumes, partial(_volumes, content.dataobj), (), tr=tr)
    if isinstance(content, np.ndarray):
        return _array(path, content, hints)
    scan = _array(path, content.to_numpy(float, na_value=np.nan), hints)
    names = tuple(name for name in content.columns if isinstance(name, str))
    return (
        replace(scan, space=Columns(len(names), names)) if len(names) == scan.space.size else scan
    )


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


def _copies(values: Any) -> Iterator[Array]:
    """Readers work in place, and the caller's data must stay as it is."""
    return (np.array(slab, order="C") for slab in slabs(np.asanyarray(values)))
