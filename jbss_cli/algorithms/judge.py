"""Judge ACCM's candidates by the information that their sources hold; docs/methods.md."""

from dataclasses import dataclass, replace

import numpy as np

from jbss_cli.algorithms.scv import scv_loadings
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, log_determinants, spans, standardise

_SAMPLED_VALUES = 2**21
_FEWEST_SAMPLES = 256
_TOO_FEW_EACH, _BY_CHANCE = 1.5, 0.3
_ODD, _EVEN = 36 / (8 * 3**0.5 - 9), 24 / (16 * 3**0.5 - 27)


@dataclass(frozen=True)
class Judge:
    root: Array
    """K×P×r: the stacked covariance's eigenvectors times the roots of their values."""
    sample: Array
    """K×P×t of the data."""
    in_space: bool
    trust: float = 1
    """The weight of sparsity."""
    chance: float = 0
    """The sparsity that JADE would find in Gaussian sources."""

    @classmethod
    def of(cls, stack: Stack, root: Array, maps: Array) -> Judge:
        wanted = max(_FEWEST_SAMPLES, _SAMPLED_VALUES // (stack.n_datasets * len(maps)))
        return cls(root, stack.sample(wanted), stack.in_space).for_blends_of(maps)

    def for_blends_of(self, maps: Array) -> Judge:
        """White rows that fill much of the band in which they vary can be blended into bumps.

        In space a bump is a region, as is wanted. In time it may be mere chance.
        """
        if self.in_space:
            return self
        crowding = len(maps) / _independent_samples(maps)
        trust = max(0.0, 1 - (_TOO_FEW_EACH * crowding) ** 2)
        return replace(self, trust=trust, chance=_BY_CHANCE * crowding)

    def information(self, demixing: Array) -> float:
        """For each source, how much of it the other datasets share, and how far from Gaussian.

        Correlations cannot tell like networks from their blends, and sparsity cannot separate
        Gaussian sources. Each term is nearly flat where it is blind, and the other then decides.
        """
        return self.correlation(demixing) + self.trust * self.sparsity(demixing)

    def correlation(self, demixing: Array) -> float:
        total = sum(map(_log_determinant, scv_loadings(self.root, demixing)))
        return -total / (len(demixing) * demixing.shape[1])

    def sparsity(self, demixing: Array) -> float:
        """Of each source as the others predict it, or a subject's own artefacts would win."""
        demixing, means = demixing.astype(self.root.dtype), []
        loadings = scv_loadings(self.root, demixing)
        for some in spans(len(loadings), 2 * _SAMPLED_VALUES // self.sample[:, 0].size):
            everyone = (demixing[:, some] @ self.sample).swapaxes(0, 1)
            for sources, rows in zip(everyone, loadings[some]):
                own = np.einsum("kr,kr->k", rows, rows)[:, None] * sources
                means.append(negentropy(np.linalg.multi_dot([rows, rows.T, sources]) - own))
        return float(np.mean(means))


def _independent_samples(rows: Array) -> float:
    """By Bartlett's (1946) formula, from the rows' joint spectrum."""
    n_samples = rows.shape[1]
    spectra = np.fft.rfft(rows, 1 << (n_samples - 1).bit_length())
    power = np.square(np.abs(spectra)).sum(axis=0, dtype=float)
    return float(n_samples * power.mean() ** 2 / np.square(power).mean())


def negentropy(rows: Array) -> Array:
    """Hyvärinen's (1998) approximation by two bounded functions, which spikes cannot sway."""
    scores = standardise(rows)
    bell = np.square(scores)
    bell *= -0.5
    odd = np.vecdot(scores, np.exp(bell, out=bell)) / rows.shape[-1]
    return _ODD * odd**2 + _EVEN * (bell.mean(axis=-1) - 0.5**0.5) ** 2


def _log_determinant(loadings: Array) -> float:
    """Of an SCV's correlations: the Gram matrix of K×r loadings, with ones on its diagonal."""
    loadings = loadings.astype(float)
    rest = np.maximum(1 - np.einsum("kr,kr->k", loadings, loadings), 0) + 1e-5
    scaled = loadings / np.sqrt(rest)[:, None]
    # Either Gram matrix has the same determinant here, and the smaller keeps this linear in K.
    gram = scaled @ scaled.T if len(scaled) < scaled.shape[1] else scaled.T @ scaled
    return float(np.log(rest).sum() + log_determinants(gram + np.eye(len(gram))))
