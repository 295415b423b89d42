"""From the files a user names to reduced subjects and the number of components."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from jbss_cli.algorithms.table import check_shape, subject_order
from jbss_cli.errors import DataError, attempt, refuse, successes
from jbss_cli.io.atomic import temporary_folder
from jbss_cli.io.spaces import Columns
from jbss_cli.linalg import Array
from jbss_cli.options import DEFAULT_COMPONENTS, Method, Options
from jbss_cli.prepare.budget import Budget, disk_backed, reading_bytes
from jbss_cli.prepare.cohort import Cohort, assemble
from jbss_cli.prepare.inputs import Subject
from jbss_cli.prepare.load import Region
from jbss_cli.prepare.mask import group_region, name_poor_coverage, own_region
from jbss_cli.prepare.order import estimate_order
from jbss_cli.prepare.reduce import Recipe, Reduced, reduce_subject
from jbss_cli.prepare.shelf import Shelf, entry_key
from jbss_cli.progress import Progress
from jbss_cli.workers import Workers

_AUTO_FIRST_GUESS = 30


@dataclass(frozen=True)
class Study:
    """Checked subjects, and the means to work on them."""

    subjects: Sequence[Subject]
    given: Region | None
    options: Options
    workers: Workers
    progress: Progress
    method: Method | None
    """None where no algorithm will run, so that none of their limits apply."""
    excluded: Array | None = None
    """Features of `given` to drop whatever the data."""

    @property
    def temporal(self) -> bool:
        return self.options.reading.domain == "temporal"


@dataclass(frozen=True)
class Prepared:
    study: Study
    regions: Sequence[Region]
    """What was read of each subject; the same for all in the spatial domain."""
    coverage: Sequence[float]
    reduced: Sequence[Reduced]
    n_reused: int
    n_components: int
    estimates: Sequence[int]
    dropped: Array | None
    """Features that some subject lacks; None in the temporal domain."""
    memory: int
    scratch: Shelf | None

    @property
    def samples(self) -> Region:
        if self.dropped is None:
            return Region.whole(Columns(self.study.subjects[0].n_kept))
        return self.regions[0].narrowed(~np.isin(np.arange(self.regions[0].size), self.dropped))

    def cohort(self, method: Method | None) -> Cohort:
        """With as many principal components as the method takes."""
        study = self.study
        given = study.options.preparation.subject_components
        order = _two_stage(self.n_components, given)
        if method:
            order = subject_order(method, len(self.reduced), self.n_components, given)
        cohort = assemble(
            self.reduced, self.dropped, order, study.workers, self.memory, self.scratch
        )
        ranks = [each.whitened.shape[0] for each in cohort.reduced]
        _check_ranks(study.subjects, ranks, self.n_components)
        return cohort


@contextmanager
def prepare(study: Study, near: Path) -> Iterator[Prepared]:
    """Reduce every subject. Scratch files, if needed, live in or near `near` until the end."""
    subjects, options, progress = study.subjects, study.options, study.progress
    budget, asked = Budget.of(options.resources), options.preparation.n_components
    ceilings = [_max_rank(subject, study) for subject in subjects]
    if isinstance(asked, int):
        _check_ranks(subjects, ceilings, asked)
    guess = {"auto": _AUTO_FIRST_GUESS, None: DEFAULT_COMPONENTS}.get(asked, asked)  # type: ignore[arg-type]
    assert isinstance(guess, int)
    order = _two_stage(guess, options.preparation.subject_components)
    likely = max(1, min(guess, *ceilings))
    solving = _check_solving(study, budget, likely, min(order, max(ceilings)))
    budget.check_reading(subjects, [reading_bytes(subject.scans, 0, 0) for subject in subjects])
    if study.method:
        check_shape(study.method, len(subjects), likely if isinstance(asked, int) else 1, 2**62)

    regions, coverage = _regions(study)
    n_samples = subjects[0].n_kept if study.temporal else regions[0].size
    if study.method and isinstance(asked, int):
        check_shape(study.method, len(subjects), asked, n_samples)
    needs = [
        reading_bytes(subject.scans, region.size, order)
        for subject, region in zip(subjects, regions)
    ]
    budget.check_reading(subjects, needs)
    # Twice over, since dropping a voxel makes a second copy.
    resident = 2 * sum(min(order, ceiling) + 2 for ceiling in ceilings) * n_samples * 4
    resources = options.resources
    on_disk = (
        resources.scheduler
        or resources.work_dir
        or not budget.holds(resident, max(solving, *needs))
    )

    with ExitStack() as cleanup:
        scratch = shelf = None
        if on_disk:
            parent = Path(resources.work_dir).resolve() if resources.work_dir else disk_backed(near)
            shelf = scratch = Shelf(cleanup.enter_context(temporary_folder(parent)), durable=False)
            if resources.work_dir:
                shelf = Shelf(parent / "reduced", durable=True)
        memory = budget.room - (0 if on_disk else resident)

        def reduce(indices: Sequence[int], order: int) -> list[tuple[Reduced, bool]]:
            jobs = [(subjects[i], regions[i], _recipe(study, subjects[i], order)) for i in indices]
            outcomes = study.workers.map(
                partial(attempt, _reduce, shelf), jobs, memory // max(needs)
            )
            return successes(progress.track("read", outcomes, len(jobs)))

        reduced, reused = map(list, zip(*reduce(range(len(subjects)), order)))
        estimates = [_estimate(each) for each in reduced]
        size = _choose_order(study, reduced, estimates)
        if size > guess:
            order = _two_stage(size, options.preparation.subject_components)
            _check_solving(study, budget, size, order)
            reduced = [each for each, _ in reduce(range(len(subjects)), order)]
        if any(reused):
            progress.notice(f"Reused {sum(reused)} of {len(reused)} subjects from the work folder.")
        if any(each.kept_means for each in reduced):
            progress.notice(
                "The data is already reduced to its components, so it keeps voxel means."
            )
        dropped = None
        if not study.temporal:
            dropped, coverage = _drop(study, regions[0], reduced, coverage)
        yield Prepared(
            study,
            regions,
            coverage,
            reduced,
            sum(reused),
            size,
            estimates,
            dropped,
            memory,
            scratch,
        )


def _two_stage(n_components: int, given: int | None) -> int:
    """Always reduced this far, so that one entry of the work folder serves every algorithm."""
    return subject_order(Method(), 2, n_components, given)


def _check_solving(study: Study, budget: Budget, n_components: int, order: int) -> int:
    return budget.check_solving(study.method or Method(), len(study.subjects), n_components, order)


def _regions(study: Study) -> tuple[Sequence[Region], Sequence[float]]:
    subjects, reading = study.subjects, study.options.reading
    whole = [1.0] * len(subjects)
    if study.temporal:
        _check_same_moments(subjects)
        task = partial(attempt, partial(own_region, reading=reading, given=study.given))
        return successes(study.workers.map(task, subjects)), whole
    region, coverage = group_region(subjects, reading, study.given, study.workers, study.progress)
    return [region] * len(subjects), coverage


def _check_same_moments(subjects: Sequence[Subject]) -> None:
    moments = [tuple(run.cleaner.kept.tobytes() for run in subject.runs) for subject in subjects]
    usual = max(moments, key=moments.count)
    example = subjects[moments.index(usual)]
    refuse(
        f"{subject.scan.name}: its {subject.n_kept} time points are not the {example.n_kept} of "
        f"{example.label}. The temporal domain needs the same ones in everyone: trim the scans, "
        "give --dummy-scans, and do not scrub."
        for subject, own in zip(subjects, moments)
        if own != usual
    )


def _may_be_reduced(subject: Subject, study: Study) -> bool:
    asked = study.options.preparation.n_components
    plain = len(subject.runs) == 1 and not subject.runs[0].cleaner.projects and not study.temporal
    return plain and subject.n_kept <= (asked if isinstance(asked, int) else DEFAULT_COMPONENTS)


def _max_rank(subject: Subject, study: Study) -> int:
    """As far as the headers tell."""
    if _may_be_reduced(subject, study):
        return subject.n_kept
    return sum(run.cleaner.max_rank() for run in subject.runs)


def _recipe(study: Study, subject: Subject, order: int) -> Recipe:
    options = study.options
    return Recipe(
        min(order, _max_rank(subject, study)),
        study.temporal,
        float(options.cleaning.smooth),
        options.preparation.normalise,
        _may_be_reduced(subject, study),
    )


def _reduce(shelf: Shelf | None, job: tuple[Subject, Region, Recipe]) -> tuple[Reduced, bool]:
    if shelf is None:
        return reduce_subject(*job), False
    key = entry_key(*job) if shelf.durable else uuid.uuid4().hex
    return shelf.keep(key, partial(reduce_subject, *job))


def _estimate(reduced: Reduced) -> int:
    whitening = reduced.whitening
    return (
        whitening.rank
        if reduced.kept_means
        else estimate_order(whitening.variances, reduced.max_rank)
    )


def _choose_order(study: Study, reduced: Sequence[Reduced], estimates: Sequence[int]) -> int:
    asked, ranks = study.options.preparation.n_components, [r.whitening.rank for r in reduced]
    _check_ranks(study.subjects, ranks, asked if isinstance(asked, int) else 1)
    if isinstance(asked, int):
        return asked
    wanted = DEFAULT_COMPONENTS
    if asked == "auto":
        wanted = round(float(np.median(estimates)))
        study.progress.notice(
            f"Estimated {wanted} components: the median of the subjects' {min(estimates)} to "
            f"{max(estimates)}."
        )
    if min(ranks) < wanted:
        study.progress.notice(
            f"Using {min(ranks)} components instead of {wanted}: that is the rank of "
            f"{study.subjects[int(np.argmin(ranks))].scan.name}."
        )
    return min(wanted, *ranks)


def _check_ranks(subjects: Sequence[Subject], ranks: Sequence[int], n_components: int) -> None:
    refuse(
        f"{subject.scan.name}: its rank allows at most {rank} components, not {n_components}. "
        "Lower -n, or leave this subject out."
        for subject, rank in zip(subjects, ranks)
        if rank < n_components
    )


def _drop(
    study: Study, region: Region, reduced: Sequence[Reduced], coverage: Sequence[float]
) -> tuple[Array, list[float]]:
    """The features that any subject lacks, and what that does to each subject's coverage."""
    lacking = np.zeros(region.size, int)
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
    return np.flatnonzero(lacking), [float(a * b) for a, b in zip(coverage, shares)]
