"""Reduce subjects within the memory bound: in memory, in scratch files, or in a work folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from jbss_cli.algorithms.solve import check_limits, check_shape, subject_order
from jbss_cli.errors import attempt, successes
from jbss_cli.io.atomic import temporary_folder
from jbss_cli.io.processes import for_tables
from jbss_cli.linalg import Array
from jbss_cli.options import Method
from jbss_cli.plan.cleaning import OpenRun
from jbss_cli.plan.plan import Plan
from jbss_cli.plan.resolve import Inputs
from jbss_cli.reduction.budget import Budget, disk_backed, reading_bytes
from jbss_cli.reduction.cache import Cache, Scratch, entry_key, put_away
from jbss_cli.reduction.mask import Reach, reaches
from jbss_cli.reduction.order import check_ranks
from jbss_cli.reduction.subject import Recipe, Reduced, reduce_subject
from jbss_cli.runtime import Runtime

_AUTO_FIRST_GUESS = 30

type Job = tuple[Sequence[OpenRun], Reach, Recipe]


@dataclass(frozen=True)
class Precedent:
    """What an earlier run's data decided, for reducing scans as it did."""

    normalised: Sequence[bool]
    """For each subject."""
    missing: Sequence[Array] | None = None
    """Features that each is known to lack. If given, no subject or feature is dropped anew."""
    at_face_value: bool = False
    """Format 1 took blank volumes for data, and smoothed into constant voxels."""


@dataclass(frozen=True)
class Reader:
    runtime: Runtime
    jobs: list[Job]
    """For each subject."""
    ranks: Sequence[int]
    """As far as the headers tell."""
    n_components: int
    """That the jobs allow for: as asked, or a guess until the data has been seen."""
    free_bytes: int
    at_once: int
    cache: Cache | None
    scratch: Scratch | None
    reduced: dict[int, Reduced] = field(default_factory=dict)
    reused: set[int] = field(default_factory=set)

    def read(
        self, indices: Sequence[int], *, order: int | None = None, normalise: bool | None = None
    ) -> None:
        """Fill `reduced` for these subjects. A change to their recipes holds for later reads."""
        for index in indices:
            runs, reach, recipe = self.jobs[index]
            if order is not None:
                recipe = replace(recipe, order=min(order, self.ranks[index]))
            if normalise is not None:
                recipe = replace(recipe, normalise=normalise)
            self.jobs[index] = runs, reach, recipe
        task, jobs = (
            partial(attempt, _reduce, self.cache, self.scratch),
            [self.jobs[k] for k in indices],
        )
        paths = [own.scan.path for runs, _, _ in jobs for own in runs]
        workers = for_tables(paths, self.runtime.workers, self.free_bytes) or self.runtime.workers
        outcomes = workers.map(task, jobs, self.at_once)
        done = successes(self.runtime.progress.track("read", outcomes, len(jobs)))
        for index, (reduced, was_there) in zip(indices, done):
            self.reduced[index] = reduced
            (self.reused.add if was_there else self.reused.discard)(index)


def order_for_any(plan: Plan, n_components: int) -> int:
    """Enough principal components for any method, so that one entry of the cache serves all."""
    return subject_order(Method(), 2, n_components, plan.reduction.subject_components)


def check_solving(plan: Plan, runtime: Runtime, n_components: int, order: int) -> int:
    budget, n_datasets = Budget(runtime.memory), len(plan.subjects)
    if plan.reference:
        return budget.check_following(n_datasets, n_components, order)
    return budget.check_solving(plan.method or Method(), n_datasets, n_components, order)


@contextmanager
def open_reader(
    plan: Plan, inputs: Inputs, runtime: Runtime, near: Path, precedent: Precedent | None
) -> Iterator[Reader]:
    """Choose the voxels and the storage, refusing at each step what is known not to work."""
    subjects, budget, fixed = plan.subjects, Budget(runtime.memory), plan.reduction.fixed
    usual = plan.reduction.expected
    guess = _AUTO_FIRST_GUESS if plan.reduction.n_components == "auto" else usual
    ranks = [
        subject.n_kept if subject.may_be_reduced else sum(each.max_rank for each in runs)
        for subject, runs in zip(subjects, inputs.runs)
    ]
    check_ranks(plan, ranks, fixed or 1)
    if plan.method and plan.reduction.n_components != "auto":
        check_limits(plan.method, len(subjects), min(usual, *ranks))
    orders = [min(order_for_any(plan, guess), rank) for rank in ranks]
    solving = check_solving(plan, runtime, min(guess, *ranks), max(orders))
    scans = [[each.scan for each in runs] for runs in inputs.runs]
    budget.check_reading(subjects, [reading_bytes(own, 0, 0) for own in scans])

    reach = reaches(plan, inputs, runtime)
    n_samples = inputs.space.size if plan.reading.temporal else reach[0].region.size
    if plan.method:
        check_shape(plan.method, len(subjects), fixed or 1, n_samples)
    halves = plan.reduction.personalise
    kept = [order * (3 if halves or plan.reading.temporal else 1) for order in orders]
    needs = list(map(reading_bytes, scans, (own.region.size for own in reach), kept))
    budget.check_reading(subjects, needs)
    # Twice over, since dropping a voxel makes a second copy.
    resident = 2 * (sum(kept) + 2 * len(orders)) * n_samples * 4
    in_memory = not runtime.shares_files and budget.holds(resident, max(solving, *needs))
    free = budget.room - resident * in_memory

    jobs: list[Job] = []
    for index, (subject, own, order) in enumerate(zip(subjects, reach, orders)):
        recipe = Recipe(
            order, plan.reading.temporal, plan.reduction.normalise, subject.may_be_reduced, usual
        )
        recipe = replace(recipe, halves=halves)
        if precedent:
            recipe = replace(
                recipe, normalise=precedent.normalised[index], at_face_value=precedent.at_face_value
            )
            own = replace(own, lacks=precedent.missing[index]) if precedent.missing else own
        jobs.append((inputs.runs[index], own, recipe))
    with _caches(runtime, in_memory, near) as caches:
        yield Reader(runtime, jobs, ranks, guess, free, free // max(needs), *caches)


@contextmanager
def _caches(
    runtime: Runtime, in_memory: bool, near: Path
) -> Iterator[tuple[Cache | None, Scratch | None]]:
    """The work folder, if there is one, and scratch files, unless all fits in memory."""
    if in_memory:
        yield None, None
        return
    parent = Path(runtime.work_dir).resolve() if runtime.work_dir else disk_backed(near)
    with temporary_folder(parent) as folder:
        yield Cache(parent / "reduced") if runtime.work_dir else None, Scratch(folder)


def _reduce(cache: Cache | None, scratch: Scratch | None, job: Job) -> tuple[Reduced, bool]:
    if cache:
        return cache.keep(entry_key(*job), partial(reduce_subject, *job))
    return put_away(scratch, reduce_subject(*job)), False
