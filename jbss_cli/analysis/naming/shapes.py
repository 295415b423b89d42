"""Depth within a binary volume. Importing SciPy's would take longer than all of the naming."""

import numpy as np

from jbss_cli.linalg import Array


def depth_within(volume: Array, zooms: Array, reach: float) -> Array:
    """Millimetres to the nearest voxel outside, up to `reach`. Beyond the volume is not outside."""
    squares = volume * np.float32(reach**2)
    for axis, zoom in enumerate(zooms):
        after = np.moveaxis(squares, axis, 0)
        before = after.copy(order="K")
        for step in range(1, int(reach / zoom) + 1):
            further = before + np.float32(step * zoom) ** 2
            np.minimum(after[step:], further[:-step], out=after[step:])
            np.minimum(after[:-step], further[step:], out=after[:-step])
    return np.sqrt(squares)


def filled(volume: Array) -> Array:
    """With every voxel that has some of the volume on both sides, along each axis."""
    inside = np.ones_like(volume)
    for axis in np.flatnonzero(np.array(volume.shape) > 1).tolist():
        inside &= np.logical_or.accumulate(volume, axis)
        inside &= np.flip(np.logical_or.accumulate(np.flip(volume, axis), axis), axis)
    return inside
