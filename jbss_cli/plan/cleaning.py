"""From the cleaning options, a scan's header and its tables to what is done to that run."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError, UsageError
from jbss_cli.io.bids import (
    brain_mask_beside,
    confounds_beside,
    confounds_name,
    is_cleaned,
    motion_beside,
)
from jbss_cli.io.held import is_held
from jbss_cli.io.scan import Scan
from jbss_cli.io.table import Table, read_table
from jbss_cli.linalg import Array
from jbss_cli.options import Cleaning, absolute
from jbss_cli.plan import confounds
from jbss_cli.plan.plan import Regressors, Run, Source

_SMOOTH_MM = 6.0
_COARSE_MM, _HUMAN_HEAD_MM = 1.9, 150.0
FILTER_PADDING = 34
"""A fifth-order band-pass run forward and backward needs more volumes than this."""


@dataclass(frozen=True, eq=False)
class OpenRun:
    """A planned run, with what is needed to read it."""

    run: Run
    scan: Scan
    regressors: Array | None
    """A row for each volume but the skipped ones."""
    displacement: Array | None
    """Framewise, in mm, for each volume of the file."""
    max_rank: int
    """Degrees of freedom that remain, before filtering takes its share."""


def plan_run(
    scan: Scan, given: Path | None, cleaning: Cleaning, fmriprep: bool, needs_motion: bool
) -> OpenRun:
    """With `fmriprep`, non-steady-state volumes go even if nothing is regressed."""
    tables = _tables(scan, given, cleaning, fmriprep and not is_cleaned(scan.path))
    skipped = cleaning.dummy_scans
    if skipped is None:
        skipped = max(map(confounds.non_steady_volumes, tables), default=0)
    chosen = confounds.choose_columns(tables[0], cleaning) if tables else {}
    beside = confounds_beside(scan.path) if needs_motion and not tables else None
    moved = confounds.displacement([_read(beside, scan.name, scan.n_volumes)] if beside else tables)
    if moved is None and is_cleaned(scan.path) and (motion := motion_beside(scan.path)):
        moved = confounds.displacement([read_table(motion)])
        if moved is not None and len(moved) != scan.n_volumes:
            moved = np.full(scan.n_volumes, np.nanmean(moved))
    spoilt = confounds.spoilt_volumes(tables[0], moved, cleaning).tolist() if tables else []
    brain_mask = brain_mask_beside(scan.path) if fmriprep and scan.space.grid else None
    run = Run(
        Source(absolute(scan.path), scan.member, absolute(scan.partner) if scan.partner else None),
        scan.n_volumes,
        skipped,
        tuple(volume for volume in spoilt if volume >= skipped),
        cleaning.tr or scan.tr,
        scan.tr,
        absolute(tables[0].path) if tables else None,
        tuple(
            Regressors(kind, tuple(confounds.column_name(tables[0], each) for each in columns))
            for kind, columns in chosen.items()
        ),
        cleaning.detrend,
        cleaning.high_pass,
        cleaning.low_pass,
        cleaning.smooth or 0.0,
        brain_mask=absolute(brain_mask) if brain_mask else None,
    )
    _check(run, scan)
    return _opened(run, scan, tables[0] if chosen else None, cleaning, moved)


def default_smoothing(scan: Scan) -> float:
    """For fMRIPrep's volumes: 6 mm, or two voxels in a head too small to be human."""
    if is_cleaned(scan.path) or not (grid := scan.space.grid):
        return 0.0
    voxel = float(np.median(grid.zooms))
    is_small = voxel < _COARSE_MM and (grid.zooms * grid.shape).max() < _HUMAN_HEAD_MM
    return round(2 * voxel, 2) if is_small else _SMOOTH_MM


def reopen_run(run: Run, scan: Scan, cleaning: Cleaning) -> OpenRun:
    """As it was planned, whatever would be decided today."""
    if scan.n_volumes != run.n_volumes:
        raise DataError(
            f"{scan.name}: has changed since the result was made, from {run.n_volumes} volumes to "
            f"{scan.n_volumes}. Restore it, or run jbss again."
        )
    # Format 1 has no TR for a subject whose runs differ in it.
    run, table = replace(run, tr=run.tr or scan.tr), None
    _check(run, scan)
    if run.regressors:
        table = _read(_recorded_table(run, scan.path), scan.name, scan.n_volumes)
    return _opened(run, scan, table, cleaning, None)


