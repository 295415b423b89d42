"""Every algorithm beside the Python package that implements it, at N=20, K=30, T=20,000."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from harness import SEED, Row, arrays, timed
from independent_vector_analysis import iva_g, iva_l_sos
from independent_vector_analysis.initializations import _jbss_sos
from multiset_canonical_correlation_analysis.mcca import mcca

from jbss_cli import separate


def cost(name: str, demixing: np.ndarray, datasets: np.ndarray) -> float:
    """The algorithm's own cost, lower being better, written from its definition."""
    demixing = demixing / (demixing @ datasets).std(axis=2, keepdims=True)
    scvs = (demixing @ datasets).swapaxes(0, 1)
    correlations = scvs @ scvs.mT / scvs.shape[2]
    values = np.linalg.eigvalsh(correlations)
    gaussian = np.log(values).sum() / 2 - np.linalg.slogdet(demixing)[1].sum()
    radii = np.sqrt((scvs * np.linalg.solve(correlations, scvs)).sum(axis=1))
    return {
        "sumcorr": -values[:, -1].sum(),
        "maxvar": -values[:, -1].sum(),
        "minvar": values[:, 0].sum(),
        "ssqcor": -np.square(values).sum(),
        "jbss-sos": -np.square(values).sum(),
        "genvar": np.log(values).sum(),
        "iva-g": gaussian,
        "iva-l-sos": gaussian + np.sqrt(len(datasets) + 1) * radii.mean(axis=1).sum(),
    }[name]


def _mcca(variant: str, data: np.ndarray) -> np.ndarray:
    return mcca(data, variant)[0].swapaxes(0, 1)


PEERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sumcorr": partial(_mcca, "sumcor"),
    **{name: partial(_mcca, name) for name in ("maxvar", "minvar", "ssqcor", "genvar")},
    "jbss-sos": lambda data: _jbss_sos(data, 0, "whole"),
    "iva-g": lambda data: iva_g(data)[0],
    # At five seconds an iteration, the large case is cut short: its time is a lower bound.
    "iva-l-sos": lambda data: iva_l_sos(data, max_iter=8 if data.size > 1e6 else 1024)[0],
}


def beside_peers(names: Iterable[str], seed: int) -> Iterator[Row]:
    shape = {"subjects": 30, "n_components": 20, "samples": 20_000}
    datasets = arrays(seed, model="paper", **shape)[0].astype(float)
    datasets -= datasets.mean(axis=2, keepdims=True)
    their_layout = np.ascontiguousarray(np.moveaxis(datasets, 0, 2))
    for name in names:
        np.random.seed(seed)
        ours, found = timed(separate, datasets, name)
        theirs, demixing = timed(PEERS[name], their_layout)
        yield Row(f"{name}, seed {seed}, s", ours, "the peer", theirs)
        own = cost(name, np.array(found.demixing), datasets)
        excess = own - cost(name, np.moveaxis(demixing, 2, 0), datasets)
        yield Row(f"{name}, cost minus the peer's (ours is {own:.2f})", excess)


def measure() -> Iterator[Row]:
    yield from beside_peers(PEERS, SEED)
    for seed in range(SEED + 101, SEED + 104):  # its peer's time varies most from cohort to cohort
        yield from beside_peers(["jbss-sos"], seed)
