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

    @classmethod
    def of(cls, regressors: dict[str, Array], cleaner: Cleaner, name: str) -> "Design":
        """Without the conditions of which scrubbing or cleaning has left nothing."""
        raw = np.column_stack(list(regressors.values()))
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
        return cls(conditions, task, cleaner.removed.astype(float))


@dataclass(frozen=True, eq=False)
class Estimates:
    """Terms × components."""

    effects: Array
    variances: Array
    df: Array

    @classmethod
    def summed(cls, parts: list["Estimates"]) -> "Estimates":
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
    follows = (np.diff(series.run.kept, prepend=-2) == 1)[:, None]
    rho = np.zeros(values.shape[1])
    if noise_model == "ar1":
        rho = _autocorrelation(values - model @ np.linalg.lstsq(model, values)[0], follows)
    found = np.empty((3, len(weights), len(rho)))
    for level in np.unique(rho):
        columns, own = (
            each - level * follows * np.roll(each, 1, axis=0)
            for each in (model, values[:, rho == level])
        )
        basis, triangle = np.linalg.qr(columns)
        estimators = basis @ np.linalg.solve(triangle.T, weights.T)
        residuals = own - basis @ (basis.T @ own)
        found[:, :, rho == level] = (
            estimators.T @ own,
            *_uncertainty(series, estimators, basis, residuals),
        )
    return Estimates(*found)


def _autocorrelation(residuals: Array, follows: Array) -> Array:
    """In hundredths, as nilearn bins it."""
    lagged = (follows * residuals * np.roll(residuals, 1, axis=0)).sum(axis=0) / max(
        follows.sum(), 1
    )
    rho = lagged / np.maximum(np.square(residuals).mean(axis=0), 1e-300)
    return np.clip(np.trunc(100 * rho), -99, 99) / 100


def _uncertainty(
    series: Series, estimators: Array, basis: Array, residuals: Array
) -> tuple[Array, Array]:
    """Variances and degrees of freedom, from the residuals' spectrum where each estimator looks.

    Networks fluctuate slowly and scans are filtered, so what AR(1) leaves is far from white.
    """
    gain, left = _power(series.on_grid(estimators)), _power(series.on_grid(residuals))
    length = len(gain)
    # What white noise of unit variance would have left: the model takes most where the task is.
    room = np.maximum(len(basis) - _power(series.on_grid(basis)).sum(axis=1), 0)[:, None]
    lags = np.minimum(np.arange(length), length - np.arange(length))[:, None]
    taper = np.exp(-np.square(lags) / (2 * length / 4))

    def smooth(spectra: Array) -> Array:
        return np.fft.ifft(np.fft.fft(spectra, axis=0) * taper, axis=0).real

    weights = smooth(gain / length / smooth(room))
    variances = weights.T @ left
    expected = room * smooth(left) / smooth(room)
    df = np.square(weights.T @ expected) / np.maximum(
        np.square(weights).T @ np.square(expected), 1e-300
    )
    return variances, np.clip(df * len(basis) / length, 1, len(basis) - basis.shape[1])


def _power(columns: Array) -> Array:
    return np.square(np.abs(np.fft.fft(columns, axis=0)))
