"""Agreement with other implementations, used as black boxes."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from mixtures import separated_well, simulated

from jbss_cli import separate
from jbss_cli.linalg import correlate

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def peers(monkeypatch):
    benchmarks = Path(__file__).parents[2] / "examples/benchmarks"
    monkeypatch.syspath_prepend(benchmarks)
    return runpy.run_path(str(benchmarks / "peers.py"))


def both(peers, algo, datasets, **options):
    datasets = datasets - datasets.mean(axis=2, keepdims=True)
    np.random.seed(0)
    theirs = np.moveaxis(peers["PEERS"][algo](np.moveaxis(datasets, 0, 2).copy()), 2, 0)
    return np.array(separate(datasets, algo, **options).demixing), theirs, datasets


@pytest.mark.parametrize("algo", ["sumcorr", "maxvar", "minvar"])
def test_same_components(peers, algo):
    ours, theirs, datasets = both(peers, algo, separated_well(count=5, size=4)[0])
    assert np.abs(correlate(ours @ datasets, theirs @ datasets)).max(axis=2).min() > 1 - 1e-8


@pytest.mark.parametrize("algo", ["ssqcor", "genvar", "jbss-sos", "iva-g", "iva-l-sos"])
@pytest.mark.parametrize("seed", range(3))
def test_equal_or_better_cost(peers, algo, seed):
    ours, theirs, datasets = both(peers, algo, simulated(subjects=6, seed=seed, samples=2000)[0])
    cost = peers["cost"](algo, theirs, datasets)
    assert peers["cost"](algo, ours, datasets) <= cost + 1e-4 * abs(cost)
