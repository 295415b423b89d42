"""States of sliding-window connectivity, and whether stationary data would show them too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jbss_cli.analysis.courses.series import Series
from jbss_cli.errors import DataError
from jbss_cli.linalg import Array, spans, unit_rows
from jbss_cli.metrics import p_among
from jbss_cli.options import Connectivity
from jbss_cli.progress import Progress

ALPHA = 0.05
LEAST_EXCESS = 1.1
"""Surrogates are never quite like the data, and a large study would find that significant."""

_SHORTEST_WINDOW = 8
_CLUSTERED_VALUES, _TESTED_VALUES = 2**24, 2**20
_MOST_CLUSTERED, _MOST_TESTED = 20_000, 2000
_FEWEST_PER_STATE = 50
_BLOCK_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Stretch:
    """Time courses without a gap, long enough for a window."""

    run: int
    start: float
    tr: float
    width: int
    values: Array

    @property
    def times(self) -> Array:
        """Of the windows' centres, in seconds since the run began."""
        return self.start + self.tr * (
            np.arange(len(self.values) - self.width + 1) + (self.width - 1) / 2
        )

    def windows(self, step: int = 1) -> Iterator[Array]:
        """Blocks of windows × pairs, as Fisher's z."""
        size, edge = self.values.shape[1], (np.arange(self.width) + 0.5) / self.width
        taper = np.square(np.sin(np.pi * np.minimum(2 * np.minimum(edge, 1 - edge), 0.5))).astype(
            "f4"
        )
        views = sliding_window_view(self.values, self.width, axis=0)[::step]
        pairs = np.flatnonzero(np.triu(np.ones((size, size)), 1))
        for span in spans(len(views), max(1, _BLOCK_VALUES // (size * max(size, self.width)))):
            rows = (views[span] - (views[span] @ taper / taper.sum())[..., None]) * np.sqrt(taper)
            rows = unit_rows(rows)
            yield np.arctanh(
                (rows @ rows.mT).reshape(len(rows), -1).take(pairs, axis=1).clip(-0.999, 0.999)
            )

    def surrogate(self, rng: np.random.Generator) -> Stretch:
        """One random sign for all components at each frequency keeps every cross-spectrum.

        Of cosines, since Fourier's would join the ends, and spread that jump over all frequencies.
        """
        from scipy.fft import dct, idct

        signs = rng.choice(np.array([-1, 1], "f4"), (len(self.values), 1))
        return replace(self, values=idct(signs * dct(self.values, axis=0), axis=0))

    def trimmed(self) -> Stretch:
        """Without the ends, at which filters ring."""
        lost = min(self.width // 4, (len(self.values) - self.width) // 2)
        return replace(self, values=self.values[lost : len(self.values) - lost])

    def levelled(self) -> Stretch:
        """Gaussian by rank, and every volume of one size: spikes must not pass for states."""
        from scipy.special import ndtri

        ranks = self.values.argsort(axis=0).argsort(axis=0)
        return replace(self, values=unit_rows(ndtri((ranks + 0.5) / len(ranks))).astype("f4"))


type Dataset = list[Stretch]


def stretches(runs: Sequence[Series], seconds: float) -> Dataset:
    found = []
    for index, series in enumerate(runs):
        if (width := round(seconds / series.tr)) < _SHORTEST_WINDOW:
            raise DataError(
                f"{series.run.source.file}: --window {seconds:g} is in seconds, and holds {width} "
                f"volumes. Give at least {_SHORTEST_WINDOW * series.tr:g}."
            )
        values = (series.values / series.values.std(axis=0)).astype("f4")
        found += [
            Stretch(index, series.run.kept[rows.start] * series.tr, series.tr, width, values[rows])
            for rows in series.segments
            if rows.stop - rows.start >= width
        ]
    return found


@dataclass(frozen=True, eq=False)
class States:
    centroids: Array
    """States × pairs, as correlations; the commonest first."""
    visits: list[list[Array]]
    """The state of each window, by dataset and stretch."""
    excess: float
    """The change over time that states explain, as a multiple of that in the surrogates."""
    p: float

    @property
    def beyond_stationary(self) -> bool:
        return self.p <= ALPHA and self.excess >= LEAST_EXCESS


def find_states(datasets: Sequence[Dataset], asked: Connectivity, progress: Progress) -> States:
    rng = np.random.default_rng(asked.seed)
    if sum(len(each.values) // each.width for own in datasets for each in own) < 2 * asked.states:
        raise DataError(
            f"Too few stretches of {asked.window:g} s without a gap for {asked.states} states. "
            "Shorten --window, or ask for fewer --states."
        )
    with progress.stage("cluster"):
        sample = _sample(datasets, _MOST_CLUSTERED, _CLUSTERED_VALUES, asked.states, rng)
        centroids = _cluster(np.vstack(_spaced_windows(sample)), asked, starts=5)
    visits = [
        [np.concatenate([_nearest(block, centroids) for block in each.windows()]) for each in own]
        for own in progress.track("assign", datasets, len(datasets))
    ]
    counts = np.bincount(
        np.concatenate([each for own in visits for each in own]), minlength=asked.states
    )
    order = np.argsort(-counts, kind="stable")
    sample = _sample(datasets, _MOST_TESTED, _TESTED_VALUES, asked.states, rng)
    sample = [[each.trimmed() for each in own] for own in sample]
    ours = _change_explained(sample, asked)
    by_chance = np.array(
        [
            _change_explained([[each.surrogate(rng) for each in own] for own in sample], asked)
            for _ in progress.track("surrogates", range(asked.surrogates), asked.surrogates)
        ]
    )
    return States(
        np.tanh(centroids[order]),
        [[np.argsort(order)[each] for each in own] for own in visits],
        float(ours / max(by_chance.mean(), 1e-12)),
        p_among(by_chance, ours),
    )


def state_features(dataset: Dataset, visits: Sequence[Array], count: int) -> dict[str, float]:
    """NaN where a state is never visited, or the dataset has no window."""
    seconds, stays, moves = np.zeros(count), np.zeros(count), np.zeros((count, count))
    for stretch, states in zip(dataset, visits):
        seconds += stretch.tr * np.bincount(states, minlength=count)
        entered = states[np.diff(states, prepend=-1) != 0]
        stays += np.bincount(entered, minlength=count)
        for before, after in pairwise(entered):
            moves[before, after] += 1
    with np.errstate(invalid="ignore"):
        found = {f"state_{n}:occupancy": v for n, v in enumerate(seconds / seconds.sum(), 1)}
        found |= {f"state_{n}:dwell_seconds": v for n, v in enumerate(seconds / stays, 1)}
        rates = 60 * moves / seconds.sum()
    found["transitions_per_minute"] = rates.sum()
    return found | {
        f"state_{n + 1}>state_{m + 1}": v for (n, m), v in np.ndenumerate(rates) if n != m
    }


def _step(stretch: Stretch) -> int:
    """Windows that overlap by more than this add little."""
    return stretch.width // 4


def _sample(
    datasets: Sequence[Dataset],
    most_windows: int,
    most_values: int,
    count: int,
    rng: np.random.Generator,
) -> list[Dataset]:
    """Random datasets, as many as there is room for."""
    having = [own for own in datasets if own]
    size = having[0][0].values.shape[1]
    room = max(min(most_windows, 2 * most_values // size**2), _FEWEST_PER_STATE * count)
    chosen = []
    for index in rng.permutation(len(having)):
        chosen.append(having[index])
        if (room := room - sum(len(each.times) // _step(each) + 1 for each in having[index])) <= 0:
            break
    return chosen


def _spaced_windows(datasets: Sequence[Dataset]) -> list[Array]:
    return [
        np.vstack([block for each in own for block in each.windows(_step(each))])
        for own in datasets
    ]


def _cluster(windows: Array, asked: Connectivity, starts: int) -> Array:
    from sklearn.cluster import KMeans

    return (
        KMeans(asked.states, n_init=starts, random_state=asked.seed).fit(windows).cluster_centers_
    )


def _nearest(windows: Array, centroids: Array) -> Array:
    return (np.square(centroids).sum(axis=1) - 2 * windows @ centroids.T).argmin(axis=1)


def _change_explained(datasets: Sequence[Dataset], asked: Connectivity) -> float:
    """Within datasets, since people who merely differ from each other also fall into clusters."""
    levelled = [[each.levelled() for each in own] for own in datasets]
    windows = np.vstack([own - own.mean(axis=0) for own in _spaced_windows(levelled)])
    centroids = _cluster(windows, asked, starts=1)
    return float(np.square(centroids).sum(axis=1)[_nearest(windows, centroids)].mean())
