"""BIDS events: which table is a run's, and the regressors that it gives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError, UsageError, refuse
from jbss_cli.io.bids import events_for
from jbss_cli.io.numerals import without_zeros
from jbss_cli.io.table import read_table
from jbss_cli.linalg import Array
from jbss_cli.plan.confounds import fill_pattern, is_pattern
from jbss_cli.plan.pairing import check_paired
from jbss_cli.plan.plan import Plan, Run

_ONLY_CONDITION = "task"
_NO_CONDITION = ("", "n/a", "na", "nan")
_MOST_CONDITIONS = 200
_RESPONSE_SECONDS = 24.0
_FEW_EVENTS = 10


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
    def read(cls, path: Path, column: str | None) -> Events:
        table = read_table(path)
        onsets, durations = table.numbers([table.index("onset"), table.index("duration")]).T
        named = table.index(column) if column else table.find("trial_type")
        conditions = np.array(
            [_ONLY_CONDITION] * len(table) if named is None else table.text(named)
        )
        conditions = np.array(list(map(without_zeros, conditions)))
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
        rows = Counter(zip(conditions[used], onsets[used], np.nan_to_num(durations[used])))
        for (name, onset, _), count in rows.most_common(1):
            if count > 1:
                raise DataError(
                    f"{path}: '{name}' at {onset:g} s is there {count} times. Keep one."
                )
        return cls(
            path,
            conditions[used].tolist(),
            onsets[used],
            durations[used],
            heights[used],
            int((~used).sum()),
        )

    def regressors(self, run: Run, tr: float, start: float, hrf: str) -> dict[str, Array]:
        """For each condition, a value for every volume of the file.

        One of which the kept volumes see under half a response is left out: its beta would be wild.
        """
        from nilearn.glm.first_level import compute_regressor

        self._check_fits(run, start, run.n_volumes * tr)
        if hrf == "none" and not (self.durations > 0).all():
            raise DataError(f"{self.path}: with --hrf none, every event needs a duration.")
        times, model = start + tr * np.arange(run.n_volumes), None if hrf == "none" else hrf
        events, found = np.array([self.onsets, np.nan_to_num(self.durations), self.heights]), {}
        for name in sorted(set(self.conditions)):
            own = events[:, [each == name for each in self.conditions]]
            earliest = min(-_RESPONSE_SECONDS, own[0].min() - start)
            seen = compute_regressor(own, model, times, min_onset=earliest)[0][:, 0]
            if own[0].size < _FEW_EVENTS:
                one = [[0], [own[1].min()], [np.abs(own[2]).min()]]
                span = np.arange(0, max(own[1].min() + _RESPONSE_SECONDS, 2 * tr), tr)
                whole = np.linalg.norm(compute_regressor(np.array(one), model, span)[0])
                if np.linalg.norm(seen[run.kept]) < whole / 2:
                    continue
            found[name] = seen
        return found

    def _check_fits(self, run: Run, start: float, seconds: float) -> None:
        if (last := self.onsets.max()) >= start + seconds:
            fault = f"is at {last:g} s"
        elif (first := self.onsets.min()) < start - seconds:
            fault = f"is at {first:g} s"
        elif (longest := np.fmax.reduce(self.durations)) > 2 * seconds:
            fault = f"lasts {longest:g} s"
        else:
            return
        raise DataError(
            f"{self.path}: an event {fault}, but {run.source.file} begins at {start:g} and ends at "
            f"{start + seconds:g} s ({run.n_volumes} volumes). Check the TR, that times are in "
            "seconds, and that this is the run's table."
        )


def check_durations(tables: Sequence[Events]) -> None:
    """Betas of impulses and of blocks are on different scales, and cannot be averaged."""
    lasting = {
        c for own in tables for c, seconds in zip(own.conditions, own.durations) if seconds > 0
    }
    refuse(
        f"{own.path}: an event of '{name}' has no duration, though others have one. Fill it in."
        for own in tables
        for name, seconds in zip(own.conditions, own.durations)
        if np.isnan(seconds) and name in lasting
    )


def event_tables(plan: Plan, given: Sequence[str]) -> list[Path]:
    runs = plan.runs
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
    if not check_paired(scans, tables, "--events") and plan.regrouped:
        raise UsageError(
            "Joining put the runs in another order than they were given in, and these tables' "
            "names do not say whose they are. Give --events a pattern, or files named as the scans."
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
