"""The linear model of one run's time courses; docs/time-courses.md."""

from dataclasses import dataclass

import numpy as np

from jbss_cli.analysis.courses.series import Series
from jbss_cli.errors import DataError, some
from jbss_cli.linalg import Array, unit_rows
from jbss_cli.reduction.clean import Cleaner

_VANISHED = 1e-3
_COLLINEAR = 1e-4
_FEWEST_LEFT = 5


@dataclass(frozen=True, eq=False)
class Design:
    conditions: list[str]
    task: Array
    """Kept volumes × conditions, cleaned as the data were."""
    nuisance: Array
    filter: Array | None
    """From raw volumes to kept ones."""

    @classmethod
    def of(cls, regressors: dict[str, Array], cleaner: Cleaner, name: str) -> Design:
        """Without the conditions of which scrubbing or cleaning has left nothing."""
        raw = np.array(list(regressors.values())).reshape(-1, cleaner.run.n_volumes).T
        task = cleaner(raw[cleaner.run.skipped :])
        left = np.linalg.norm(task, axis=0) > _VANISHED * np.linalg.norm(raw, axis=0) + 1e-9
        conditions, task = np.array(list(regressors))[left].tolist(), task[:, left]
        if not conditions or cleaner.rank < len(conditions) + _FEWEST_LEFT:
            raise DataError(f"{name}: too little of the run or of its events is left to fit.")
        _, sizes, axes = np.linalg.svd(unit_rows(task.T).T, full_matrices=False)
        if sizes[-1] < _COLLINEAR:
            tied = [each for each, weight in zip(conditions, axes[-1]) if abs(weight) > 0.1]
            raise DataError(
                f"{name}: the conditions {some(tied)} cannot be told apart, or together fill the "
                "run. Remove one, such as the baseline."
            )
        return cls(conditions, task, cleaner.removed.astype(float), cleaner.matrix)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Terms × components."""

    effects: Array
    variances: Array
    df: Array

    @classmethod
    def summed(cls, parts: list[Estimates]) -> Estimates:
        variances = np.sum([each.variances for each in parts], axis=0)
        spread = np.sum([np.square(each.variances) / each.df for each in parts], axis=0)
        df = np.square(variances) / np.maximum(spread, 1e-300)
        return cls(np.sum([each.effects for each in parts], axis=0), variances, df)

    @property
    def t(self) -> Array:
        return self.effects / np.sqrt(np.where(self.variances > 0, self.variances, np.nan))


def explained(series: Series, design: Design) -> tuple[Array, Array]:
    """Each component's R², and its mean over all circular shifts of the design."""
    basis = np.linalg.qr(design.task)[0]
    values = unit_rows((series.values - series.values.mean(axis=0)).T).T
    overlap = _power(basis).sum(axis=1) @ _power(values) / len(values) ** 2
    return np.square(basis.T @ values).sum(axis=0), overlap


def estimate(series: Series, design: Design, weights: Array, noise_model: str) -> Estimates:
    """`weights` is terms × the design's conditions."""
    model, values = np.hstack([design.task, design.nuisance]), series.values
    weights = np.pad(weights, [(0, 0), (0, design.nuisance.shape[1])])
    steps = np.diff(series.run.kept, prepend=-np.inf)[:, None]
    rho = np.zeros(values.shape[1])
    if noise_model == "ar1":
        rho = _autocorrelation(values - model @ np.linalg.lstsq(model, values)[0], steps == 1)
    found = np.empty((3, len(weights), len(rho)))
    for level in np.unique(rho):
        columns, own = (_whitened(each, level, steps) for each in (model, values[:, rho == level]))
        basis, triangle = np.linalg.qr(columns)
        estimators = basis @ np.linalg.solve(triangle.T, weights.T)
        residuals = own - basis @ (basis.T @ own)
        noise = (
            None
            if design.filter is None
            else _whitened(_coloured(design.filter, level), level, steps)
        )
        spectra = _spectra(series, estimators, basis, noise)
        variances, df = _uncertainty(*spectra, _power(series.on_grid(residuals)))
        df = np.clip(df * len(basis) / len(spectra[0]), 1, len(basis) - basis.shape[1])
        found[:, :, rho == level] = estimators.T @ own, variances, df
    return Estimates(*found)


def _whitened(rows: Array, rho: float, steps: Array) -> Array:
    """Across a gap less is carried over, and more is new. The first row stays, as in nilearn."""
    carried = rho ** steps[1:]
    scales = np.sqrt((1 - rho**2) / (1 - carried**2))
    return np.vstack([rows[:1], scales * (rows[1:] - carried * rows[:-1])])


def _autocorrelation(residuals: Array, follows: Array) -> Array:
    """In hundredths, as nilearn bins it."""
    lagged = (follows * residuals * np.roll(residuals, 1, axis=0)).sum(axis=0) / max(
        follows.sum(), 1
    )
    rho = lagged / np.maximum(np.square(residuals).mean(axis=0), 1e-300)
    return np.clip(np.trunc(100 * rho), -99, 99) / 100


def _coloured(rows: Array, rho: float) -> Array:
    """Rows that apply to AR(1) noise, as rows that apply to its innovations."""
    from scipy.signal import lfilter

    return lfilter([1], [1, -rho], rows[:, ::-1])[:, ::-1]


def _spectra(
    series: Series, estimators: Array, basis: Array, noise: Array | None
) -> tuple[Array, Array]:
    """The power that the model's noise would give each estimate, and leave in the residuals.

    `noise` takes its innovations to the whitened volumes; None where no filter lies between.
    """

    def power(columns: Array) -> Array:
        return _power(series.on_grid(columns))

    if noise is None:
        return power(estimators), np.maximum(
            len(basis) - power(basis).sum(axis=1, keepdims=True), 0
        )
    gain = power(estimators) * power(noise).sum(axis=1, keepdims=True)
    gain *= np.square(estimators.T @ noise).sum(axis=1) / np.maximum(gain.mean(axis=0), 1e-300)
    return gain, power(noise - basis @ (basis.T @ noise)).sum(axis=1, keepdims=True)


def _uncertainty(gain: Array, room: Array, left: Array) -> tuple[Array, Array]:
    """Variances and degrees of freedom, from the power `left` where each estimate looks.

    Networks fluctuate slowly, so what AR(1) leaves is far from white.
    """
    length = len(gain)
    lags = np.minimum(np.arange(length), length - np.arange(length))[:, None]
    taper = np.exp(-np.square(lags) / (2 * length / 4))

    def smooth(spectra: Array) -> Array:
        return np.fft.ifft(np.fft.fft(spectra, axis=0) * taper, axis=0).real

    usual = np.maximum(smooth(room), 1e-6 * room.max())
    weights, expected = smooth(gain / length / usual), room * smooth(left) / usual
    spread = np.maximum(np.square(weights).T @ np.square(expected), 1e-300)
    return weights.T @ left, np.square(weights.T @ expected) / spread


def _power(columns: Array) -> Array:
    return np.square(np.abs(np.fft.fft(columns, axis=0)))
