"""Numbers that describe a result's components and subjects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jbss_cli.analysis.courses.series import Courses, joined, low_frequency_share
from jbss_cli.analysis.units import motion_of
from jbss_cli.linalg import Array, correlate, kurtosis
from jbss_cli.results import names
from jbss_cli.results.read import Result

_SPECTRUM_BINS = 48
_OUTLYING_DEVIATIONS = 3.5
_FEWEST_TO_CORRELATE = 5
_REWARDS_MOTION = 0.3
_CONFUSABLE = 0.9


def power_spectrum(courses: Array, tr: float) -> tuple[Array, Array]:
    """Frequencies above zero, and the power of time points × components at each."""
    power = np.square(np.abs(np.fft.rfft(courses - courses.mean(axis=0), axis=0)))
    return np.fft.rfftfreq(len(courses), tr)[1:], power[1:]


def lower_fence(fits: Array) -> float:
    """Below this, a subject is outlying."""
    spread = max(1.4826 * np.median(np.abs(fits - np.median(fits))), 0.02)
    return float(np.median(fits) - _OUTLYING_DEVIATIONS * spread)


@dataclass(frozen=True)
class Measures:
    result: Result

    @cached_property
    def scv_correlations(self) -> Array:
        """As many as were saved: in a large study, among evenly spaced subjects."""
        is_sampled = self.result.has_array(names.SAMPLED_PAIRS)
        return self.result.array(names.SAMPLED_PAIRS if is_sampled else names.ALL_PAIRS)

    @cached_property
    def scv_sums(self) -> Array:
        if self.result.record.format_version < 3:
            return self.scv_correlations.sum(axis=2, dtype=float)
        return self.result.array("scv_sums")

    @cached_property
    def time_courses(self) -> list[Array]:
        result = self.result
        return list(result.time_courses.values()) if result.temporal else result.of_all("mixing")

    @cached_property
    def trs(self) -> list[float] | None:
        """Each subject's TR, if all are known."""
        values = [subject.tr for subject in self.result.record.subjects if subject.tr]
        return values if len(values) == len(self.result.labels) else None

    @cached_property
    def fit(self) -> Array:
        """K×N: each subject's correlation with the mean of the others.

        Time points are so few that anyone can be bent to fit, so there it is held out. Voxels are
        many, and holding out a hemisphere would slight the networks that have one side.
        """
        held_out = self.result.temporal and self.result.record.above_chance is not None
        return self.held_out_fit if held_out else self.fitted

    @cached_property
    def held_out_fit(self) -> Array:
        if self.result.record.above_chance is None:
            return np.full(self.fitted.shape, np.nan)
        return self.result.array("held_out_fit").astype(float)

    @cached_property
    def fitted(self) -> Array:
        with_others = self.scv_sums - 1
        n_others = with_others.shape[1] - 1
        if not n_others:
            return np.full(with_others.T.shape, np.nan)
        among_others = with_others.sum(axis=1, keepdims=True) - 2 * with_others + n_others
        return (with_others / np.sqrt(np.maximum(among_others, 1e-12))).T

    @cached_property
    def overall_fit(self) -> Array:
        """Each subject's mean fit, over the components in which motion does not raise it.

        Movers share their artefacts' maps, and would otherwise seem the most typical.
        """
        motion = motion_of(self.result)
        if motion is None or self.result.temporal or len(motion) < _FEWEST_TO_CORRELATE:
            return self.fit.mean(axis=1)
        with_motion = correlate(self.fit.T, motion[None])[:, 0]
        return self.fit[:, with_motion <= max(_REWARDS_MOTION, with_motion.min())].mean(axis=1)

    @cached_property
    def connectivity(self) -> Array | None:
        """K×N×N correlations of time courses, in which a subject's runs weigh as in the fit.

        None in the temporal domain, whose time courses are uncorrelated by construction.
        """
        if self.result.temporal:
            return None
        return np.array([correlate(rows.T, rows.T) for rows in map(joined, self._courses)])

    @property
    def _courses(self) -> Courses:
        every = range(self.result.record.n_components)
        return Courses(self.result, every, saved=self.time_courses)

    @cached_property
    def mean_connectivity(self) -> Array | None:
        return None if self.connectivity is None else self.connectivity.mean(axis=0)

    @cached_property
    def _spectra(self) -> list[tuple[Array, Array]]:
        trs = self.trs or [1.0] * len(self.time_courses)
        spectra = [power_spectrum(courses, tr) for courses, tr in zip(self.time_courses, trs)]
        return [(hertz, power / np.maximum(power.sum(axis=0), 1e-300)) for hertz, power in spectra]

    def mean_spectrum(self) -> tuple[Array, Array]:
        """Frequencies, in cycles per volume without a TR, and each component's share of power."""
        count = min(_SPECTRUM_BINS, *(len(hertz) for hertz, _ in self._spectra))
        edges = np.linspace(0, min(hertz[-1] for hertz, _ in self._spectra), count + 1)
        total = np.zeros((count, self.result.record.n_components))
        for hertz, shares in self._spectra:
            # Differences of the cumulative share, so that runs of any length can be pooled.
            cumulative = np.vstack([0 * shares[0], shares.cumsum(axis=0)])
            position = np.clip(edges / hertz[0], 0, len(hertz) - 1e-9)
            below, fraction = position.astype(int), position[:, None] % 1
            total += np.diff(cumulative[below] + fraction * shares[below], axis=0)
        return edges[1:], total / len(self._spectra)

    @cached_property
    def components(self) -> dict[str, Array]:
        n_datasets, size = self.fit.shape
        pairs = n_datasets * (n_datasets - 1)
        sums = self.scv_sums.sum(axis=1) - n_datasets
        low = list(map(low_frequency_share, self._courses)) if self.trs else []
        return {
            "shared_variance": self.result.array("shared_variance"),
            "mean_correlation": sums / pairs if pairs else np.full(size, np.nan),
            "kurtosis": kurtosis(self.result.group_matrix),
            "low_frequency_share": np.mean(low, axis=0) if low else np.full(size, np.nan),
        }

    def outliers(self) -> list[int]:
        """Subjects who fit the group far worse than most, worst first."""
        fit = self.overall_fit
        if len(fit) < 4:
            return []
        low = fit < lower_fence(fit)
        return [int(index) for index in np.argsort(fit) if low[index]]

    def entangled_groups(self) -> list[list[int]]:
        """Components whose time courses nearly coincide in the typical subject."""
        if self.connectivity is None:
            return []
        return _groups(np.median(np.abs(self.connectivity), axis=0) > _CONFUSABLE)


def _groups(linked: Array) -> list[list[int]]:
    """The sets of two or more indices that are linked, directly or through others."""
    reach = linked | np.eye(len(linked), dtype=bool)
    for _ in range(len(linked).bit_length()):
        reach = reach @ reach
    return [
        list(group)
        for group in sorted({tuple(np.flatnonzero(row).tolist()) for row in reach})
        if len(group) > 1
    ]
