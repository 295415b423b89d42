"""truth.h5: each simulated subject's mixing matrix and sources, by name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.damage import damage_named
from jbss_cli.io.hdf5_files import create_file, open_file
from jbss_cli.io.spaces import Grid, Space
from jbss_cli.linalg import Array

FORMAT_VERSION = 1


@contextmanager
def create_truth(path: Path, grid: Grid, mask: Array, record: dict[str, Any]) -> Iterator[Any]:
    """Yields the open file, to take `mixing/<name>` (M×N) and `sources/<name>` (N×T)."""
    with create_file(path) as file:
        file.attrs.update(format_version=FORMAT_VERSION, simulation=json.dumps(record, default=str))
        file["mask"] = grid.volume(mask).astype(np.uint8)
        file["affine"] = grid.affine
        yield file


@dataclass(frozen=True)
class Truth:
    path: Path
    mixing: dict[str, Array]
    grid: Grid
    mask: Array
    """3D. The sources' columns are `volume[mask]`."""

    @classmethod
    def read(cls, path: Path) -> Truth:
        with damage_named(path), open_file(path) as file:
            if not {"mixing", "sources", "mask"} <= set(file):
                raise DataError(f"{path}: not a truth.h5 written by `jbss hybrid`.")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise DataError(f"{path}: written by a later jbss. Upgrade to read it.")
            mixing = {name: stored[()] for name, stored in file["mixing"].items()}
            mask = file["mask"][()] > 0
            return cls(path, mixing, Grid(mask.shape, file["affine"][()]), mask)

    @property
    def n_components(self) -> int:
        return next(iter(self.mixing.values())).shape[1]

    def sources(self, name: str) -> Array:
        with damage_named(self.path), open_file(self.path) as file:
            return file["sources"][name][()]

    def columns_for(self, space: Space) -> Array:
        """For each feature of a space, its column of the sources, or −1."""
        if space.grid and self.grid.matches(space):
            lookup = np.full(self.grid.shape, -1)
            lookup[self.mask] = np.arange(self.mask.sum())
            return lookup.ravel(order="F")[space.grid.positions_in(self.grid)]
        if not space.grid and space.size == self.mask.sum():
            return np.arange(space.size)
        raise DataError(f"{self.path}: is for {self.grid.describe()}, not {space.describe()}.")
