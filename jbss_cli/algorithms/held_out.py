"""Correlation on samples that took no part in the fit; docs/scores.md.

Demixing is chosen to make datasets correlate, so on its own samples noise correlates too. Here it
is fitted again on each half of the samples, and judged on the other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from jbss_cli.linalg import Array, evenly, iterate_subspace, polar, unit_rows
from jbss_cli.workers import Threads

_FEWEST_SAMPLES, _MOST_SAMPLES = 16, 8000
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
_BEYOND_A_TIE, _LARGEST_TIE = 3, 0.1
"""A filter's tie is measured only roughly, since its ends are not symmetric."""


@dataclass(frozen=True)
class HeldOut:
    correlation: float
    """Between two datasets' sources, or with the reference; the mean over components."""
    above_chance: bool
    fit: Array
    """K×N: the correlation with the mean of the others, or with the reference."""
    each_above_chance: Array
    """K."""
    tie: float
    """What a filter alone gives, which has been taken off the correlations."""


class Dataset(NamedTuple):
    rows: Array
    """P×t, whitened."""
    present: Array
    nuisance: Array
    """Rows that preparing the data has put into everyone's, which are no sign of sharing."""

    @classmethod
    def plain(cls, rows: Array) -> Dataset:
        return cls(rows, np.ones(rows.shape[1], bool), rows[:0])


type Reader = Callable[[int, Array], Sequence[Dataset]]
"""A dataset at some samples: as it is for fitting on the lower half, and on the upper."""


