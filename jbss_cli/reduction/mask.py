"""Choose the voxels to read, from a given mask, fMRIPrep's masks, or the scans themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from jbss_cli.errors import DataError, attempt, refuse, successes
from jbss_cli.io.maps import mask_onto, read_mask
from jbss_cli.io.regions import Region
from jbss_cli.io.spaces import Grid
from jbss_cli.linalg import Array
from jbss_cli.plan.cleaning import OpenRun
from jbss_cli.plan.plan import Plan
from jbss_cli.plan.resolve import Inputs
from jbss_cli.plan.sources import with_names_of
from jbss_cli.reduction.brain import Brain, find_brain, without_eyes
from jbss_cli.reduction.coverage import TOO_LITTLE, nearly_everyone_has
from jbss_cli.runtime import Runtime

NOTHING = np.zeros(0, int)

_A_BOX = 0.95
_SMALLEST_HEAD = 4000
"""Voxels. A smaller grid may well be all brain."""


@dataclass(frozen=True, eq=False)
class Reach:
    """What to read of one subject."""

    region: Region
    lacks: Array
    """Those of the region's features that they are already known not to have."""
    coverage: float = 1.0


def reaches(plan: Plan, inputs: Inputs, runtime: Runtime, *, reads_on: bool = True) -> list[Reach]:
    """If the caller `reads_on`, damaged scans are passed over, to be listed with those it finds."""
    space, given, progress = inputs.space, inputs.mask, runtime.progress
    if plan.reading.temporal:
        task = partial(attempt, _own_region, given, plan.reading.mask)
        return [Reach(own, NOTHING) for own in successes(runtime.workers.map(task, inputs.runs))]
    if given and not given.space.matches(space) and space.grid:
        progress.notice("The mask is on another grid, and was resampled.")
    if given or not space.grid:
        mask = mask_onto(given, space, plan.reading.mask) if given else np.ones(space.size, bool)
        return [Reach(Region(space, mask), NOTHING)] * len(plan.subjects)

    votes, heads, packed, problems = np.zeros(space.size, np.int32), 0, {}, []
    outcomes = runtime.workers.map(partial(attempt, _brain, space.grid), inputs.runs)
    for index, found in enumerate(progress.track("mask", outcomes, len(inputs.runs))):
        if isinstance(found, DataError):
            problems.append(found)
            continue
        votes += found.inside
        heads += found.in_a_head
        packed[index] = np.packbits(
            [found.usable if found.is_rough else found.inside, found.usable], axis=1
        )
    if not (reads_on and packed) or plan.geometry.mask == "brain masks":
        refuse(problems)
    typical = 2 * votes >= len(packed)
    if 2 * heads > len(packed) and typical.any():
        typical = without_eyes(space.grid, typical)
    if typical.mean() > _A_BOX and space.size >= _SMALLEST_HEAD and min(space.grid.shape) > 1:
        progress.notice(
            "No background was found, so the whole grid is used. If it has one, give --mask."
        )

    lacks, coverage = [NOTHING] * len(inputs.runs), np.ones(len(inputs.runs))
    for index, bits in packed.items():
        inside, usable = np.unpackbits(bits, axis=1, count=space.size)[:, typical].astype(bool)
        lacks[index], coverage[index] = np.flatnonzero(~usable), inside.sum() / max(len(inside), 1)
    staying = np.flatnonzero(coverage >= TOO_LITTLE)
    kept = nearly_everyone_has(int(typical.sum()), [lacks[i] for i in staying], coverage[staying])
    if not kept.any():
        worst = plan.subjects[int(coverage.argmin())].name
        raise DataError(f"No voxel is inside most subjects' brains; check {worst}, or give --mask.")
    if lost := np.count_nonzero(~kept):
        progress.notice(f"Dropped {lost:,} voxels that too many subjects lack.")
    region, places = Region(space, typical).narrowed(kept), np.cumsum(kept) - 1
    return [Reach(region, places[own[kept[own]]], float(c)) for own, c in zip(lacks, coverage)]


def _own_region(given: Region | None, mask_path: str | None, runs: Sequence[OpenRun]) -> Region:
    """For the temporal domain, where subjects need not share a space."""
    space = runs[0].scan.space
    if given:
        if space.placed:
            return Region(space, mask_onto(given, space, mask_path))
        return Region(with_names_of(space, given.space), given.mask)
    if not space.grid:
        return Region.whole(space)
    found = _brain(space.grid, runs)
    inside = found.inside & found.usable
    return Region(space, without_eyes(space.grid, inside) if found.in_a_head else inside)


def _brain(grid: Grid, runs: Sequence[OpenRun]) -> Brain:
    if paths := [each.run.brain_mask for each in runs if each.run.brain_mask]:
        inside = np.logical_and.reduce([read_mask(path, grid) for path in paths])
        return Brain(inside, inside)
    return find_brain(grid, runs[0])
