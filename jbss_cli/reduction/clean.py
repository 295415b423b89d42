"""Temporal cleaning of one run, in the order and with the filter that nilearn uses.

Every step is linear. Filtering each voxel is slow, so for runs of ordinary length the identity is
filtered instead, and one product with that matrix does the same.
"""

from dataclasses import dataclass, replace

import numpy as np

from jbss_cli.linalg import Array, spans, unit_rows
from jbss_cli.plan.plan import Run

_ORDER = 5
_PASSBAND_POWER = 0.25
_LONGEST_MATRIX = 2000
_LONGEST_SPLINE = 3
"""Volumes. Over a longer gap a spline swings far beyond the data, so a line is drawn."""
_BLOCK_ENTRIES = 2**19


@dataclass(frozen=True, eq=False)
class Cleaner:
    """From all but a run's skipped volumes to its kept ones."""

    run: Run
    removed: Array
    """An orthonormal basis, over the kept volumes, of what is regressed."""
    rank: int
    """The degrees of freedom that are left."""
    matrix: Array | None = None
    """The filter."""

    @classmethod
    def of(cls, run: Run, regressors: Array | None, max_rank: int) -> Cleaner:
        length = run.n_volumes - run.skipped
        regressors = np.zeros((length, 0)) if regressors is None else regressors
        # A constant column is left as exact zeros, so that rounding cannot make it a regressor.
        regressors = regressors - regressors[run.kept[0] - run.skipped]
        if run.filters:
            regressors = _filtered(run, regressors) if regressors.size else regressors[: run.n_kept]
        else:
            ramp = np.arange(run.n_kept)[:, None]
            regressors = np.hstack([regressors[run.kept - run.skipped], ramp[:, : run.detrend]])
        columns = np.column_stack([np.ones(run.n_kept), regressors - regressors.mean(axis=0)])
        vectors, values, _ = np.linalg.svd(unit_rows(columns.T).T, full_matrices=False)
        cleaner = cls(run, vectors[:, values > 1e-12].astype(np.float32), max_rank)
        if not run.filters or length > _LONGEST_MATRIX:
            return cleaner
        matrix = cleaner._regressed(_filtered(run, np.eye(length)))
        passed = int((np.linalg.eigvalsh(matrix @ matrix.T) > _PASSBAND_POWER).sum())
        return replace(cleaner, rank=min(cleaner.rank, passed), matrix=matrix.astype(np.float32))

    def __call__(self, block: Array) -> Array:
        if self.matrix is not None:
            return self.matrix @ block
        run = self.run
        return self._regressed(
            _filtered(run, block) if run.filters else block[run.kept - run.skipped]
        )

    def pull_back(self, rows: Array) -> Array:
        """Rows that apply to the cleaned volumes, as rows that apply to the raw ones."""
        run, length = self.run, self.run.n_volumes - self.run.skipped
        if self.matrix is not None:
            return rows @ self.matrix
        raw = np.zeros((len(rows), length))
        if not run.filters:
            raw[:, run.kept - run.skipped] = self._regressed(rows.T).T
            return raw
        for span in spans(length, max(1, _BLOCK_ENTRIES // length)):
            raw[:, span] = rows @ self(np.eye(length, span.stop - span.start, -span.start))
        return raw

    def _regressed(self, block: Array) -> Array:
        return block - self.removed @ (self.removed.T @ block)


def _filtered(run: Run, block: Array) -> Array:
    return filter_kept(run, block[run.kept - run.skipped])


def filter_kept(run: Run, rows: Array) -> Array:
    """Scrubbed volumes at either end are cut off first, since nothing could fill them in."""
    from scipy import signal

    kept = run.kept - run.kept[0]
    series = _bridged(rows.astype(float), kept)
    if run.detrend:
        series = signal.detrend(series, axis=0)
    cuts = [hertz for hertz in (run.high_pass, run.low_pass) if hertz]
    kind = "band" if len(cuts) == 2 else "high" if run.high_pass else "low"
    sections = signal.butter(_ORDER, np.squeeze(cuts), kind, output="sos", fs=1 / (run.tr or 1))
    return signal.sosfiltfilt(sections, series, axis=0)[kept]


def _bridged(values: Array, kept: Array) -> Array:
    """With the gaps between the kept volumes filled in."""
    from scipy.interpolate import make_interp_spline

    lost = np.setdiff1d(np.arange(kept[-1] + 1), kept)
    if not len(lost):
        return values
    series = np.empty((kept[-1] + 1, values.shape[1]))
    series[kept], values = values, np.nan_to_num(values)
    after = np.searchsorted(kept, lost)
    is_short = (kept[after] - kept[after - 1] - 1 <= _LONGEST_SPLINE) & (len(kept) > 3)
    for degree, places in ((3, lost[is_short]), (1, lost[~is_short])):
        if len(places):
            series[places] = make_interp_spline(kept, values, degree)(places)
    return series
