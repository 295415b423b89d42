"""One subject's maps, shrunk toward the group's as far as their data warrant; docs/scores.md.

With G the group's maps and A the subject's time courses on them, the residual R = X − AG gives the
deviation D = (AᵀWA + λI)⁻¹ AᵀW R, which is then smoothed. Each half of the scan predicts the
other's residual to choose W, λ and the smoothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jbss_cli.linalg import Array, evenly, standardise, symmetric_power

_MOST_SAMPLES = 8000
_RIDGES = np.geomspace(0.003, 30, 49)
"""In units of the median diagonal of AᵀWA."""
_SMOOTHINGS = np.linspace(0, 0.9, 19)
"""Twice over, a value moves by this share toward the mean of its neighbours."""
_STEP_WEIGHTS = np.column_stack(
    [(1 - _SMOOTHINGS) ** 2, 2 * _SMOOTHINGS * (1 - _SMOOTHINGS), _SMOOTHINGS**2]
)
_UNMIXING = (0.0, 0.9)
"""How far W whitens the residual. That cancels strong artefacts, but wastes a weak signal."""


class Volumes(NamedTuple):
    """M×T data, as `axes @ rows`."""

    axes: Array
    """M×P, with orthonormal columns."""
    rows: Array


@dataclass(frozen=True)
class Shrinkage:
    weight: float
    """Of the subject's own data against the group's maps, from 0 to 1."""
    smoothing: float
    group_smoothing: float
    unmixed: bool


@dataclass(frozen=True)
class Smoother:
    average: Any
    """T×T and sparse: the mean of each sample's neighbours."""
    probe: Any
    """Three blocks of rows, which give some of the samples after no, one and two such means."""
    columns: slice

    @classmethod
    def of(cls, edges: Array, n_samples: int) -> Smoother:
        from scipy import sparse

        links = sparse.csr_array((np.ones(edges.shape[1], bool), edges), (n_samples,) * 2)
        links = (links + links.T).astype(np.float32)
        links += sparse.diags_array(links.sum(axis=1) == 0, dtype=np.float32)
        average = sparse.csr_array(sparse.diags_array(1 / links.sum(axis=1)) @ links)
        columns = evenly(n_samples, _MOST_SAMPLES)
        chosen = sparse.eye_array(n_samples, dtype=np.float32, format="csr")[columns]
        steps = [chosen, chosen @ average, chosen @ average @ average]
        return cls(average, sparse.vstack(steps, format="csr"), columns)

    def __call__(self, rows: Array, amount: float) -> Array:
        values = np.ascontiguousarray(rows.T)
        for _ in range(2 if amount else 0):
            moved = self.average @ values
            moved -= values
            moved *= amount
            moved += values
            values = moved
        return values.T

    def steps(self, rows: Array) -> Array:
        """3×P×t."""
        return (self.probe @ rows.T).reshape(3, -1, len(rows)).mT


def personal_maps(
    whole: Volumes,
    halves: Sequence[Volumes],
    weights: Array,
    group: Array,
    overlap: Array,
    smoother: Smoother,
) -> tuple[Array, Shrinkage]:
    """N×T standardised maps, which correlate with each other by `overlap`.

    `weights` even out the samples' noise and are zero where there is no data; the volumes come
    multiplied by them. The `group` maps must owe nothing to this subject.
    """
    sampled = whole.rows[:, smoother.columns]
    group_smoothing = _best_span(sampled, smoother.steps(group) * weights[smoother.columns])
    group = smoother(group, group_smoothing)
    weighted = group * weights
    of_group = smoother.steps(weighted)

    inverse = np.linalg.pinv(_gram(of_group[0]), hermitian=True).astype(np.float32) @ of_group[0]
    steps = [smoother.steps(half.rows) for half in halves]
    courses = [own[0] @ inverse.T for own in steps]
    residuals = np.hstack([own - each @ of_group for own, each in zip(steps, courses)])
    choice = _cross_validate([half.axes for half in halves], courses, residuals)

    courses_of_all = whole.rows @ weighted.T @ np.linalg.pinv(_gram(weighted), hermitian=True)
    residual = sampled - courses_of_all.astype(np.float32) @ of_group[0]
    ridge = _Ridge.of(whole.axes, courses_of_all, _gram(residual), choice.unmixing)
    shares = ridge.values / (ridge.values + choice.ridge * ridge.unit)
    filters = (ridge.vectors / (ridge.values + choice.ridge * ridge.unit)) @ ridge.filters
    deviation = whole.rows.T @ filters.T.astype(np.float32)
    deviation -= weighted.T @ (filters @ courses_of_all).T.astype(np.float32)
    deviation = smoother(deviation.T, choice.smoothing)
    maps = standardise(group + deviation / np.where(weights > 0, weights, np.inf))

    # Regression cannot see how far a subject's network strays into the group's others.
    jitter = 1e-5 * np.eye(len(maps))
    turn = symmetric_power(overlap + jitter, 0.5)
    turn = turn @ symmetric_power(_gram(maps) / maps.shape[1] + jitter, -0.5)
    found = Shrinkage(float(shares.mean()), choice.smoothing, group_smoothing, choice.unmixing > 0)
    return turn.astype(np.float32) @ maps, found


