"""Reduce every subject of a study, and settle the samples and the number of components."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError, attempt, successes
from jbss_cli.io.atomic import temporary_folder
from jbss_cli.io.spaces import Columns
from jbss_cli.linalg import Array
from jbss_cli.options import Method
from jbss_cli.prepare.budget import disk_backed
from jbss_cli.prepare.cohort import Cohort, assemble
from jbss_cli.prepare.inputs import Subject
from jbss_cli.prepare.load import Region
from jbss_cli.prepare.mask import name_poor_coverage
from jbss_cli.prepare.order import check_ranks, choose_order
from jbss_cli.prepare.reduce import Recipe, Reduced, reduce_subject
from jbss_cli.prepare.shelf import Shelf, entry_key
from jbss_cli.prepare.study import Plan, Study


@dataclass(frozen=True)
class Prepared:
    study: Study
    regions: Sequence[Region]
    coverage: Sequence[float]
    dropped: Array | None
    """Features that some subject lacks; None in the temporal domain."""
    reduced: Sequence[Reduced]
    n_reused: int
    n_components: int
    memory: int
    scratch: Shelf | None

    @property
    def samples(self) -> Region:
        if self.dropped is None:
            return Region.whole(Columns(self.study.subjects[0].n_kept))
        return self.regions[0].narrowed(~np.isin(np.arange(self.regions[0].size), self.dropped))

    def cohort(self, method: Method | None) -> Cohort:
        """With as many principal components as the method takes."""
        study, order = self.study, self.study.order(self.n_components, method)
        cohort = assemble(
            self.reduced, self.dropped, order, study.workers, self.memory, self.scratch
        )
        ranks = [each.whitened.shape[0] for each in cohort.reduced]
        check_ranks(study.subjects, ranks, self.n_components)
        return cohort


@contextmanager
def prepare(study: Study, near: Path) -> Iterator[Prepared]:
    """Scratch files, if they are needed, live in or near `near` until the block ends."""
    plan, progress = study.plan(), study.progress
    memory = study.budget.room - plan.resident_bytes
    with _shelves(study, plan, near) as (shelf, scratch):

        def reduce_all(n_components: int) -> tuple[list[Reduced], int]:
            jobs = [
                (subject, region, study.recipe(subject, n_components))
                for subject, region in zip(study.subjects, plan.regions)
            ]
            task = partial(attempt, _reduce, shelf)
            outcomes = study.workers.map(task, jobs, memory // plan.reading_bytes)
            done = successes(progress.track("read", outcomes, len(jobs)))
            return [reduced for reduced, _ in done], sum(reused for _, reused in done)

        reduced, n_reused = reduce_all(plan.n_components)
        size = choose_order(study.options.preparation, study.subjects, reduced, progress)
        if size > plan.n_components:
            study.check_solving(size, study.order(size))
            reduced, n_reused = reduce_all(size)
        if n_reused:
            progress.notice(f"Reused {n_reused} of {len(reduced)} subjects from the work folder.")
        if any(each.kept_means for each in reduced):
            progress.notice(
                "The data is already reduced to its components, so it keeps voxel means."
            )
        coverage, dropped = (plan.coverage, None) if study.temporal else _drop(study, plan, reduced)
        yield Prepared(
            study, plan.regions, coverage, dropped, reduced, n_reused, size, memory, scratch
        )


@contextmanager
def _shelves(study: Study, plan: Plan, near: Path) -> Iterator[tuple[Shelf | None, Shelf | None]]:
    """Where reduced subjects go, and where this run's own copies do; None is memory."""
    if plan.resident_bytes:
        yield None, None
        return
    work_dir = study.options.resources.work_dir
    parent = Path(work_dir).resolve() if work_dir else disk_backed(near)
    with temporary_folder(parent) as folder:
        scratch = Shelf(folder, durable=False)
        yield Shelf(parent / "reduced", durable=True) if work_dir else scratch, scratch


def _reduce(shelf: Shelf | None, job: tuple[Subject, Region, Recipe]) -> tuple[Reduced, bool]:
    if shelf is None:
        return reduce_subject(*job), False
    key = entry_key(*job) if shelf.durable else uuid.uuid4().hex
    return shelf.keep(key, partial(reduce_subject, *job))


def _drop(study: Study, plan: Plan, reduced: Sequence[Reduced]) -> tuple[list[float], Array]:
    """Each subject's coverage now that all has been read, and the features that any lacks."""
    lacking = np.zeros(plan.regions[0].size, int)
    for each in reduced:
        lacking[each.dropped] += 1
    typical = 2 * lacking <= len(reduced)
    shares = [1 - typical[each.dropped].sum() / max(typical.sum(), 1) for each in reduced]
    worst = name_poor_coverage(study.subjects, shares, study.progress)
    if count := np.count_nonzero(lacking):
        study.progress.notice(
            f"Dropped {count:,} voxels that are constant or not finite in some subjects."
        )
    if study.excluded is not None:
        lacking[study.excluded] += 1
    if np.count_nonzero(lacking == 0) < 2:
        raise DataError(f"No voxels vary in every subject. Check {worst}, and the mask.")
    return [float(a * b) for a, b in zip(plan.coverage, shares)], np.flatnonzero(lacking)
