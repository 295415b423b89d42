"""Which features to keep when not everyone has them, and who has too few to stay."""

from collections.abc import Sequence

import numpy as np

from jbss_cli.linalg import Array

POOR = 0.85
"""A subject with less of the group's features than this is named, and cannot cost others any."""
TOO_LITTLE = 2 / 3
"""And with less than this, is left out."""

_MAY_LACK = 0.2


def count_lacking(n_features: int, lacks: Sequence[Array]) -> Array:
    return np.bincount(np.concatenate([np.zeros(0, int), *lacks]), minlength=n_features)


def shares_covered(n_features: int, lacks: Sequence[Array]) -> Array:
    """Of the features that at least half of the subjects have."""
    typical = 2 * count_lacking(n_features, lacks) <= len(lacks)
    return np.array([1 - typical[own].sum() / max(int(typical.sum()), 1) for own in lacks])


def nearly_everyone_has(n_features: int, lacks: Sequence[Array], coverage: Array) -> Array:
    good = [own for own, share in zip(lacks, coverage) if share >= POOR]
    by_the_good = count_lacking(n_features, good) <= _MAY_LACK * len(good)
    return by_the_good & (2 * count_lacking(n_features, lacks) < max(len(lacks), 2))
