"""Suggest a kind and a name for each of a result's components."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming import verdict
from jbss_cli.analysis.naming.anatomy import STEP_MM, anatomy, lies_in_grey_matter, lies_in_mni
from jbss_cli.analysis.naming.evidence import (
    Evidence,
    energy_shares,
    of_time_courses,
    of_tissues,
    rim,
)
from jbss_cli.analysis.naming.networks import match_networks
from jbss_cli.analysis.naming.templates import Templates
from jbss_cli.analysis.naming.verdict import Match, Suggestion
from jbss_cli.io.meshes import Mesh, mesh_for, standard_mesh
from jbss_cli.linalg import Array, evenly
from jbss_cli.results.read import Result

_MOST_SAMPLES = 12_000
_ENOUGH_BRAIN = 0.4


def suggest(
    measures: Measures, templates: Templates | None = None, meshes: Sequence[Mesh] = ()
) -> list[Suggestion]:
    result, size = measures.result, measures.result.record.n_components
    region, maps = result.region, result.group_matrix
    samples = evenly(region.size, _MOST_SAMPLES)
    shares, places = energy_shares(maps[:, samples]), _mni_places(result, meshes)
    found = of_time_courses(measures)
    if grid := region.space.grid:
        if places is not None:
            found |= of_tissues(shares, places[:, samples])
        if (edge := rim(grid, region.mask, samples, places is not None)) is not None:
            found["edge"] = shares @ edge
    evidence = [Evidence(**{key: float(v[n]) for key, v in found.items()}) for n in range(size)]

    if result.record.above_chance is False:
        return [Suggestion("unsure", "the result is not above chance", each) for each in evidence]
    matches: Sequence[Match | None] = [None] * size
    why_not = (
        "is not known to be in MNI space" if region.space.placed else "has no place in the brain"
    )
    if templates:
        matches = templates.match(maps, region, samples)
    elif places is not None:
        inside = np.isfinite(places[0, samples])
        if grid:
            inside = anatomy().at(anatomy().depth, places[:, samples]) > STEP_MM
        volume = inside.mean() * region.size * grid.zooms.prod() if grid else np.inf
        why_not = "too little of the brain is covered"
        if volume >= _ENOUGH_BRAIN * np.count_nonzero(anatomy().depth > STEP_MM) * STEP_MM**3:
            known = np.isfinite(places[0, samples])
            own = energy_shares(maps[:, samples][:, known])
            matches = match_networks(
                maps[:, samples][:, known],
                own,
                places[:, samples][:, known],
                inside[known],
                has_depths=bool(grid or region.space.subcortex()),
            )
    return verdict.suggest(evidence, matches, why_not)


def inherit(own: Sequence[Suggestion], names: Sequence[tuple[str | None, str]]) -> list[Suggestion]:
    """With the reference's names and kinds, where it has any."""
    return [
        replace(each, name=name, kind=kind, reason="follows the reference")
        if name or kind == "artefact"
        else each
        for each, (name, kind) in zip(own, names)
    ]


def _mni_places(result: Result, meshes: Sequence[Mesh]) -> Array | None:
    """3×T coordinates of the samples, with NaN for the vertices that a coarser mesh lacks."""
    space, mask, template = result.region.space, result.region.mask, result.plan.geometry.template
    if grid := space.grid:
        return grid.millimetres(mask) if lies_in_mni(grid, mask, template) else None
    places = np.full((3, space.size), np.nan)
    for cortex in space.cortices():
        mesh = mesh_for(meshes, cortex.n_vertices, cortex.side)
        if not (mesh and lies_in_grey_matter(mesh.points.T)):
            mesh = standard_mesh(cortex.n_vertices, cortex.side, template, inflated=False)
        if not mesh:
            return None
        has = cortex.vertices < len(mesh.points)
        places[:, cortex.features[has]] = mesh.points[cortex.vertices[has]].T
    if voxels := space.subcortex():
        places[:, voxels.features] = voxels.grid.millimetres_of(voxels.voxels)
    return places[:, mask] if space.cortices() else None
