"""Read masks and maps onto a given space."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.formats import open_scans
from jbss_cli.io.meshes import Mesh, read_meshes
from jbss_cli.io.regions import Region, load
from jbss_cli.io.scan import Hints, Scan
from jbss_cli.io.spaces import Grid, Space
from jbss_cli.linalg import Array
from jbss_cli.options import PathLike

_ROUNDING = 1e-3


def open_maps(path: PathLike, space: Space | None = None) -> Scan:
    """Maps as if they were a scan's volumes; in a matrix of unknown width they are the rows."""
    hints = Hints(time_axis=0) if space is None else Hints(feature_counts=(space.size,))
    return open_scans(Path(path), hints)[0]


def read_grid(path: PathLike) -> Grid:
    space = open_maps(path).space
    if not space.grid:
        raise DataError(f"{path}: holds {space.describe()}, but a volume image is needed.")
    return space.grid


def read_maps(path: PathLike, space: Space) -> Array:
    """N×(all features), resampled if on another grid, with zeros for non-finite values."""
    return _onto(open_maps(path, space), space)


def read_label_image(path: PathLike, space: Space) -> Array:
    """One image at the nearest voxel, since whole numbers that name regions have no mean."""
    scan = open_maps(path, space)
    if not (space.grid and (grid := scan.space.grid)):
        return _onto(scan, space)[0]
    voxels = np.round(space.grid.coordinates_in(grid, np.arange(space.size))).astype(int)
    inside = ((voxels >= 0) & (voxels < np.array(grid.shape)[:, None])).all(axis=0)
    return (
        inside * _onto(scan, grid)[0][np.ravel_multi_index(tuple(voxels), grid.shape, "clip", "F")]
    )


def read_mask(path: PathLike, space: Space) -> Array:
    """Non-zero values are inside; a probability map is cut at one half."""
    scan = open_maps(path)
    if scan.n_volumes > 1:
        raise DataError(f"{path}: a mask has one volume, but this has {scan.n_volumes}.")
    values = _onto(scan, scan.space)
    inside = np.abs(values) > _ROUNDING * np.abs(values).max()
    if values.min() > -0.5 and 0.5 < values.max() < 1.5:
        inside = values >= 0.5
    return mask_onto(Region(scan.space, inside[0]), space, path)


def mask_onto(region: Region, space: Space, path: PathLike | None) -> Array:
    """A mask in another space; `path` is where it came from."""
    name = Path(path or "The mask")
    scan = Scan(name, region.space, 1, lambda: iter([region.mask]), ())
    mask = _onto(scan, space)[0] >= 0.5
    if not mask.any():
        cause = "does not overlap the scans" if region.size else "is empty"
        raise DataError(f"{name}: the mask {cause}. Give another, or leave out --mask.")
    return mask


def check_maps(path: PathLike, space: Space) -> None:
    """Fail now, from the header, if `read_maps` would fail later."""
    _check_fits(open_maps(path, space), space)


def check_meshes(paths: Sequence[str], space: Space, template: str | None) -> list[Mesh]:
    """Those for a space, failing now if the user's do not fit it."""
    meshes = read_meshes(paths, space.mesh_sizes, template)
    if paths and space.mesh_sizes:
        space.edges(meshes)
    return meshes


def _check_fits(scan: Scan, space: Space) -> None:
    if not space.accepts(scan.space):
        raise DataError(
            f"{scan.path}: holds {scan.space.describe()}, not {space.describe()}."
            + scan.space.name_unshared(space)
        )


def _onto(scan: Scan, space: Space) -> Array:
    _check_fits(scan, space)
    return np.nan_to_num(load(scan, Region.whole(space)), copy=False, posinf=0, neginf=0)
