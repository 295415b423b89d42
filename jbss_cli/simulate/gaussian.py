"""Gaussian SCVs of low effective rank (Gabrielson et al., equations 12 and 13)."""

from dataclasses import replace

import numpy as np

from jbss_cli.linalg import Array, unit_rows
from jbss_cli.options import Simulation
from jbss_cli.simulate.maps import box, brain
from jbss_cli.simulate.model import Model, Subject, mix_squarely

DEFAULT_SOURCES, DEFAULT_SAMPLES = 4, 10_000
_RECORDED_SUBJECTS = 50


def gaussian_model(options: Simulation, rng: np.random.Generator) -> Model:
    """γ is the correlation between matching latent components of different SCVs."""
    size, rank, gamma = options.n_components or DEFAULT_SOURCES, options.rank, options.gamma
    grid, mask = brain(options)[:2] if options.mask else box(options.samples or DEFAULT_SAMPLES)
    n_samples = int(mask.sum())
    shares = np.linspace(0.8, 0.5, size)[:, None]
    loadings = unit_rows(rng.standard_normal((options.subjects, size, rank))) * np.sqrt(shares)
    common = rng.standard_normal((rank, n_samples), np.float32)
    own = rng.standard_normal((size, rank, n_samples), np.float32)
    latent = gamma**0.5 * common + (1 - gamma) ** 0.5 * own

    def draw(index: int, rng: np.random.Generator) -> Subject:
        sources = rng.standard_normal((size, n_samples), np.float32)
        sources *= np.sqrt(1 - shares).astype(np.float32)
        sources += (loadings[index, :, None].astype(np.float32) @ latent)[:, 0]
        clean = mix_squarely(sources, rng)
        if options.eta == 1:
            return clean
        noise = rng.standard_normal(sources.shape, np.float32)
        data = options.eta * clean.data + (1 - options.eta) * noise
        return replace(clean, data=data, mixing=options.eta * clean.mixing)

    return Model(grid, mask, draw, {"mean_cross_covariance": gamma * _mean_overlap(loadings)})


def _mean_overlap(loadings: Array) -> float:
    """Mean magnitude of the inner products between loadings of different SCVs."""
    some = loadings[:_RECORDED_SUBJECTS]
    overlaps = np.abs(np.einsum("knr,lmr->nmkl", some, some)).mean(axis=(2, 3))
    return float(overlaps[np.triu_indices(len(overlaps), 1)].mean()) if len(overlaps) > 1 else 0.0
