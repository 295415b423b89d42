"""What a sample of a run's features says about it, for the cost of a thousand time courses."""

from dataclasses import dataclass

import numpy as np

from jbss_cli.linalg import Array, evenly, unit_rows

_FEATURES = 1000
_MOST_ENTRIES = 10**6
_SPECTRA = 128
_VOLUMES = 20
_FINGERPRINT = 64
_STOPPED, _PASSED = 3e-3, 0.25
"""Power against the passband's: below the first a filter has been at work."""


def sample_of(data: Array, most: int = _FEATURES) -> Array:
    count = min(most, _MOST_ENTRIES // len(data) + 1)
    return data[:, :: max(1, data.shape[1] // count)].astype(float)


def has_baseline(volumes: Array, usable: Array) -> bool:
    """Whether there is a scanner's mean image, which demeaned and simulated data lack."""
    voxels = np.flatnonzero(usable)
    sample = volumes[:, voxels[:: max(1, len(voxels) // _FEATURES)]]
    if not sample.size:
        return False
    if (sample >= 0).mean() > 0.99:
        return True
    sample = sample[evenly(len(sample), _VOLUMES)]
    return bool(abs(np.median(sample)) > 2 * np.median(sample.std(axis=0)))


def blank_volumes(data: Array) -> Array:
    """Those with nothing but zeros and NaN, as AFNI and XCP-D leave censored ones."""

    def is_blank(rows: Array) -> Array:
        return np.asarray(~np.nan_to_num(rows).any(axis=1))

    suspects = np.flatnonzero(is_blank(data[:, :: max(1, data.shape[1] // 50)]))
    return np.array([row for row in suspects if is_blank(data[row : row + 1])[0]], int)


@dataclass(frozen=True, eq=False)
class Survey:
    has_baseline: bool
    dvars: Array
    """For each volume, the RMS change from the one before; NaN where either is blank."""
    fingerprint: Array
    """Some values, at unit length: a copy has the same ones, however it was saved."""

    @classmethod
    def of(cls, data: Array, blank: Array) -> Survey:
        rows = np.delete(np.arange(len(data)), blank)
        sample = sample_of(data)[rows]
        usable = np.isfinite(sample).all(axis=0) & (sample != sample[0]).any(axis=0)
        dvars, fingerprint = np.full(len(data), np.nan), np.zeros(_FINGERPRINT)
        if usable.any():
            varying = sample[:, usable]
            changes = np.sqrt(np.square(np.diff(varying, axis=0)).mean(axis=1))
            dvars[rows[1:]] = np.where(np.diff(rows) == 1, changes, np.nan)
            places = np.random.default_rng(0).integers(varying.size, size=_FINGERPRINT)
            fingerprint = unit_rows((varying - varying.mean(axis=0)).ravel()[places])
        return cls(bool(has_baseline(sample, usable)), dvars, fingerprint)


def dimensions_passed(centred: Array) -> int:
    """How many of a run's dimensions a filter has left, be it ours or another program's."""
    courses = unit_rows(np.nan_to_num(sample_of(centred, _SPECTRA), posinf=0, neginf=0).T)
    power = np.square(np.abs(np.fft.rfft(courses * np.hanning(len(centred))))).mean(axis=0)[1:]
    strong = np.quantile(power, 0.95)
    if len(power) < 16 or np.mean(power < _STOPPED * strong) < 0.1:
        return len(centred)
    return 2 * int(
        np.count_nonzero(power > _PASSED * np.median(power[power > 10 * _STOPPED * strong]))
    )
