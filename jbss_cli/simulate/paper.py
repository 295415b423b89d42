"""The hybrid experiment of Gabrielson et al., VI.B: SCVs spanned by correlated brain maps."""

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.linalg import Array, standardise, symmetric_power
from jbss_cli.options import DEFAULT_COMPONENTS, Simulation
from jbss_cli.simulate.maps import Canvas, brain
from jbss_cli.simulate.model import Model, Subject, mix_squarely

_SMALLEST_EIGENVALUE = 0.02


def paper_model(options: Simulation, rng: np.random.Generator) -> Model:
    size = options.n_components or DEFAULT_COMPONENTS
    grid, mask, given = brain(options)
    ranks = rng.integers(2, 11, size)
    owner = np.repeat(np.arange(size), ranks)
    if mask.sum() < 2 * len(owner):
        raise DataError(f"{size} SCVs need {2 * len(owner)} voxels; the mask has {mask.sum()}.")
    canvas = Canvas(grid, mask)
    if given is None:
        maps = canvas.networks(len(owner), rng)
    else:
        maps = _extend(canvas, given, len(owner), rng)
    maps = standardise(maps).astype(float)
    whitening = symmetric_power(maps @ maps.T / maps.shape[1], -0.5)
    correlation, smallest = _latent_correlation(owner, options.beta, rng)
    # Symmetric roots give the paper's covariance and keep each map recognisable.
    latent = symmetric_power(correlation, 0.5) @ whitening @ maps
    latent = latent.astype(np.float32)

    def draw(index: int, rng: np.random.Generator) -> Subject:
        loadings = (owner == np.arange(size)[:, None]) * rng.standard_normal(len(owner), np.float32)
        sources = loadings @ latent + rng.standard_normal((size, latent.shape[1]), np.float32)
        return mix_squarely(sources, rng)

    record = {
        "maps": "synthetic" if given is None else "given",
        "derived_maps": 0 if given is None else max(0, len(owner) - len(given)),
        "scv_ranks": ranks.tolist(),
        "smallest_eigenvalue": smallest,
        "covariance_repaired": smallest < _SMALLEST_EIGENVALUE,
    }
    return Model(grid, mask, draw, record)


def _latent_correlation(owner: Array, beta: float, rng: np.random.Generator) -> tuple[Array, float]:
    """The paper's C_H, and its smallest eigenvalue as drawn.

    At the paper's β and N it is indefinite, so eigenvalues below a floor are raised.
    """
    between = np.triu(rng.uniform(0, beta, (owner[-1] + 1,) * 2), 1)
    between += between.T + 0.5 * np.eye(len(between))
    values, vectors = np.linalg.eigh(between[np.ix_(owner, owner)] + 0.5 * np.eye(len(owner)))
    repaired = (vectors * np.maximum(values, _SMALLEST_EIGENVALUE)) @ vectors.T
    scales = np.sqrt(repaired.diagonal())
    return repaired / np.outer(scales, scales), float(values[0])


def _extend(canvas: Canvas, maps: Array, count: int, rng: np.random.Generator) -> Array:
    """More maps than were given, by mirroring them and displacing them smoothly."""
    rounds = [maps]
    while len(rounds) * len(maps) < count:
        mirrored = len(rounds) % 2 == 1
        rounds.append(canvas.displace(maps, 3.0, rng, mirror=mirrored))
    return np.concatenate(rounds)[:count]
