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
_IN_SPACE = ((0.25, 1), (0.25, 1), (0.45, 1))
_IN_TIME = ((0, 1), (0.1, 1), (0.4, 0.85))
"""The parts of a half, from the cut outwards, that are fitted, scored and tested.

Smoothing ties the halves together near the cut, and a filter may tie the two ends of a scan. The
test stays furthest from these, since with many datasets it would detect the least tie.
"""
_FEWEST_TERMS = 32
_FOR_THE_COHORT, _FOR_ONE = 2.33, 1.645
"""One-sided critical values, for 1% and 5%."""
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
    pieces: int
    """Few components are cut into pieces, to count as several."""

    def centred(self, rows: Array, present: Array) -> Array:
        """Whatever was removed from all samples ties the halves together, so it goes again."""
        rows, present = rows[..., self.near_to_far], present[self.near_to_far]
        trends = np.vander(np.linspace(-1, 1, len(present)), 1 + self.in_time) * present[:, None]
        basis = np.linalg.qr(trends)[0].astype(rows.dtype)
        return (rows - rows @ basis @ basis.T) * present

    def part(self, shares: tuple[float, float]) -> "_Half":
        first, last = (round(share * len(self.near_to_far)) for share in shares)
        return _Half(np.sort(self.near_to_far[first:last]), self.in_time, self.pieces)

    def blocks(self, rows: Array) -> Array:
        kept = rows[:, : rows.shape[1] // self.pieces * self.pieces]
        return kept.reshape(self.pieces * len(rows), -1)


@dataclass(frozen=True)
class _Fold:
    train: _Half
    near: _Half
    far: _Half

    def sources(self, rows: Array, present: Array, target: Array) -> tuple[Array, Array]:
        """One dataset's version of the training half's maps, on the near part and the far."""
        demixing = polar(target @ self.train.centred(rows, present).T)
        return self.tested(demixing @ rows, present)

    def tested(self, sources: Array, present: Array) -> tuple[Array, Array]:
        near, far = (unit_rows(each.centred(sources, present)) for each in (self.near, self.far))
        return near, self.far.blocks(far)


def held_out(
    stacks: Sequence[Stack],
    maps: Array,
    across: Array,
    missing: Sequence[Array],
    *,
    panel_order: Sequence[int] | None,
    in_time: bool,
) -> HeldOut | None:
    """None where there is nothing to compare, or too little.

    The N×T `maps` are a reference to follow, unless a `panel_order` of the datasets is given;
    they then only say which component is which. The halves are cut across one of the
    lines that `across` places the samples on. `stacks` has the datasets for fitting on the lower
    half and on the upper, or one version for both.
    """
    stack, usable = stacks[0], np.flatnonzero(np.isfinite(across[0]))
    if len(usable) < FEWEST_SAMPLES or (panel_order is not None and stack.n_datasets < 2):
        return None
    columns = usable[evenly(len(usable), _MOST_SAMPLES)]
    maps = maps[:, columns].astype(np.float32)
    cuts = [np.array_split(np.argsort(line[columns], kind="stable"), 2) for line in across]
    low, high = max(cuts, key=lambda cut: _balance(maps, cut))
    pieces = max(1, min(-(-_FEWEST_TERMS // len(maps)), len(high) // 5))
    halves = [_Half(each, in_time, pieces) for each in (low[::-1], high)]
    fitted, scored, tested = _IN_TIME if in_time else _IN_SPACE
    folds = [
        _Fold(one.part(fitted), other.part(scored), other.part(tested))
        for one, other in (halves, halves[::-1])
    ]

    def read(index: int) -> list[tuple[Array, Array]]:
        rows = np.zeros((len(stacks), stack.n_dims, len(columns)), np.float32)
        for version, each in zip(rows, stacks):
            own = each.datasets[index][: stack.n_dims, :]
            version[: len(own)] = own.take(columns, axis=1)
        present = ~np.isin(columns, missing[index])
        return [(rows[0], present), (rows[-1], present)]

    threads = stack.workers.local
    members = [] if panel_order is None else _spread(panel_order, _PANEL)
    panel = dict(zip(members, threads.map(read, members)))

    def group(fold: int) -> _Group:
        return _Group.of(folds[fold], maps, {index: own[fold] for index, own in panel.items()})

    def judge(index: int) -> list[tuple[Array, ...]]:
        data = [None, None] if index in panel else read(index)
        return [each.judge(index, own) for each, own in zip(groups, data)]

    groups = list(threads.map(group, range(2)))
    judged = [tuple(zip(*each)) for each in threads.map(judge, range(stack.n_datasets))]
    fit, pairwise, evidence, far = (np.array(each) for each in zip(*judged))
    correlation = float(pairwise.mean())
    # Datasets that resemble each other all meet a wrong reference alike, and so count as one.
    together = np.array([each.terms() for each in groups]) if panel else far.sum(axis=0)
    above = _beats_chance(together.reshape(2, -1), _FOR_THE_COHORT) and correlation > _NEGLIGIBLE
    return HeldOut(correlation, bool(above), fit.mean(axis=1), _beats_chance(evidence, _FOR_ONE))


def _balance(maps: Array, cut: Sequence[Array]) -> float:
    """What lies in one half alone cannot be learnt from the other. Networks have two sides."""
    low, high = (np.linalg.norm(maps[:, half], axis=1) for half in cut)
    return float(low @ high)


def _spread(order: Sequence[int], count: int) -> list[int]:
    places = np.linspace(0, len(order) - 1, min(count, len(order))).round().astype(int)
    return [order[place] for place in places]


def _beats_chance(terms: Array, critical: float) -> Array:
    """Of …×2×n products, each of which is as likely negative as positive if nothing is shared.

    The two folds may agree entirely by chance, so their deviations add, and not their variances.
    """
    deviation = np.sqrt(np.square(terms).sum(axis=-1)).sum(axis=-1)
    return terms.sum(axis=(-2, -1)) > critical * deviation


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
        everywhere = np.ones(maps.shape[1], bool)
        target = fold.train.centred(maps, everywhere)
        if not panel:
            return cls(fold, unit_rows(target), {}, *fold.tested(maps, everywhere))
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

    def judge(self, index: int, data: tuple[Array, Array] | None) -> tuple[Array, ...]:
        """Correlations with the others' mean and with one other, and terms near and far."""
        if data is None:
            near, far = self.members[index]
            others, far_others, count = self.near - near, self.far - far, len(self.members) - 1
        else:
            near, far = self.fold.sources(*data, self.target)
            others, far_others, count = self.near, self.far, max(1, len(self.members))
        mean = unit_rows(others)
        terms = _dot(*map(self.fold.near.blocks, (near, mean)))
        return _dot(near, mean), _dot(near, others) / count, terms, _dot(far, far_others)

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
