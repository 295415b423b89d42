"""Mixtures in memory with known answers."""

import numpy as np

from jbss_cli.options import Simulation
from jbss_cli.simulate.cohort import simulate


def simulated(**parameters):
    options = Simulation(**({"model": "gaussian", "samples": 4000} | parameters))
    subjects = list(map(simulate(options)[1], range(options.subjects)))
    return np.array([s.data for s in subjects], float), np.array([s.mixing for s in subjects])


def exact(covariances, rng, n_samples=200):
    """Mixtures whose SCVs have exactly these N×K×K sample covariances, and none between them."""
    size, count, _ = np.shape(covariances)
    noise = rng.standard_normal((n_samples, size * count))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0].T * np.sqrt(n_samples)
    sources = (np.linalg.cholesky(covariances) @ white.reshape(size, count, -1)).swapaxes(0, 1)
    mixing = rng.standard_normal((count, size, size))
    return mixing @ sources, mixing


def random_correlation(count, rng, rank=3, share=0.8):
    loadings = rng.standard_normal((count, rank))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    return share * loadings @ loadings.T + (1 - share) * np.eye(count)


def separated_well(count=4, size=3, seed=0, n_samples=3000):
    """Sparse sources, shared to clearly different degrees: every algorithm can find them."""
    rng = np.random.default_rng(seed)
    shares = np.linspace(0.95, 0.5, size)[:, None]
    common = rng.laplace(size=(size, n_samples)) / np.sqrt(2)
    own = rng.standard_normal((count, size, n_samples))
    mixing = rng.standard_normal((count, size, size))
    return mixing @ (np.sqrt(shares) * common + np.sqrt(1 - shares) * own), mixing


def sources_of(found, datasets):
    centred = [data - data.mean(axis=1, keepdims=True) for data in datasets]
    return np.array([rows @ data for rows, data in zip(found.demixing, centred)])
