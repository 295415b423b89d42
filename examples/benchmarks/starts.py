"""The default beside JADE and beside its own second-order starts, as the cohort changes."""

from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from harness import SEED, Row

from jbss_cli import separate
from jbss_cli.catalogue import ALGORITHMS
from jbss_cli.linalg import correlate
from jbss_cli.metrics import best_match
from jbss_cli.options import Simulation
from jbss_cli.simulate.cohort import simulate
from jbss_cli.simulate.maps import Canvas

SIZE = 12
SITES = 4
SWEEPS = {
    "site": (0, 0.2, 0.4, 0.6, 0.8, 1.1, 1.5),
    "noise": (1, 6, 10),
    "subjects": (2, 4, 40, 100),
}


def draw_cohort(seed: int, site: float = 0, **parameters: float) -> tuple[list, list]:
    """Each site adds its own multiple of a smooth pattern to each network."""
    usual = {"model": "bold", "n_components": SIZE, "voxel_size": 6, "subjects": 16, "seed": seed}
    options, rng = Simulation(**usual | parameters), np.random.default_rng(seed)
    model, draw = simulate(options)
    patterns = Canvas(model.grid, model.mask).fields(SIZE, rng)
    effects = site * rng.standard_normal((SITES, SIZE, 1)) * patterns
    scans, truths = [], []
    for index, subject in enumerate(map(draw, range(options.subjects))):
        data = subject.data + subject.mixing @ effects[index % SITES]
        scans.append((data - data.mean(axis=0)).astype("f4"))
        truths.append(subject.sources + effects[index % SITES])
    return scans, truths


def map_correlation(scans: list, truths: list, algo: str) -> float:
    found = zip(separate(scans, algo, SIZE).demixing, scans, truths)
    similarity = np.mean([np.abs(correlate(w @ scan, truth)) for w, scan, truth in found], axis=0)
    return similarity[best_match(similarity)].mean()


def measure() -> Iterator[Row]:
    without_jade = {"jade": replace(ALGORITHMS["jade"], most_components=1)}
    for name, values in SWEEPS.items():
        for value in values:
            scores = []
            for seed in range(SEED, SEED + 3):
                cohort = draw_cohort(seed, **{name: value})
                ours, jade = (map_correlation(*cohort, algo) for algo in ("accm", "jade"))
                with patch.dict(ALGORITHMS, without_jade):
                    scores.append((ours, max(jade, map_correlation(*cohort, "accm"))))
            ours, better = min(scores, key=lambda pair: pair[0] - pair[1])
            yield Row(f"{name} {value}: the default, worst of 3", ours, "the better rival", better)
