"""The Record of a run: its Plan, what the data decided, and the fit. It is summary.json."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import UNSET, UnsetType

from jbss_cli.algorithms.personal import Shrinkage
from jbss_cli.plan.plan import Plan


@dataclass(frozen=True)
class RunRecord:
    """What was measured of one run. Format 1 has none of it."""

    baseline: float | None = None
    """Mean intensity over the mask; None for data whose mean has been removed."""
    variance: float | None = None
    """Of the cleaned data, averaged over the mask."""
    mean_fd: float | None = None
    mean_dvars: float | None = None
    """In the input's units."""
    copy_of: str | None = None


@dataclass(frozen=True)
class SubjectRecord:
    label: str
    source: str
    components: str
    mixing: str
    runs: int
    volumes: int
    kept_volumes: int
    tr: float | None
    rank: int
    estimated_components: int | None
    normalised: bool
    mask_coverage: float
    dropped_voxels: int
    variance_kept: float
    by_run: tuple[RunRecord, ...]
    above_chance: bool | None = None
    personal: str | None = None
    shrinkage: Shrinkage | None = None


@dataclass(frozen=True, kw_only=True)
class Record:
    format_version: int
    algorithm: str
    n_components: int
    n_datasets: int
    n_samples: int
    subject_components: int
    dropped_voxels: int
    reused_subjects: int
    converged: bool
    iterations: int
    stop_reason: str
    cost: float | None
    details: dict[str, Any]
    held_out_correlation: float | None = None
    above_chance: bool | None = None
    joint_isi: float | None = None
    map_correlation: float | None = None
    true_components: dict[str, int] | UnsetType = UNSET
    suggested_names: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float]
    notices: tuple[str, ...]
    group_components: str
    command: str | None
    reference: str | None
    options: dict[str, Any]
    """As they were asked for. What they came to is the plan."""
    inputs: tuple[dict[str, Any], ...]
    versions: dict[str, str]
    subjects: tuple[SubjectRecord, ...]
    excluded: tuple[dict[str, str | None], ...] = ()
    plan: Plan
