"""Plan a run's memory from the headers, so that what cannot fit is refused before reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from jbss_cli.algorithms.accm import n_eigenvectors
from jbss_cli.algorithms.align import ALL_PAIRS_UP_TO
from jbss_cli.algorithms.cross_cumulants import SAMPLES_AT_ONCE
from jbss_cli.algorithms.jbss_cum4 import n_eigenmatrices
from jbss_cli.errors import JbssError, refuse
from jbss_cli.io.scan import Scan
from jbss_cli.memory import INTERPRETER_BYTES, format_size
from jbss_cli.options import Method
from jbss_cli.plan.plan import Subject

_FLOAT = 4
_BLOCKS_BYTES = 100_000_000
_BLOCK_SAMPLES = 2048
_PLANNED_SHARE = 0.85
"""The rest is for what the allocator and the libraries keep."""


def process_bytes(planned: int) -> int:
    """The least --max-memory that has room for this much."""
    return INTERPRETER_BYTES + math.ceil(planned / _PLANNED_SHARE)


def reading_bytes(scans: Sequence[Scan], n_features: int, order: int) -> int:
    """To reduce one subject: its masked matrix, its components and a few whole volumes."""
    n_volumes = sum(scan.n_volumes for scan in scans)
    held = max(scan.held_bytes + 10 * _FLOAT * scan.space.size for scan in scans)
    rows = n_volumes + 2 * min(order, n_volumes)
    return rows * n_features * _FLOAT + 40 * min(n_volumes, n_features) ** 2 + held


def solving_bytes(method: Method, n_datasets: int, n_components: int, order: int) -> int:
    need = _second_order_bytes(method, n_datasets, n_components, order)
    if any(entry.cumulants for entry in method.chain.values()):
        return max(need, _cumulant_bytes(n_datasets, n_components, order))
    return need


def _cumulant_bytes(n_datasets: int, n_components: int, order: int) -> int:
    """The largest of jbss-cum4's three stages, beside the covariance and a block of data."""
    covariance, forms = (n_datasets * order) ** 2, n_datasets * n_eigenmatrices(n_components)
    eigenmatrices = forms * (10 * order**2 + 2 * SAMPLES_AT_ONCE) + 2 * order**2 * SAMPLES_AT_ONCE
    matching = 4 * covariance
    matrices = (2 * n_components + 3) * (n_datasets * n_components) ** 2
    blocks = 3 * n_datasets * order * _BLOCK_SAMPLES
    return (covariance + blocks + max(eigenmatrices, matching, matrices)) * _FLOAT


def _second_order_bytes(method: Method, n_datasets: int, n_components: int, order: int) -> int:
    scvs = n_components * n_datasets**2 * _FLOAT
    eigenvectors = 8 * n_datasets * order * n_eigenvectors(n_components) * _FLOAT
    copies = max(entry.covariances for entry in method.chain.values())
    copies += 6 * method.lags
    if not copies:
        return max(4 * n_components * min(n_datasets, ALL_PAIRS_UP_TO) ** 2 * _FLOAT, eigenvectors)
    covariance = (n_datasets * n_components) ** 2 * _FLOAT
    return int(max(copies * covariance, covariance + 14 * scvs, eigenvectors))


@dataclass(frozen=True)
class Budget:
    limit: int

    @property
    def room(self) -> int:
        return int(_PLANNED_SHARE * (self.limit - INTERPRETER_BYTES))

    def check_reading(self, subjects: Sequence[Subject], needs: Sequence[int]) -> None:
        refuse(
            f"{subject.name}: reading it needs {self._against(need)}. Raise --max-memory, or "
            "use a smaller mask or coarser voxels."
            for subject, need in zip(subjects, needs)
            if need > self.room
        )

    def check_solving(self, method: Method, n_datasets: int, n_components: int, order: int) -> int:
        need = solving_bytes(method, n_datasets, n_components, order)
        if need > self.room:
            lean = solving_bytes(Method(), n_datasets, n_components, order)
            other = f"use the default accm ({format_size(process_bytes(lean))}), " * (lean < need)
            raise JbssError(
                f"{method.algo} on {n_datasets} datasets of {n_components} components needs "
                f"{self._against(need)}. Raise --max-memory, {other}or lower -n."
            )
        return need

    def check_following(self, n_datasets: int, n_components: int, order: int) -> int:
        need = solving_bytes(Method(), n_datasets, n_components, order)
        if need > self.room:
            raise JbssError(
                f"Following {n_components} maps in {n_datasets} datasets needs "
                f"{self._against(need)}. Raise --max-memory, or give fewer scans at a time."
            )
        return need

    def holds(self, reduced_bytes: int, working_bytes: int) -> bool:
        """Whether all the reduced subjects can stay in memory."""
        return reduced_bytes + working_bytes + _BLOCKS_BYTES <= 0.7 * self.room

    def _against(self, need: int) -> str:
        total = format_size(process_bytes(need))
        return f"about {total} of memory, but only {format_size(self.limit)} may be used"


def disk_backed(folder: Path) -> Path:
    """The folder, or another if files there would take memory."""
    mounts = psutil.disk_partitions(all=True)
    for place in (folder.resolve(), Path.home() / ".cache" / "jbss", Path("/var/tmp")):
        above = [mount for mount in reversed(mounts) if place.is_relative_to(mount.mountpoint)]
        if not above or max(above, key=lambda m: len(m.mountpoint)).fstype not in (
            "tmpfs",
            "ramfs",
        ):
            return place
    raise JbssError(
        f"{folder} is held in memory, so it cannot take scratch files. Give --work-dir."
    )