def _gram(rows: Array) -> Array:
    return (rows @ rows.T).astype(float)


def _step_grams(steps: Array) -> Array:
    """3×P×3×P."""
    return _gram(steps.reshape(-1, steps.shape[2])).reshape(steps.shape[:2] * 2)


def _least_of(losses: Array) -> int:
    """The first of those that differ by rounding alone, as they do where nothing has neighbours."""
    return int(np.argmax(losses <= losses.min() + 1e-5 * abs(losses.min())))


def _best_span(rows: Array, group_steps: Array) -> float:
    """The smoothing at which the group's maps span most of the data."""
    cross = np.einsum("as,snp->anp", _STEP_WEIGHTS, group_steps @ rows.T)
    grams = np.einsum("as,sntm,at->anm", _STEP_WEIGHTS, _step_grams(group_steps), _STEP_WEIGHTS)
    spanned = np.einsum("anp,anp->a", cross, np.linalg.pinv(grams, hermitian=True) @ cross)
    return round(float(_SMOOTHINGS[_least_of(-spanned)]), 2)


def _noise(axes: Array, covariance: Array) -> Array:
    """P×P of unit trace: first-order autoregression, with a variance for each volume."""
    spread = axes @ covariance
    memory = np.vdot(spread[1:], axes[:-1]) / max(np.vdot(spread, axes), np.finfo(float).tiny)
    memory = np.clip(memory, 0, 0.95)
    fresh = np.vstack([np.sqrt(1 - memory**2) * axes[:1], axes[1:] - memory * axes[:-1]])
    deviations = np.sqrt(np.maximum(np.einsum("mp,mp->m", fresh @ covariance, fresh), 0))
    # A volume's residual holds its share of the deviation too, so only half its excess is noise.
    fresh /= (deviations + deviations.mean() + np.finfo(np.float32).tiny)[:, None]
    noise = np.linalg.inv(fresh.T @ fresh)
    return noise / np.trace(noise)


class _Ridge(NamedTuple):
    """D = vectors · diag(1 / (values + λ)) · filters · R."""

    values: Array
    vectors: Array
    filters: Array
    unit: float

    @classmethod
    def of(cls, axes: Array, courses: Array, covariance: Array, unmixing: float) -> _Ridge:
        shape = covariance / max(np.trace(covariance), np.finfo(float).tiny)
        noise = (1 - unmixing) * _noise(axes, covariance) + unmixing * shape
        filters = np.linalg.solve(noise, courses).T
        filters *= np.vdot(courses, courses) / np.vdot(filters.T, courses)
        values, vectors = np.linalg.eigh(gram := filters @ courses)
        return cls(np.maximum(values, 0), vectors, vectors.T @ filters, np.median(gram.diagonal()))


class _Choice(NamedTuple):
    loss: float
    unmixing: float
    ridge: float
    smoothing: float


def _cross_validate(axes: Sequence[Array], courses: Sequence[Array], residuals: Array) -> _Choice:
    """λ is the ratio of two variances, so what suits a half suits the whole scan."""
    grams, size = _step_grams(residuals), len(courses[0])
    parts, choices = (slice(size), slice(size, None)), []
    covariances = [grams[0, part, 0, part] for part in parts]
    metrics = [np.linalg.inv(_noise(*each)) for each in zip(axes, covariances)]
    for unmixing in _UNMIXING:
        ridges = [_Ridge.of(*each, unmixing) for each in zip(axes, courses, covariances)]
        losses, unit = np.zeros((len(_RIDGES), len(_SMOOTHINGS))), ridges[0].unit + ridges[1].unit
        for train, test in ((0, 1), (1, 0)):
            ridge, own, other = ridges[train], parts[train], parts[test]
            predictors = courses[test] @ ridge.vectors
            judged = predictors.T @ metrics[test]
            linear = np.einsum(
                "np,psq,nq->sn", judged, grams[0, other, :, own], ridge.filters, optimize=True
            )
            square = ridge.filters @ grams[:, own, :, own].swapaxes(1, 2) @ ridge.filters.T
            square *= judged @ predictors
            gains = 1 / (ridge.values + _RIDGES[:, None] * unit)
            square = np.einsum("stln,ln->lst", gains @ square, gains)
            losses += np.einsum("as,lst,at->la", _STEP_WEIGHTS, square, _STEP_WEIGHTS)
            losses -= 2 * gains @ linear.T @ _STEP_WEIGHTS.T
        best = int(losses.min(axis=1).argmin())
        smoothing = round(float(_SMOOTHINGS[_least_of(losses[best])]), 2)
        choices.append(_Choice(losses.min(), unmixing, _RIDGES[best], smoothing))
    return min(choices)
