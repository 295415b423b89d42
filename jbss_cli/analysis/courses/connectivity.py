"""One dataset's static connectivity, amplitudes and low-frequency share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jbss_cli.analysis.courses.series import Series, joined
from jbss_cli.linalg import Array, correlate
from jbss_cli.options import Connectivity
from jbss_cli.plan.cleaning import check_filter
from jbss_cli.reduction.clean import filter_kept

_SPIKE_FROM, _SPIKE_ROOM = 2.5, 1.5
"""Robust standard deviations."""


def prepared(series: Series, asked: Connectivity) -> Series:
    values = _despiked(series.values) if asked.despike else series.values
    run = replace(series.run, detrend=False, high_pass=asked.high_pass, low_pass=asked.low_pass)
    if run.filters:
        check_filter(
            replace(run, skipped=int(run.kept[0]), n_volumes=int(run.kept[-1]) + 1), run.source.file
        )
        values = filter_kept(run, values)
    return replace(series, values=values - values.mean(axis=0))


def matrix(runs: Sequence[Series], *, partial: bool = False, shrink: bool = False) -> Array:
    rows = joined(runs)
    if not (partial or shrink):
        return correlate(rows.T, rows.T)
    from sklearn.covariance import ledoit_wolf

    if partial:
        found = -np.linalg.pinv(ledoit_wolf(rows)[0], hermitian=True)
    else:
        found = ledoit_wolf(rows / rows.std(axis=0))[0]
    scales = np.sqrt(np.abs(found.diagonal()))
    return found / np.outer(scales, scales)


def amplitudes(runs: Sequence[Series]) -> Array:
    return np.sqrt(np.square(np.vstack([each.values / each.unit for each in runs])).mean(axis=0))


def _despiked(values: Array) -> Array:
    """Spikes are judged from a parabola, so that a drift's ends are not taken for them."""
    steps = np.vander(np.linspace(-1, 1, len(values)), 3)
    level = steps @ np.linalg.lstsq(steps, values)[0]
    level += np.median(values - level, axis=0)
    spread = np.maximum(1.4826 * np.median(np.abs(values - level), axis=0), 1e-300)
    excess = np.maximum(np.abs(values - level) / spread - _SPIKE_FROM, 0)
    return values - np.sign(values - level) * spread * (
        excess - _SPIKE_ROOM * np.tanh(excess / _SPIKE_ROOM)
    )
