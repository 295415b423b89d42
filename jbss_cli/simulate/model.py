"""What every generative model gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jbss_cli.io.spaces import Grid
from jbss_cli.linalg import Array, standardise


@dataclass(frozen=True)
class Subject:
    data: Array
    """M×T, float32."""
    mixing: Array
    """M×N, for unit-variance sources."""
    sources: Array
    """N×T, standardised."""


@dataclass(frozen=True)
class Model:
    grid: Grid
    mask: Array
    draw: Callable[[int, np.random.Generator], Subject]
    """Makes one subject from its position in the cohort and its own generator."""
    record: dict[str, Any]
    """What the model derived from its parameters, saved with the truth."""
    tr: float | None = None


def mix_squarely(sources: Array, rng: np.random.Generator) -> Subject:
    """Mix by a standard Gaussian matrix, and move the sources' scale into it."""
    mixing = rng.standard_normal((len(sources), len(sources))) * sources.std(axis=1)
    sources = standardise(sources)
    return Subject(mixing.astype(np.float32) @ sources, mixing, sources)
