"""Checked subjects, and what the options make of them before any is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from jbss_cli.algorithms.table import check_shape, subject_order
from jbss_cli.errors import attempt, refuse, successes
from jbss_cli.io.spaces import Columns, Space
from jbss_cli.linalg import Array
from jbss_cli.options import DEFAULT_COMPONENTS, Method, Options
from jbss_cli.prepare.budget import Budget, reading_bytes
from jbss_cli.prepare.inputs import Subject, shared_space
from jbss_cli.prepare.load import Region
from jbss_cli.prepare.mask import group_region, own_region
from jbss_cli.prepare.order import check_ranks
from jbss_cli.prepare.reduce import Recipe
from jbss_cli.progress import Progress
from jbss_cli.workers import Workers

_AUTO_FIRST_GUESS = 30
_ANY_NUMBER = 2**62


@dataclass(frozen=True)
class Plan:
    regions: Sequence[Region]
    """What to read of each subject; the same for all in the spatial domain."""
    coverage: Sequence[float]
    n_components: int
    """As asked for, or a guess until the data has been seen."""
    reading_bytes: int
    """For one subject at a time."""
    resident_bytes: int
    """For all the reduced subjects; zero if they go to disk."""


@dataclass(frozen=True)
class Study:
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

    @property
    def space(self) -> Space:
        """Where the components will lie."""
        if self.temporal:
            return Columns(self.subjects[0].n_kept)
        scans = [scan for subject in self.subjects for scan in subject.scans]
        return shared_space(scans, self.options.reading, self.given)

    @cached_property
    def budget(self) -> Budget:
        return Budget.of(self.options.resources)

    def order(self, n_components: int, method: Method | None = None) -> int:
        """Principal components per subject. Without a method, enough for any."""
        given = self.options.preparation.subject_components
        return subject_order(
            method or Method(), len(self.subjects) if method else 2, n_components, given
        )

    def recipe(self, subject: Subject, n_components: int) -> Recipe:
        """The same for every algorithm, so that one entry of the work folder serves them all."""
        return Recipe(
            min(self.order(n_components), self._max_rank(subject)),
            self.temporal,
            float(self.options.cleaning.smooth),
            self.options.preparation.normalise,
            self._may_be_reduced(subject),
        )

    def plan(self) -> Plan:
        """Choose the voxels and the storage, refusing at each step what is known not to work."""
        subjects, budget, resources = self.subjects, self.budget, self.options.resources
        asked = self.options.preparation.n_components
        guess = _AUTO_FIRST_GUESS if asked == "auto" else asked or DEFAULT_COMPONENTS
        least = asked if isinstance(asked, int) else 1
        ranks = [self._max_rank(subject) for subject in subjects]
        check_ranks(subjects, ranks, least)
        orders = [min(self.order(guess), rank) for rank in ranks]
        solving = self.check_solving(min(guess, *ranks), max(orders))
        budget.check_reading(subjects, [reading_bytes(each.scans, 0, 0) for each in subjects])
        if self.method:
            check_shape(self.method, len(subjects), least, _ANY_NUMBER)

        regions, coverage = self._regions()
        n_samples = subjects[0].n_kept if self.temporal else regions[0].size
        if self.method:
            check_shape(self.method, len(subjects), least, n_samples)
        needs = [
            reading_bytes(s.scans, r.size, order) for s, r, order in zip(subjects, regions, orders)
        ]
        budget.check_reading(subjects, needs)
        # Twice over, since dropping a voxel makes a second copy.
        resident = 2 * (sum(orders) + 2 * len(orders)) * n_samples * 4
        shared = resources.scheduler or resources.work_dir
        in_memory = not shared and budget.holds(resident, max(solving, *needs))
        return Plan(regions, coverage, guess, max(needs), resident if in_memory else 0)

    def check_solving(self, n_components: int, order: int) -> int:
        method = self.method or Method()
        return self.budget.check_solving(method, len(self.subjects), n_components, order)

    def _may_be_reduced(self, subject: Subject) -> bool:
        asked = self.options.preparation.n_components
        plain = len(subject.runs) == 1 and not subject.runs[0].cleaner.projects
        most = asked if isinstance(asked, int) else DEFAULT_COMPONENTS
        return plain and not self.temporal and subject.n_kept <= most

    def _max_rank(self, subject: Subject) -> int:
        """As far as the headers tell."""
        if self._may_be_reduced(subject):
            return subject.n_kept
        return sum(run.cleaner.max_rank for run in subject.runs)

    def _regions(self) -> tuple[Sequence[Region], Sequence[float]]:
        subjects, reading = self.subjects, self.options.reading
        if self.temporal:
            _check_same_moments(subjects)
            task = partial(attempt, partial(own_region, reading=reading, given=self.given))
            return successes(self.workers.map(task, subjects)), [1.0] * len(subjects)
        region, coverage = group_region(subjects, reading, self.given, self.workers, self.progress)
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