def _tables(scan: Scan, given: Path | None, cleaning: Cleaning, fmriprep: bool) -> list[Table]:
    """First the table to regress from, then fMRIPrep's own for what that one lacks."""
    if not (given or fmriprep or cleaning.steps):
        if cleaning.scrub:
            raise UsageError("--scrub reads framewise displacement from --confounds or --denoise.")
        return []
    needed = not given and (cleaning.steps or cleaning.scrub or cleaning.dummy_scans is None)
    beside = _required_beside(scan.path) if needed else confounds_beside(scan.path)
    tables = [_read(given, scan.name, scan.n_volumes)] if given else []
    if beside and not (given and not is_held(given) and given.samefile(beside)):
        try:
            tables.append(_read(beside, scan.name, scan.n_volumes))
        except DataError:
            # A table that nothing depends on may be for the scan before it was trimmed.
            if needed or (fmriprep and cleaning.dummy_scans is None):
                raise
    return tables


def _recorded_table(run: Run, scan: Path) -> Path:
    return Path(run.table) if run.table else _required_beside(scan)


def _required_beside(scan: Path) -> Path:
    if (path := confounds_beside(scan)) is None:
        raise DataError(
            f"{scan}: there is no {confounds_name(scan)} beside it. Name a table with "
            "--confounds, or turn regression off with --denoise none --dummy-scans 0."
        )
    return path


def _read(path: Path, scan: str, n_volumes: int) -> Table:
    table = read_table(path)
    if len(table) + len(table.gaps) == n_volumes:
        table = table.with_gaps()
    if len(table) != n_volumes:
        raise DataError(
            f"{path}: has {len(table)} rows, but {scan} has {n_volumes} volumes. "
            "Confounds need a row for every volume, dummy volumes included."
        )
    return table


def _check(run: Run, scan: Scan) -> None:
    if run.n_kept < 2 and not run.scrubbed:
        raise DataError(
            f"{scan.name}: {max(run.n_kept, 0)} of {run.n_volumes} volumes would be left."
        )
    if run.smooth and not scan.space.grid:
        raise DataError(f"{scan.name}: --smooth needs volume images, not {scan.space.describe()}.")
    check_filter(run, scan.name)


def check_filter(run: Run, name: str) -> None:
    if not run.filters:
        return
    if run.tr is None:
        raise DataError(f"{name}: filtering needs the TR, and none can be trusted. Give --tr.")
    if max(run.high_pass or 0, run.low_pass or 0) >= 0.5 / run.tr:
        raise DataError(
            f"{name}: at a TR of {run.tr:g} s, cut-offs must be below {0.5 / run.tr:.3g} Hz."
        )
    if (count := run.n_volumes - run.skipped) < FILTER_PADDING:
        raise DataError(f"{name}: {count} volumes are too few to filter. Use --detrend.")


def recorded_regressors(run: Run, cleaning: Cleaning) -> tuple[Array | None, int]:
    """What was regressed from a run and the rank that was left, without opening the scan."""
    if not run.regressors:
        return _regressors(run, None, cleaning)
    scan = Path(run.source.path)
    path = _recorded_table(run, scan)
    if not (is_held(path) or path.exists()):
        raise DataError(f"{path}: is gone, but is needed to clean as the scan was. Restore it.")
    return _regressors(run, _read(path, scan.name, run.n_volumes), cleaning)


def _opened(
    run: Run, scan: Scan, table: Table | None, cleaning: Cleaning, moved: Array | None
) -> OpenRun:
    values, rank = _regressors(run, table, cleaning)
    return OpenRun(run, scan, values, moved, rank)


def _regressors(run: Run, table: Table | None, cleaning: Cleaning) -> tuple[Array | None, int]:
    if run.n_kept < 2 or (run.filters and np.ptp(run.kept) + 1 < FILTER_PADDING):
        return None, 0  # scrubbed away
    lost, values = 1 + run.detrend, None
    chosen = confounds.choose_columns(table, cleaning) if table else {}
    if table and chosen:
        columns = sorted({column for each in chosen.values() for column in each})
        values = confounds.regressor_values(table, columns, run.skipped)
        ramp = np.arange(run.n_kept)[:, None]
        design = np.hstack([ramp ** np.arange(lost), values[run.kept - run.skipped]])
        design /= np.maximum(np.linalg.norm(design, axis=0), 1e-300)
        lost = int(np.linalg.matrix_rank(design))
        if lost >= run.n_kept and not run.scrubbed:
            raise DataError(
                f"{table.path}: {len(columns)} confounds leave nothing of {run.n_kept} volumes. "
                "Choose fewer with --confound-columns or --denoise."
            )
    return values, run.n_kept - lost
