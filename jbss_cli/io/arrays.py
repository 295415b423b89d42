"""What HDF5, MATLAB and NumPy files share: bare arrays, whose time axis must be worked out."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.scan import BLOCK_BYTES, Hints, Scan
from jbss_cli.io.spaces import Columns, Grid, Space
from jbss_cli.linalg import Array, spans

SURELY_VOXELS = 10_000
UNPLACED = np.eye(4)
"""The affine of a 4D array that came without one."""


def is_series(shape: tuple[int, ...]) -> bool:
    return (len(shape) == 2 and min(shape) > 1) or (len(shape) == 4 and min(shape) > 0)


def pick_variable(path: Path, key: str | None, usable: list[str], others: Mapping[str, str]) -> str:
    """The variable asked for, or the only usable one. `others` says what the rest are."""
    key = key and key.strip("/")
    if key in usable or (key is None and len(usable) == 1):
        return key or usable[0]
    if key and key in others:
        cause = f"'{key}' is {others[key]}, not a real matrix or 4D array"
    elif key:
        cause = f"there is no '{key}'"
    elif usable:
        cause = "it holds several matrices"
    else:
        found = ", ".join(f"'{name}' is {kind}" for name, kind in list(others.items())[:8])
        cause = "it holds no real matrix or 4D array" + (f" ({found})" if found else "")
    way_out = f" Choose one with --key: {', '.join(usable[:20])}." if usable else ""
    raise DataError(f"{path}: {cause}.{way_out}")


def array_scan(
    path: Path,
    shape: tuple[int, ...],
    stream: Callable[[], Iterator[Array]],
    hints: Hints,
    *,
    column_major: bool,
    attributes: Mapping[str, Any] | None = None,
    **extras: Any,
) -> Scan:
    """`shape` is as the saving program shows it; `stream` gives slabs in storage order."""
    attributes = attributes or {}
    stated = hints.time_axis if hints.time_axis is not None else attributes.get("time_axis")
    space: Space
    if len(shape) == 4:
        axis = 0 if stated == 0 else 3
        affine = np.reshape(attributes["affine"], (4, 4)) if "affine" in attributes else UNPLACED
        space = Grid(shape[1:] if axis == 0 else shape[:3], affine)
        extras["order"] = "F" if column_major else "C"
    elif len(shape) == 2:
        axis = _infer_time_axis(path, shape, hints) if stated is None else int(stated)
        space = Columns(shape[1 - axis])
        extras.setdefault("order", "C")
    else:
        raise DataError(f"{path}: an array of shape {shape} is neither a matrix nor 4D.")
    by_volume = (axis == 0) != column_major
    tr = float(attributes["tr"]) if "tr" in attributes else None
    return Scan(path, space, shape[axis], stream, (path,), by_volume, tr=tr, bare=True, **extras)


def _infer_time_axis(path: Path, shape: tuple[int, ...], hints: Hints) -> int:
    fitting = [axis for axis in (0, 1) if shape[1 - axis] in hints.feature_counts]
    if len(fitting) == 1:
        return fitting[0]
    if hints.spatial and max(shape) >= SURELY_VOXELS and shape[0] != shape[1]:
        return shape.index(min(shape))
    raise DataError(
        f"{path}: cannot tell which axis of the {shape[0]}×{shape[1]} matrix is time. "
        "Give --time-axis 0 if it is the rows, or --time-axis 1 if the columns."
    )


def slabs(array: Any, step: int = 1) -> Iterator[Array]:
    """Runs of an array along its first axis, a multiple of `step` long."""
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    for run in spans(-(-len(array) // step), 8 * BLOCK_BYTES // (row_bytes * step)):
        yield array[run.start * step : run.stop * step]
