"""The Plan: everything that is decided before any data is read, as one plain value."""

from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Literal

import numpy as np

from jbss_cli.linalg import Array
from jbss_cli.options import Cleaning, Method, Reading, Reduction, Selection


def file_name(path: str) -> str:
    """Of a path saved on any system."""
    return PureWindowsPath(path).name


@dataclass(frozen=True)
class Source:
    path: str
    member: str = ""
    """Tells apart the scans of a file that holds several."""
    partner: str | None = None
    """The right hemisphere, where `path` is the left."""
    time_axis: int | None = None
    voxel_order: str | None = None
    """The layout of a matrix, where its values had to settle it."""

    @property
    def file(self) -> str:
        return file_name(self.name)

    @property
    def name(self) -> str:
        return f"{self.path}{{{self.member}}}" if self.member else self.path


@dataclass(frozen=True)
class Regressors:
    kind: str
    """A step of --denoise, or `given`."""
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Run:
    """One scan, and what is done to it."""

    source: Source
    n_volumes: int
    skipped: int = 0
    """Leading volumes that go before anything else."""
    scrubbed: tuple[int, ...] = ()
    """Counted from the start of the file."""
    tr: float | None = None
    stated_tr: float | None = None
    """By the sidecar or header, which --tr overrules."""
    table: str | None = None
    regressors: tuple[Regressors, ...] = ()
    detrend: bool = False
    high_pass: float | None = None
    low_pass: float | None = None
    smooth: float = 0.0
    resampled: bool | None = False
    """None where format 1 did not record it."""
    brain_mask: str | None = None
    n_blank: int = 0
    """Of the scrubbed volumes, those that another program had zeroed; known only after reading."""

    @property
    def kept(self) -> Array:
        volumes = np.arange(self.skipped, self.n_volumes)
        return np.setdiff1d(volumes, self.scrubbed) if self.scrubbed else volumes

    @property
    def n_kept(self) -> int:
        return self.n_volumes - self.skipped - len(self.scrubbed)

    def without_blanks(self, volumes: Array) -> Run:
        scrubbed = tuple(np.union1d(self.scrubbed, volumes).astype(int).tolist())
        return replace(self, scrubbed=scrubbed, n_blank=self.n_blank + len(volumes))

    @property
    def minutes(self) -> float | None:
        return self.tr and self.n_kept * self.tr / 60

    @property
    def filters(self) -> bool:
        return bool(self.high_pass or self.low_pass)

    @property
    def is_cleaned(self) -> bool:
        """Over time, beyond losing its first volumes and its mean."""
        return bool(self.regressors or self.detrend or self.filters or self.scrubbed)


@dataclass(frozen=True)
class Subject:
    """One dataset: a scan, or several runs end to end."""

    label: str
    runs: tuple[Run, ...]
    may_be_reduced: bool = False
    """It has no more observations than components, as square mixtures do."""

    @classmethod
    def of(
        cls, label: str, runs: tuple[Run, ...], reading: Reading, reduction: Reduction
    ) -> Subject:
        plain = len(runs) == 1 and not runs[0].is_cleaned and not reading.temporal
        few = runs[0].n_kept <= reduction.expected
        return cls(label, runs, plain and few)

    @property
    def name(self) -> str:
        """For errors, which send the user to a file. Notices reach pages, and use the label."""
        return self.runs[0].source.name

    @property
    def n_volumes(self) -> int:
        return sum(run.n_volumes for run in self.runs)

    @property
    def n_kept(self) -> int:
        return sum(run.n_kept for run in self.runs)

    @property
    def tr(self) -> float | None:
        values = {run.tr for run in self.runs}
        return values.pop() if len(values) == 1 else None

    @property
    def volumes(self) -> Array:
        """The kept volumes, counted through the runs."""
        starts = np.cumsum([0, *(run.n_volumes for run in self.runs)])
        return np.concatenate([run.kept + start for run, start in zip(self.runs, starts)])

    @property
    def times(self) -> Array:
        """Seconds from the start of each kept volume's own run; NaN without a TR."""
        return np.concatenate([run.kept * (run.tr or np.nan) for run in self.runs])

    def by_run(self, rows: Array) -> list[Array]:
        """Split what has a row for each kept volume."""
        return np.split(rows, np.cumsum([run.n_kept for run in self.runs])[:-1])


@dataclass(frozen=True)
class Exclusion:
    """A run that is left out, or a subject who has none."""

    label: str
    reason: str
    file: str | None = None
    run: Run | None = None
    mean_fd: float | None = None
    coverage: float | None = None


@dataclass(frozen=True)
class Geometry:
    """Where the scans' features lie, and how those to analyse are chosen."""

    description: str
    unit: str
    template: str | None
    """The `space-` of BIDS names."""
    mask: Literal["given", "result", "brain masks", "computed", "none"]


@dataclass(frozen=True)
class Reference:
    """Components to follow, instead of running an algorithm."""

    path: str
    is_result: bool = False


@dataclass(frozen=True)
class Plan:
    subjects: tuple[Subject, ...]
    geometry: Geometry
    reading: Reading
    cleaning: Cleaning
    """The rules that were asked for. Each run says what they came to."""
    reduction: Reduction
    method: Method | None
    """With its defaults filled in. None where no algorithm runs."""
    reference: Reference | None = None
    fmriprep: bool = False
    separate_runs: bool = False
    selection: Selection = field(default_factory=Selection)
    excluded: tuple[Exclusion, ...] = ()
    regrouped: bool = False
    """Whether joining put the runs in another order than the user gave them in."""

    @property
    def runs(self) -> list[Run]:
        return [run for subject in self.subjects for run in subject.runs]

    @property
    def labels(self) -> list[str]:
        return [subject.label for subject in self.subjects]
