"""A result's maps, and the painter that suits their space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jbss_cli.analysis.naming.anatomy import lies_in_mni
from jbss_cli.io.maps import check_meshes, open_maps, read_maps
from jbss_cli.io.meshes import Mesh, mesh_for, standard_mesh
from jbss_cli.io.regions import Region
from jbss_cli.linalg import Array, standardise
from jbss_cli.report.painter import Painter, ProfilePainter
from jbss_cli.report.slices import Slicer
from jbss_cli.report.surfaces import SurfacePainter
from jbss_cli.results.read import Result

PAGE_PIXELS = 176
_MOST_AVERAGED = 50


@dataclass(frozen=True)
class Scene:
    painter: Painter
    group: Array
    of_subject: Callable[[str], Array]
    what: str = "map"

    @classmethod
    def of_samples(cls, result: Result, meshes: Sequence[Mesh], pixels: int = PAGE_PIXELS) -> Scene:
        """The components themselves: maps, or in the temporal domain time courses."""
        if result.temporal:
            painter: Painter = ProfilePainter(result.region, "time point")
            return cls(painter, result.group_matrix, result.matrix, "time course")
        painter = _painter(result, result.region, result.array("mean_image"), meshes, pixels)
        return cls(painter, result.group_matrix, result.best_matrix)

    @classmethod
    def of(cls, result: Result, meshes: Sequence[Mesh], pixels: int = PAGE_PIXELS) -> Scene:
        """On a brain if that can be done: in the temporal domain, where subjects share a space."""
        if not (result.temporal and result.plan.geometry.description and result.mixing_maps):
            return cls.of_samples(result, meshes, pixels)
        paths, labels = result.mixing_maps, sorted(result.labels)
        space = open_maps(paths[labels[0]]).space
        chosen = labels[:: -(-len(labels) // _MOST_AVERAGED)]
        total, count = np.zeros((2, result.record.n_components, space.size), np.float32)
        for label in chosen:
            maps = read_maps(paths[label], space)
            total += maps / np.sqrt(np.square(maps).mean(axis=1, keepdims=True))
            count += maps != 0
        region = Region(space, 2 * count[0] > len(chosen))
        if region.size < 2:
            return cls.of_samples(result, meshes, pixels)
        return cls(
            _painter(result, region, None, meshes, pixels),
            standardise(total[:, region.mask] / count[:1, region.mask]),
            lambda label: standardise(read_maps(paths[label], space)[:, region.mask]),
        )


def meshes_for(result: Result, paths: Sequence[str] = ()) -> list[Mesh]:
    """Those given now, or else those given to the run, if they are still there."""
    earlier = [path for path in result.record.options.get("mesh", ()) if Path(path).exists()]
    if not (paths := paths or earlier):
        return []
    return check_meshes(paths, result.region.space, result.plan.geometry.template)


def _painter(
    result: Result, region: Region, mean_image: Array | None, meshes: Sequence[Mesh], pixels: int
) -> Painter:
    space, template = region.space, result.plan.geometry.template
    if grid := space.grid:
        in_mni = lies_in_mni(grid, region.mask, template)
        return Slicer(grid, np.flatnonzero(region.mask), mean_image, in_mni, pixels)
    found = [
        (own, mesh)
        for own in space.cortices()
        if (
            mesh := mesh_for(meshes, own.n_vertices, own.side)
            or standard_mesh(own.n_vertices, own.side, template, inflated=True)
        )
    ]
    if len(found) == len(space.cortices()) and (found or space.subcortex()):
        return SurfacePainter(region, found, pixels * 5 // 4)
    return ProfilePainter(region, "location")
