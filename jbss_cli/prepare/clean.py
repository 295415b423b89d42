"""Temporal cleaning as one matrix for each run.

Every step of nilearn's `signal.clean` is linear, so cleaning the identity gives a matrix whose one
product with a scan equals cleaning each voxel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jbss_cli.linalg import Array

_PASSBAND_POWER = 0.25


@dataclass(frozen=True, eq=False)
class Cleaner:
    n_volumes: int
    first: int
    """Leading volumes that are skipped before anything else."""
    kept: Array
    """Indices of the volumes that remain, counted from the start of the file."""
    confounds: Array | None = None
    """A row for each volume of the file."""
    detrend: bool = False
    high_pass: float | None = None
    low_pass: float | None = None
    tr: float | None = None

    @property
    def filters(self) -> bool:
        return bool(self.high_pass or self.low_pass)

    @property
    def projects(self) -> bool:
        scrubs = len(self.kept) < self.n_volumes - self.first
        return self.confounds is not None or self.detrend or self.filters or scrubs

    @cached_property
    def max_rank(self) -> int:
        """Degrees of freedom that remain, before filtering takes its share."""
        ramp = np.arange(len(self.kept))[:, None]
        design = np.hstack([ramp**0, ramp][: 1 + self.detrend]).astype(float)
        if self.confounds is not None:
            design = np.hstack([design, self.confounds[self.kept]])
        design /= np.maximum(np.linalg.norm(design, axis=0), 1e-300)
        return len(self.kept) - int(np.linalg.matrix_rank(design))

    def projection(self) -> tuple[Array, int]:
        """The matrix from all but the skipped volumes to the kept ones, and its useful rank."""
        from nilearn.signal import clean

        count = self.n_volumes - self.first
        matrix = clean(
            np.eye(count),
            detrend=self.detrend,
            standardize=None,
            confounds=None if self.confounds is None else self.confounds[self.first :].copy(),
            sample_mask=self.kept - self.first if len(self.kept) < count else None,
            filter="butterworth" if self.filters else False,
            high_pass=self.high_pass,
            low_pass=self.low_pass,
            t_r=self.tr,
            extrapolate=True,
            **({"butterworth__copy": True} if self.filters else {}),
        )
        matrix -= matrix.mean(axis=0)
        rank = self.max_rank
        if self.filters:
            rank = min(rank, int((np.linalg.eigvalsh(matrix @ matrix.T) > _PASSBAND_POWER).sum()))
        return matrix, rank