@dataclass(frozen=True)
class _Half:
    near_to_far: Array
    """Its samples, by their distance from the other half."""
    in_time: bool
    pieces: int
    """Few components are cut into pieces, to count as several."""

    def centred(self, data: Dataset) -> Array:
        """Whatever was removed from all samples ties the halves together, so it goes again."""
        rows, present, nuisance = (each[..., self.near_to_far] for each in data)
        trends = np.vander(np.linspace(-1, 1, len(present)), 1 + self.in_time)
        basis = np.linalg.qr(np.hstack([trends, nuisance.T]) * present[:, None])[0].astype(
            rows.dtype
        )
        return (rows - rows @ basis @ basis.T) * present

    def part(self, shares: tuple[float, float]) -> _Half:
        first, last = (round(share * len(self.near_to_far)) for share in shares)
        return _Half(np.sort(self.near_to_far[first:last]), self.in_time, self.pieces)

    def blocks(self, rows: Array) -> Array:
        kept = rows[:, : rows.shape[1] // self.pieces * self.pieces]
        return kept.reshape(self.pieces * len(rows), -1)


class _Sources(NamedTuple):
    near: Array
    far: Array


@dataclass(frozen=True)
class _Fold:
    train: _Half
    near: _Half
    far: _Half

    def sources(self, data: Dataset, target: Array) -> _Sources:
        """One dataset's version of the training half's maps."""
        demixing = polar(target @ self.train.centred(data).T)
        return self.tested(data._replace(rows=demixing @ data.rows))

    def tested(self, sources: Dataset) -> _Sources:
        near, far = (unit_rows(each.centred(sources)) for each in (self.near, self.far))
        return _Sources(near, self.far.blocks(far))


class _Scores(NamedTuple):
    fit: Array
    """With the others' mean."""
    pairwise: Array
    """With one of them."""
    near_terms: Array
    far_terms: Array


@dataclass(frozen=True)
class _Group:
    """What datasets are compared with in one fold: the panel's sum, or the reference."""

    fold: _Fold
    target: Array
    """N×t, on the training half."""
    total: _Sources
    members: dict[int, tuple[Array, _Sources]]
    """Each one's target, which is the others', and its sources."""

    @classmethod
    def of(cls, fold: _Fold, maps: Array, panel: dict[int, Dataset]) -> _Group:
        target = fold.train.centred(Dataset.plain(maps))
        if not panel:
            return cls(fold, unit_rows(target), fold.tested(Dataset.plain(maps)), {})
        trained = np.array([fold.train.centred(data) for data in panel.values()])
        shared = _most_shared(trained.reshape(-1, trained.shape[2]), len(maps))
        # The fitted maps saw the test half, so they only turn the shared ones within their span.
        shared = polar(target @ shared.T) @ shared
        parts = (shared @ trained.mT) @ trained
        target, members = parts.sum(axis=0), {}
        for (index, data), own in zip(panel.items(), parts):
            members[index] = (others := unit_rows(target - own)), fold.sources(data, others)
        near, far = (np.sum(each, axis=0) for each in zip(*(own for _, own in members.values())))
        return cls(fold, unit_rows(target), _Sources(near, far), members)

    def judge(self, index: int, data: Dataset | None) -> _Scores:
        """A member's own sources are known, so it needs no `data`."""
        target, own = self.members.get(
            index, (self.target, _Sources(0 * self.total.near, 0 * self.total.far))
        )
        near, far = own if data is None else self.fold.sources(data, target)
        others, count = (
            self.total.near - own.near,
            max(1, len(self.members) - (index in self.members)),
        )
        mean = unit_rows(others)
        terms = _dot(*map(self.fold.near.blocks, (near, mean)))
        return _Scores(
            _dot(near, mean),
            _dot(near, others) / count,
            terms,
            _dot(far, self.total.far - own.far) / count,
        )

    def pairs(self) -> Array:
        """The terms of each pair of members, for each component or piece of one."""
        far = np.array([own.far for _, own in self.members.values()]).swapaxes(0, 1)
        return (far @ far.mT)[:, *np.triu_indices(far.shape[1], 1)]


def held_out(
    read: Reader,
    order: Sequence[int],
    maps: Array,
    across: Array,
    threads: Threads,
    *,
    is_reference: bool,
    in_time: bool,
    is_filtered: bool,
) -> HeldOut | None:
    """None where there is nothing to compare, or too little.

    `order` lists the datasets in a way that the input's order does not sway. Unless the N×T `maps`
    are a reference, they only say which component is which. The halves are cut across one of the
    lines that `across` places the samples on.
    """
    usable = np.flatnonzero(np.isfinite(across[0]))
    if len(usable) < _FEWEST_SAMPLES or (len(order) < 2 and not is_reference):
        return None
    columns = usable[evenly(len(usable), _MOST_SAMPLES)]
    maps = maps[:, columns].astype(np.float32)
    folds = _folds(maps, across[:, columns], in_time)
    members = [] if is_reference else _spread(order, _PANEL)
    panel = dict(zip(members, threads.map(lambda index: read(index, columns), members)))

    def group(fold: int) -> _Group:
        return _Group.of(folds[fold], maps, {index: own[fold] for index, own in panel.items()})

    def judge(index: int) -> list[_Scores]:
        data = [None, None] if index in panel else read(index, columns)
        return [each.judge(index, own) for each, own in zip(groups, data)]

    def judge_backwards(index: int) -> list[_Scores]:
        data = [
            Dataset(*(each[..., ::-1] for each in own))
            for own in panel.get(index) or read(index, columns)
        ]
        return [each.judge(index, own) for each, own in zip(groups, data[::-1])]

    groups = list(threads.map(group, range(2)))
    scores = _stacked(list(threads.map(judge, range(len(order)))))
    # Datasets that resemble each other all meet a wrong reference alike, and so count as one.
    terms = (
        np.array([each.pairs() for each in groups])
        if panel
        else scores.far_terms.mean(axis=0)[..., None]
    )
    tie = 0.0
    if is_filtered:
        # A filter lets one half foretell the other, and does so just as well played backwards.
        backwards = _stacked(list(threads.map(judge_backwards, _spread(order, _PANEL))))
        scores = _Scores(*(own - each.mean(axis=0) for own, each in zip(scores, backwards)))
        terms = terms - backwards.far_terms.mean(axis=0)[..., None]
        tie = float(backwards.pairwise.mean())
    correlation = float(scores.pairwise.mean())
    above = bool(_beats_chance(terms.reshape(2, -1), _FOR_THE_COHORT)) and correlation > max(
        _NEGLIGIBLE, _BEYOND_A_TIE * tie
    )
    above = above and tie < _LARGEST_TIE
    each_above = _beats_chance(scores.near_terms, _FOR_ONE) & (above or is_reference)
    return HeldOut(correlation, above, scores.fit.mean(axis=1), each_above, tie)


def _folds(maps: Array, across: Array, in_time: bool) -> list[_Fold]:
    cuts = [np.array_split(np.argsort(line, kind="stable"), 2) for line in across]

    def in_both(cut: Sequence[Array]) -> float:
        """What lies in one half alone cannot be learnt from the other."""
        lengths: list[Array] = [np.linalg.norm(maps[:, half], axis=1) for half in cut]
        return float(lengths[0] @ lengths[1])

    low, high = max(cuts, key=in_both)
    pieces = max(1, min(-(-_FEWEST_TERMS // len(maps)), len(high) // 5))
    halves = [_Half(each, in_time, pieces) for each in (low[::-1], high)]
    fitted, scored, tested = _IN_TIME if in_time else _IN_SPACE
    return [
        _Fold(one.part(fitted), other.part(scored), other.part(tested))
        for one, other in (halves, halves[::-1])
    ]


def _stacked(by_dataset: Sequence[Sequence[_Scores]]) -> _Scores:
    """Each as datasets × folds × its own length."""
    return _Scores(*(np.array([[own[i] for own in each] for each in by_dataset]) for i in range(4)))


def _spread(order: Sequence[int], count: int) -> list[int]:
    places = np.linspace(0, len(order) - 1, min(count, len(order))).round().astype(int)
    return [order[place] for place in places]


def _beats_chance(terms: Array, critical: float) -> Array:
    """Of …×2×n products, each of which is as likely negative as positive if nothing is shared.

    The two folds may agree entirely by chance, so their deviations add, and not their variances.
    """
    deviation = np.sqrt(np.square(terms).sum(axis=-1)).sum(axis=-1)
    return terms.sum(axis=(-2, -1)) > critical * deviation


def _most_shared(stacked: Array, count: int) -> Array:
    """The leading right singular vectors of the stacked datasets, as rows."""
    start = np.random.default_rng(0).standard_normal((stacked.shape[1], 2 * count), np.float32)
    passes = iterate_subspace(lambda basis: stacked.T @ (stacked @ basis), start)
    basis, image = next(islice(passes, _PASSES - 1, None))
    return (basis @ np.linalg.eigh(basis.T @ image)[1][:, -count:]).T


def _dot(rows: Array, others: Array) -> Array:
    return np.einsum("nt,nt->n", rows, others)
