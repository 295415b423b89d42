"""BIDS events: which table is a run's, and the regressors that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError, UsageError
from jbss_cli.io.bids import entities, events_for
from jbss_cli.io.table import read_table
from jbss_cli.linalg import Array
from jbss_cli.plan.confounds import fill_pattern, is_pattern
from jbss_cli.plan.plan import Run

_ONLY_CONDITION = "task"
_NO_CONDITION = ("", "n/a", "na", "nan")
_MOST_CONDITIONS = 200
_TOO_EARLY = -24.0
"""Seconds. No response lasts longer."""


@dataclass(frozen=True, eq=False)
class Events:
    path: Path
    conditions: list[str]
    """For each event."""
    onsets: Array
    durations: Array
    heights: Array
    n_unused: int
    """Rows without an onset or a condition."""

    @classmethod
    def read(cls, path: Path, column: str | None) -> "Events":
        table = read_table(path)
        onsets, durations = table.numbers([table.index("onset"), table.index("duration")]).T
        named = table.index(column) if column else table.find("trial_type")
        conditions = np.array(
            [_ONLY_CONDITION] * len(table) if named is None else table.text(named)
        )
        height = table.find("modulation")
        heights = np.ones(len(table)) if height is None else table.numbers([height])[:, 0]
        used = np.isfinite(onsets) & [each.lower() not in _NO_CONDITION for each in conditions]
        if not used.any():
            raise DataError(f"{path}: no row has both an onset and a condition.")
        if (durations[used] < 0).any() or not np.isfinite(heights[used]).all():
            raise DataError(f"{path}: a duration is negative, or a modulation is missing.")
        if len(set(conditions[used])) > _MOST_CONDITIONS:
            raise DataError(
                f"{path}: has over {_MOST_CONDITIONS} conditions. Give --condition-column."
            )
        lasting = np.nan_to_num(durations[used])
        return cls(
            path,
            conditions[used].tolist(),
            onsets[used],
            lasting,
            heights[used],
            int((~used).sum()),
        )

    def regressors(self, run: Run, tr: float, start: float, hrf: str) -> dict[str, Array]:
        """For each condition, a value for every volume of the file."""
        from nilearn.glm.first_level import compute_regressor

        if (last := self.onsets.max()) >= (end := start + run.n_volumes * tr):
            raise DataError(
                f"{self.path}: an event is at {last:g} s, but {run.source.file} ends at {end:g} "
                f"s ({run.n_volumes} volumes of {tr:g} s). Check the TR, that onsets are in "
                "seconds, and that this is the run's table."
            )
        if hrf == "none" and (self.durations == 0).any():
            raise DataError(f"{self.path}: with --hrf none, every event needs a duration.")
        times, model = start + tr * np.arange(run.n_volumes), None if hrf == "none" else hrf
        events, found = np.array([self.onsets, self.durations, self.heights]), {}
        for name in sorted(set(self.conditions)):
            own = events[:, [each == name for each in self.conditions]]
            earliest = min(_TOO_EARLY, own[0].min() - start)
            found[name] = compute_regressor(own, model, times, min_onset=earliest)[0][:, 0]
        return found


def event_tables(runs: Sequence[Run], given: Sequence[str]) -> list[Path]:
    scans = [Path(run.source.path) for run in runs]
    if is_pattern(given):
        return [fill_pattern(given[0], scan) for scan in scans]
    if not given or (len(given) == 1 and Path(given[0]).is_dir()):
        return [_found(scan, Path(given[0]) if given else None) for scan in scans]
    tables = list(map(Path, given))
    if len(tables) == 1:
        return tables * len(runs)
    if len(tables) != len(runs):
        raise UsageError(
            f"Got {len(tables)} --events for {len(runs)} runs. Give one for each, in the result's "
            "order, one for all, or a pattern such as '{dir}/{prefix}_events.tsv'."
        )
    for scan, table in zip(scans, tables):
        ours, theirs = entities(scan.name), entities(table.name)
        if any(ours[key].lstrip("0") != theirs[key].lstrip("0") for key in ours.keys() & theirs):
            raise UsageError(
                f"{table.name} would go with {scan.name}. Reorder --events, or give a pattern."
            )
    return tables


def _found(scan: Path, root: Path | None) -> Path:
    beside = fill_pattern("{dir}/{prefix}_events.tsv", scan)
    own = root / beside.name if root else beside
    if path := own if own.exists() else events_for(scan, root):
        return path
    raise DataError(
        f"{scan.name}: has no events {f'in {root}' if root else 'beside it'}. Give --events a "
        "pattern, or the raw BIDS folder."
    )
