"""Regions of a space, and streaming a scan once into a matrix of volumes by their features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from jbss_cli.io.scan import Scan
from jbss_cli.io.smooth import FWHM_PER_SIGMA, smooth, smoothing_matrices
from jbss_cli.io.spaces import Grid, Space
from jbss_cli.linalg import Array


@dataclass(frozen=True, eq=False)
class Region:
    """The features that are wanted: a space and a mask over it."""

    space: Space
    mask: Array

    @classmethod
    def whole(cls, space: Space) -> Region:
        return cls(space, np.ones(space.size, bool))

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.mask))

    def narrowed(self, kept: Array) -> Region:
        """Keep only some of the masked features."""
        mask = self.mask.copy()
        mask[self.mask] = kept
        return Region(self.space, mask)


def stored_positions(scan: Scan, region: Region) -> Array | None:
    """Where in a stored volume each wanted feature is; None if the scan is on another grid."""
    return region.space.positions(region.mask, scan.space, scan.order)


def load(
    scan: Scan,
    region: Region,
    *,
    fwhm: float = 0.0,
    first: int = 0,
    count: int | None = None,
    out: Array | None = None,
    fills: bool = False,
) -> Array:
    """`count` volumes from `first` on, smoothed by `fwhm` millimetres and resampled if needed.

    Unless smoothing `fills` them, voxels that were constant come out as NaN.
    """
    positions = stored_positions(scan, region)
    n_volumes = min(count or scan.n_volumes, scan.n_volumes - first)
    everything = positions is not None and np.array_equal(positions, np.arange(scan.space.size))
    if everything and not (fwhm or count) and out is None and (whole := scan.whole()) is not None:
        return whole[first:]
    if not scan.by_volume and positions is not None and not fwhm:
        matrix = _gather_time_courses(scan, positions, first + n_volumes)[first:]
        if out is not None:
            out[:] = matrix
        return matrix if out is None else out
    matrix = np.empty((n_volumes, region.size), np.float32) if out is None else out
    volumes: Iterator[Array] = islice(_volumes(scan), first, count and first + count)
    broken, constant = np.zeros((2, scan.space.size), bool)
    if fwhm and positions is not None and not fills:
        constant[positions] = True
    if fwhm:
        volumes = _smoothed(scan, volumes, fwhm, broken, constant)
    if positions is None:
        _resample(
            scan,
            region,
            (np.where(broken, np.nan, v) for v in volumes) if fwhm else volumes,
            matrix,
        )
        return matrix
    for index, volume in enumerate(volumes):
        if everything:
            matrix[index] = volume
        elif volume.dtype == matrix.dtype:
            volume.take(positions, out=matrix[index], mode="clip")
        else:
            matrix[index] = volume.take(positions, mode="clip")
    if fwhm:
        constant &= ~broken
        if constant.any():
            # Their neighbours are the mean of the voxels that do have data.
            matrix /= np.maximum(
                1 - _smoother(scan, fwhm)(constant.astype(np.float32))[positions], 1e-3
            )
        matrix[:, (broken | constant)[positions]] = np.nan
    return matrix


def _volumes(scan: Scan) -> Iterator[Array]:
    if scan.by_volume:
        for block in scan.blocks():
            yield from block
    else:
        yield from _gather_time_courses(scan, np.arange(scan.space.size), scan.n_volumes)


def _gather_time_courses(scan: Scan, positions: Array, n_volumes: int) -> Array:
    """For files that keep each feature's time course together; the result is column-major."""
    courses = np.empty((len(positions), n_volumes), np.float32)
    rows = np.argsort(positions, kind="stable")
    wanted, first = positions[rows], 0
    everything = np.array_equal(positions, np.arange(scan.space.size))
    for block in scan.blocks():
        run = slice(*np.searchsorted(wanted, [first, first + len(block)]))
        if everything:
            courses[run] = block[:, :n_volumes]
        else:
            courses[rows[run]] = block[wanted[run] - first, :n_volumes]
        first += len(block)
    return courses.T


def _grid_of(space: Space) -> Grid:
    assert space.grid, "the plan smooths and resamples volumes only"
    return space.grid


def _smoother(scan: Scan, fwhm: float) -> Callable[[Array], Array]:
    grid = _grid_of(scan.space)
    axes = slice(None, None, -1 if scan.order == "F" else 1)
    shape = grid.shape[axes]
    matrices = smoothing_matrices(shape, list(fwhm / FWHM_PER_SIGMA / grid.zooms[axes]))
    return lambda volume: smooth(volume.reshape(shape), matrices).ravel()


def _smoothed(
    scan: Scan, volumes: Iterator[Array], fwhm: float, broken: Array, constant: Array
) -> Iterator[Array]:
    """Marks non-finite voxels in `broken`, and holds them still so that no spike spreads.

    Voxels that vary are struck from `constant`.
    """
    smoother, held, unsure = _smoother(scan, fwhm), None, np.flatnonzero(constant)
    for volume in volumes:
        volume = volume.astype(np.float32, copy=False)
        if (
            not np.nan_to_num(volume[:: len(volume) // 100 + 1]).any()
            and not np.nan_to_num(volume).any()
        ):
            yield np.zeros_like(volume)  # a censored volume says nothing about any voxel
            continue
        if held is None:
            held = np.where(np.isfinite(volume), volume, 0)
        broken |= ~np.isfinite(volume)
        if broken.any():
            volume = np.where(broken, held, volume)
        varies = volume[unsure] != held[unsure]
        constant[unsure[varies]], unsure = False, unsure[~varies]
        yield smoother(volume)


def _resample(scan: Scan, region: Region, volumes: Iterator[Array], matrix: Array) -> None:
    """Trilinear interpolation, with zeros outside the field of view, and NaN beside any."""
    from scipy.ndimage import map_coordinates

    grid = _grid_of(scan.space)
    where = _grid_of(region.space).coordinates_in(grid, np.flatnonzero(region.mask))
    last = np.array(grid.shape)[:, None] - 1
    where = np.where((where >= -0.5) & (where <= last + 0.5), where.clip(0, last), -2)
    for index, volume in enumerate(volumes):
        image = volume.astype(np.float32).reshape(grid.shape, order=scan.order)
        broken = ~np.isfinite(image)
        map_coordinates(np.where(broken, 0, image), where, matrix[index], order=1)
        if broken.any():
            matrix[index, map_coordinates(broken, where, np.float32, order=1) > 1e-3] = np.nan


def edges_inside(edges: Array, mask: Array) -> Array:
    """The 2×E pairs of features that lie in a mask, numbered as its samples."""
    return (np.cumsum(mask) - 1)[edges[:, mask[edges].all(axis=0)]]
