"""Correlation on samples that took no part in the fit; docs/scores.md.

Demixing is chosen to make datasets correlate, so on its own samples noise correlates too. Here it
is fitted again on each half of the samples, and judged on the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, evenly, iterate_subspace, polar, unit_rows

FEWEST_SAMPLES = 16
_MOST_SAMPLES = 8000
_PANEL = 48
"""Datasets that stand for the group, so that the cost is linear in their number."""
_PASSES = 4
_FAR = (0.4, 0.85)
"""The part of a half that smoothing cannot have tied to the other, even around the ends."""
_FEWEST_TERMS = 32
_CRITICAL = 2.33
"""One-sided 1%."""
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class HeldOut:
    correlation: float
    """Between two datasets' sources, or with the reference; the mean over components."""
    above_chance: bool
    fit: Array
    """K×N: the correlation with the mean of the others, or with the reference."""
    each_above_chance: Array
    """K."""


@dataclass(frozen=True)
class _Half:
    near_to_far: Array
    """Its samples, by their distance from the other half."""
    in_time: bool
    n_components: int

    def centred(self, rows: Array, present: Array) -> Array:
        """Whatever was removed from all samples ties the halves together, so it goes again."""
        rows, present = rows[..., self.near_to_far], present[self.near_to_far]
        trends = np.vander(np.linspace(-1, 1, len(present)), 1 + self.in_time) * present[:, None]
        basis = np.linalg.qr(trends)[0].astype(rows.dtype)
        return (rows - rows @ basis @ basis.T) * present

    def far(self) -> "_Half":
        first, last = (round(share * len(self.near_to_far)) for share in _FAR)
        return _Half(np.sort(self.near_to_far[first:last]), self.in_time, self.n_components)

    def blocks(self, rows: Array) -> Array:
        """…×N×t as …×terms×t: few components are cut into pieces, to count as several."""
        count = max(1, min(-(-_FEWEST_TERMS // self.n_components), rows.shape[-1] // 2))
        kept = rows[..., : rows.shape[-1] // count * count]
        return kept.reshape(*rows.shape[:-2], count * self.n_components, -1)


@dataclass(frozen=True)
class _Fold:
    train: _Half
    test: _Half

    def sources(self, rows: Array, present: Array, target: Array) -> tuple[Array, Array]:
        """One dataset's version of the training half's maps: on the test half, and its far part."""
        demixing = polar(target @ self.train.centred(rows, present).T)
        sources, far = demixing @ rows, self.test.far()
        near = unit_rows(self.test.centred(sources, present))
        return near, far.blocks(unit_rows(far.centred(sources, present)))


def held_out(
    stack: Stack,
    maps: Array,
    across: Array,
    missing: Sequence[Array],
    *,
    panel_order: Sequence[int] | None,
    in_time: bool,
) -> HeldOut | None:
    """None where there is nothing to compare, or too little.

    The N×T `maps` are a reference to follow, unless a `panel_order` of the datasets is given;
    they then only say which component is which. The halves are cut at the median of `across`,
    each sample's place along a line; NaN leaves it out.
    """
    usable = np.flatnonzero(np.isfinite(across))
    if len(usable) < FEWEST_SAMPLES or (panel_order is not None and stack.n_datasets < 2):
        return None
    columns = usable[evenly(len(usable), _MOST_SAMPLES)]
    low, high = np.array_split(np.argsort(across[columns], kind="stable"), 2)
    halves = [_Half(each, in_time, len(maps)) for each in (low[::-1], high)]
    folds = [_Fold(*halves), _Fold(*halves[::-1])]

    def read(index: int) -> tuple[Array, Array]:
        rows = np.zeros((stack.n_dims, len(columns)), np.float32)
        own = stack.datasets[index][: stack.n_dims, :]
        rows[: len(own)] = own.take(columns, axis=1)
        return rows, ~np.isin(columns, missing[index])

    threads, maps = stack.workers.local, maps[:, columns].astype(np.float32)
    members = [] if panel_order is None else _spread(panel_order, _PANEL)
    panel = dict(zip(members, threads.map(read, members)))
    groups = list(threads.map(lambda fold: _Group.of(fold, maps, panel), folds))

    def judge(index: int) -> list[tuple[Array, ...]]:
        data = None if index in panel else read(index)
        return [group.judge(index, data) for group in groups]

    judged = [tuple(zip(*each)) for each in threads.map(judge, range(stack.n_datasets))]
    fit, pairwise, evidence = (np.array(each) for each in zip(*judged))
    correlation = float(pairwise.mean())
    together = np.array([group.terms() for group in groups]) if panel else evidence.swapaxes(0, 1)
    beats_chance = _beats_chance(together.reshape(2, -1)) and correlation > _NEGLIGIBLE
    return HeldOut(correlation, bool(beats_chance), fit.mean(axis=1), _beats_chance(evidence))


def _spread(order: Sequence[int], count: int) -> list[int]:
    places = np.linspace(0, len(order) - 1, min(count, len(order))).round().astype(int)
    return [order[place] for place in places]


def _beats_chance(terms: Array) -> Array:
    """Of …×2×n products, each of which is as likely negative as positive if nothing is shared.

    The two folds may agree entirely by chance, so their deviations add, and not their variances.
    """
    deviation = np.sqrt(np.square(terms).sum(axis=-1)).sum(axis=-1)
    return terms.sum(axis=(-2, -1)) > _CRITICAL * deviation


@dataclass(frozen=True)
class _Group:
    """What datasets are compared with in one fold: the panel's sum, or the reference."""

    fold: _Fold
    target: Array
    """N×t, on the training half."""
    members: dict[int, tuple[Array, Array]]
    near: Array
    far: Array

    @classmethod
    def of(cls, fold: _Fold, maps: Array, panel: dict[int, tuple[Array, Array]]) -> "_Group":
        everywhere, far = np.ones(maps.shape[1], bool), fold.test.far()
        target = fold.train.centred(maps, everywhere)
        if not panel:
            near, beyond = (unit_rows(each.centred(maps, everywhere)) for each in (fold.test, far))
            return cls(fold, unit_rows(target), {}, near, far.blocks(beyond))
        trained = np.array([fold.train.centred(*data) for data in panel.values()])
        shared = _most_shared(trained.reshape(-1, trained.shape[2]), len(maps))
        # The fitted maps saw the test half, so they only turn the shared ones within their span.
        shared = polar(target @ shared.T) @ shared
        parts = (shared @ trained.mT) @ trained
        target = parts.sum(axis=0)
        members = {
            index: fold.sources(*data, unit_rows(target - own))
            for (index, data), own in zip(panel.items(), parts)
        }
        near, beyond = (np.sum(each, axis=0) for each in zip(*members.values()))
        return cls(fold, unit_rows(target), members, near, beyond)

    def judge(self, index: int, data: tuple[Array, Array] | None) -> tuple[Array, Array, Array]:
        """A dataset's correlation with the others' mean and with one other, and its evidence."""
        if data is None:
            near, far = self.members[index]
            others, far_others, count = self.near - near, self.far - far, len(self.members) - 1
        else:
            near, far = self.fold.sources(*data, self.target)
            others, far_others, count = self.near, self.far, max(1, len(self.members))
        return _dot(near, unit_rows(others)), _dot(near, others) / count, _dot(far, far_others)

    def terms(self) -> Array:
        """For each pair of members, and each component or piece of one."""
        far = np.array([each for _, each in self.members.values()]).swapaxes(0, 1)
        return (far @ far.mT)[:, *np.triu_indices(far.shape[1], 1)]


def _most_shared(stacked: Array, count: int) -> Array:
    """The leading right singular vectors of the stacked datasets, as rows."""
    start = np.random.default_rng(0).standard_normal((stacked.shape[1], 2 * count), np.float32)
    passes = iterate_subspace(lambda basis: stacked.T @ (stacked @ basis), start)
    basis, image = next(islice(passes, _PASSES - 1, None))
    return (basis @ np.linalg.eigh(basis.T @ image)[1][:, -count:]).T


def _dot(rows: Array, others: Array) -> Array:
    return np.einsum("nt,nt->n", rows, others)
