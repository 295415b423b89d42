"""The default beside JADE and MAXVAR where samples are few: time points and parcels."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from harness import DATA, SEED, Row, separate_files
from real_data import block_regressors
from scipy.ndimage import gaussian_filter1d

from jbss_cli import separate
from jbss_cli.linalg import correlate, standardise
from jbss_cli.metrics import best_match

ALGOS = ("accm", "jade", "maxvar")
POWERS = (1, 1.5, 3)
"""Of Gaussian values, to make sources ever sparser."""
BEHIND = 0.1


def task(name: str, tr: float, response: str | None) -> Iterator[Row]:
    scans = sorted((DATA / name).glob("*_bold.nii.gz"))
    expected = np.mean(block_regressors(name, tr, response), axis=0)
    for size, algo in product((5, 10, 20), ALGOS):
        found = separate_files(scans, algo=algo, n_components=size, domain="temporal")
        best = np.abs(correlate(found.group_maps, expected)).max()
        yield Row(f"{name}, temporal, N = {size}, r with the task, {algo}", best)


def recovered(
    rng: np.random.Generator, power: float, width: float, own: np.ndarray, shape: tuple[int, ...]
) -> list[float]:
    """Each algorithm's mean correlation with the sources. `own` is each one's unshared part."""
    count, size, n_samples = shape

    def smooth(*sizes: int, width: float = width) -> np.ndarray:
        white = rng.standard_normal((*sizes, n_samples))
        return standardise(gaussian_filter1d(white, width) if width else white)

    normal = smooth(len(own))
    shared = standardise(np.sign(normal) * np.abs(normal) ** power)
    sources = standardise(shared + own[:, None] * smooth(count, len(own)))
    noise = smooth(count, 60, width=width / 2)
    datasets = (rng.standard_normal((count, 60, len(own))) @ sources + noise).astype("f4")
    scores = []
    for algo in ALGOS:
        group = (np.array(separate(datasets, algo, size).demixing) @ datasets).mean(axis=0)
        similarity = np.abs(correlate(shared, group))
        scores.append(similarity[best_match(similarity)].mean())
    return scores


def simulated() -> Iterator[Row]:
    rng, scores = np.random.default_rng(SEED), []
    orders = (3, 3), (3, 10), (8, 8), (8, 20)
    for power, width, alike, n_samples, count, (true, size) in product(
        POWERS, (0, 2), (False, True), (120, 400), (4, 12, 40), orders
    ):
        if alike and power == 1:  # nothing can separate these
            continue
        own = np.full(true, 0.7) if alike else np.linspace(0.3, 1.4, true)
        scores.append(recovered(rng, power, width, own, (count, size, n_samples)))
    behind = np.max(scores, axis=1, keepdims=True) - scores
    for algo, mean, gaps in zip(ALGOS, np.mean(scores, axis=0), behind.T):
        yield Row(f"{algo}: mean r with the sources", mean)
        yield Row(f"{algo}: over {BEHIND} behind the best", sum(gaps > BEHIND), "of", len(gaps))


def measure() -> Iterator[Row]:
    if DATA.exists():
        yield from task("haxby", 2.5, None)
        yield from task("task4", 2.0, "glover")
    yield from simulated()
