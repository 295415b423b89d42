"""Make and write each subject's personal maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from jbss_cli.algorithms.personal import Shrinkage, Smoother, Volumes, personal_maps
from jbss_cli.errors import DataError
from jbss_cli.fit import Fit
from jbss_cli.io.meshes import Mesh
from jbss_cli.io.regions import Region, edges_inside
from jbss_cli.linalg import Array, correlate, standardise
from jbss_cli.reduction.cohort import Cohort
from jbss_cli.reduction.subject import Reduced
from jbss_cli.results import names
from jbss_cli.results.record import Record


@dataclass(frozen=True)
class _Group:
    samples: Region
    maps: Array
    overlap: Array
    own_shares: Array
    """N: how much of one subject's map is in the group's."""
    smoother: Smoother


def write_personal_maps(
    folder: Path, cohort: Cohort, fit: Fit, meshes: Sequence[Mesh], record: Record
) -> Record:
    """Returns the record with each subject's file and shrinkage."""
    samples, runtime, components = cohort.samples, cohort.runtime, fit.components
    maps, shares = fit.reference, np.zeros(cohort.n_components)
    if maps is None:
        maps = components.group_maps
        shares = 1 / np.sqrt(np.maximum(components.scv_sums.sum(axis=1), 1))
    smoother = Smoother.of(_edges(cohort, meshes), samples.size)
    group = _Group(samples, maps, correlate(maps, maps), shares.astype(np.float32), smoother)
    subjects = list(zip(cohort.plan.labels, fit.stacks.reduced, components.demixing))
    each = 4 * samples.size * (8 * cohort.n_components + 4 * fit.stacks.maps.n_dims)
    written = runtime.workers.map(
        partial(_write, folder, group), subjects, max(1, cohort.free_bytes // each)
    )
    found = list(runtime.progress.track("personalise", written, len(subjects)))
    return replace(
        record,
        subjects=tuple(
            replace(
                own, personal=names.personal_maps(own.label, samples.space.suffix), shrinkage=how
            )
            for own, how in zip(record.subjects, found)
        ),
    )


def _edges(cohort: Cohort, meshes: Sequence[Mesh]) -> Array:
    samples, edges = cohort.samples, None
    try:
        edges = samples.space.edges(meshes)
    except DataError as error:
        cohort.runtime.progress.notice(f"Personal maps are not smoothed. {error}")
    return np.zeros((2, 0), int) if edges is None else edges_inside(edges, samples.mask)


def _write(folder: Path, group: _Group, subject: tuple[str, Reduced, Array]) -> Shrinkage:
    label, reduced, demixing = subject
    whitened, samples = reduced.whitened[: demixing.shape[1], :], group.samples
    own = (group.own_shares[:, None] * demixing[:, : len(whitened)]).astype(np.float32) @ whitened
    weights = np.ones(samples.size, np.float32)
    if reduced.weights is not None:
        weights *= reduced.weights[:, :][0] / np.median(reduced.weights[:, :])
    weights[reduced.missing] = 0
    axes, triangle = np.linalg.qr(reduced.whitening.backward[:, : len(whitened)])
    rows = (triangle / np.abs(triangle).max()).astype(np.float32) @ whitened
    rows *= weights
    assert reduced.halves is not None
    halves = zip(np.split(reduced.half_axes, [len(axes) // 2]), np.split(reduced.halves[:, :], 2))
    maps, shrinkage = personal_maps(
        Volumes(axes, rows), [Volumes(*half) for half in halves], weights,
        standardise(group.maps - own), group.overlap, group.smoother,
    )  # fmt: skip
    maps[:, reduced.missing] = 0
    samples.space.write(
        folder / names.personal_maps(label, samples.space.suffix), maps, samples.mask
    )
    return shrinkage
