"""A dataset's time courses, run by run, as every analysis of them takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from jbss_cli.analysis.units import run_deviations, unit_scales
from jbss_cli.errors import DataError, UsageError, some
from jbss_cli.linalg import Array
from jbss_cli.plan.notices import same_tr
from jbss_cli.plan.plan import Run
from jbss_cli.results.read import Result

OWN_DEVIATIONS = "standard deviations of the time course"
LOW_FREQUENCY_HZ = 0.1


@dataclass(frozen=True, eq=False)
class Series:
    """Of one run."""

    run: Run
    values: Array
    """Kept volumes × components, as saved."""
    unit: float
    """Dividing by this makes subjects comparable."""
    deviation: float
    """Dividing by this makes a subject's runs weigh as they did in the fit."""

    @property
    def tr(self) -> float:
        if not self.run.tr:
            raise DataError(f"{self.run.source.file}: its TR is not known. Give --tr.")
        return self.run.tr

    @property
    def segments(self) -> list[slice]:
        """The rows of each stretch without a gap."""
        ends = [0, *(np.flatnonzero(np.diff(self.run.kept) > 1) + 1).tolist(), self.run.n_kept]
        return list(map(slice, ends, ends[1:]))

    def on_grid(self, rows: Array) -> Array:
        """With zeros where volumes were scrubbed."""
        places = self.run.kept - self.run.kept[0]
        filled = np.zeros((places[-1] + 1, *rows.shape[1:]))
        filled[places] = rows
        return filled


def joined(runs: Sequence[Series]) -> Array:
    """End to end, weighing as they did in the fit."""
    return np.vstack([each.values / each.deviation for each in runs])


def low_frequency_share(runs: Sequence[Series]) -> Array:
    """From the autocovariance of the volumes that were kept, so that gaps add no power."""
    shares = []
    for series in runs:
        centred = series.values - series.values.mean(axis=0)
        filled = series.on_grid(np.column_stack([np.ones(len(centred)), centred]))
        length, lags = len(filled), np.arange(len(filled))
        sums = np.fft.irfft(np.square(np.abs(np.fft.rfft(filled, 2 * length, axis=0))), axis=0)[
            :length
        ]
        covariances = sums[:, 1:] * ((length - lags) / np.maximum(sums[:, 0], 1))[:, None]
        band = min(1, 2 * LOW_FREQUENCY_HZ * series.tr)
        kernel = band * np.sinc(band * lags) * np.where(lags, 2, 1)
        shares.append(np.clip(kernel @ covariances / covariances[0], 0, 1))
    return np.average(shares, axis=0, weights=[each.run.n_kept for each in runs])


@dataclass(frozen=True)
class Courses:
    """Each dataset's runs, read afresh whenever they are iterated."""

    result: Result
    chosen: Sequence[int]
    tr: float | None = None
    saved: Sequence[Array] | None = None
    """Everyone's time courses, if they have been read already."""

    def __post_init__(self) -> None:
        runs = self.result.plan.runs
        unlike = [run for run in runs if self.tr and run.tr and not same_tr(run.tr, self.tr)]
        if any(run.filters for run in unlike):
            raise UsageError("The scans were filtered at another TR. Run jbss again with --tr.")

    @property
    def units(self) -> str:
        return OWN_DEVIATIONS if self.result.temporal else unit_scales(self.result)[0]

    def require_tr(self, purpose: str) -> None:
        lacking = [run.source.file for run in self.result.plan.runs if not (run.tr or self.tr)]
        if lacking:
            raise DataError(
                f"{purpose} needs the TR, which {some(lacking)} did not state. Give --tr."
            )

    def __iter__(self) -> Iterator[list[Series]]:
        result = self.result
        saved = self.saved or result.time_courses.values()
        for subject, courses, *scales in zip(
            result.plan.subjects, saved, unit_scales(result)[1], run_deviations(result)
        ):
            values = courses[:, self.chosen].astype(float)
            if len(values) != subject.n_kept:
                raise DataError(f"{subject.label}: its time courses do not match its volumes.")
            if result.temporal:
                scales = [np.ones(len(subject.runs))] * 2
            yield [
                Series(replace(run, tr=self.tr or run.tr), rows, float(unit), float(deviation))
                for run, rows, unit, deviation in zip(subject.runs, subject.by_run(values), *scales)
            ]
