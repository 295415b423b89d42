"""What every solver takes and returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float

    def at_most(self, iterations: int) -> Stopping:
        return Stopping(min(iterations, self.max_iter), self.tol)


@dataclass(frozen=True)
class Problem:
    stack: Stack
    n_components: int
    start: Array | None
    """K×N×P demixing; None for algorithms that need no start."""
    stopping: Stopping
    lags: int
    rng: np.random.Generator
    is_start: bool = False
    """The answer only starts another algorithm, so finishing touches are wasted."""


@dataclass(frozen=True)
class Solution:
    demixing: Array
    """K×N×P with rows of unit length, for the whitened datasets."""
    stop_reason: str = "fixed steps"
    """`fixed steps`, `tolerance`, `max_iter` or `line search`."""
    iterations: int = 0
    residual: float = 0.0
    """The quantity that was last compared with the tolerance."""
    costs: list[float] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def converged(self) -> bool:
        return self.stop_reason in ("fixed steps", "tolerance")
