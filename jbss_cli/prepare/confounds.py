"""From the cleaning options and a scan's confound table to that scan's `Cleaner`."""

import warnings
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError, UsageError
from jbss_cli.io.bids import confounds_beside
from jbss_cli.io.formats import stem
from jbss_cli.io.scan import Scan
from jbss_cli.io.table import Table, read_table, tidy
from jbss_cli.linalg import Array
from jbss_cli.options import STRATEGY_PRESETS, Cleaning
from jbss_cli.prepare.clean import Cleaner

_PLACEHOLDERS = ("{dir}", "{name}", "{prefix}")
_FILTER_PADDING = 34
"""A fifth-order band-pass run forward and backward needs more volumes than this."""


def is_pattern(confounds: tuple[Path | str, ...]) -> bool:
    return len(confounds) == 1 and any(mark in str(confounds[0]) for mark in _PLACEHOLDERS)


def confound_files(scans: list[Scan], cleaning: Cleaning) -> list[Path | None]:
    """Each scan's table, from a pattern or from one path for each scan."""
    given = cleaning.confounds
    if not given:
        return [None] * len(scans)
    if is_pattern(given):
        return [_fill(str(given[0]), scan.path) for scan in scans]
    if len(given) != len(scans):
        raise UsageError(
            f"Got {len(given)} --confounds for {len(scans)} scans. Give one for each, in the same "
            "order, or one pattern such as '{dir}/{prefix}_motion.txt'."
        )
    return list(map(Path, given))


def _fill(pattern: str, path: Path) -> Path:
    name = stem(path)
    for mark, value in zip(_PLACEHOLDERS, (path.parent, name, name.rpartition("_")[0] or name)):
        pattern = pattern.replace(mark, str(value))
    return Path(pattern)


def plan_cleaning(scan: Scan, file: Path | None, cleaning: Cleaning, fmriprep: bool) -> Cleaner:
    """`fmriprep` asks for its non-steady-state volumes to go even if nothing is regressed."""
    if file is None and (cleaning.denoise or (fmriprep and cleaning.dummy_scans is None)):
        file = confounds_beside(scan.path)
    table = None if file is None else read_table(file)
    if table is not None and len(table) != scan.n_volumes:
        raise DataError(
            f"{file}: has {len(table)} rows, but {scan.name} has {scan.n_volumes} volumes. "
            "Confounds need a row for every volume, dummy volumes included."
        )
    keep = np.ones(scan.n_volumes, bool)
    confounds, first = None, cleaning.dummy_scans or 0
    if table is not None and cleaning.confounds:
        confounds = _regressors(table, cleaning.confound_columns)
    elif table is not None:
        flagged = sum(tidy(name).startswith("non_steady_state_outlier") for name in table.names)
        first = flagged if cleaning.dummy_scans is None else first
        if cleaning.denoise:
            confounds, keep = _strategy(scan, table, cleaning)
            keep[:flagged] = True
    if table is not None and cleaning.scrub:
        keep &= ~(table.numbers([table.index("framewise_displacement")])[:, 0] > cleaning.scrub)
    kept = np.flatnonzero(keep[first:]) + first
    if len(kept) < 2:
        raise DataError(f"{scan.name}: {len(kept)} of {scan.n_volumes} volumes would be left.")
    tr = cleaning.tr or scan.tr
    if cleaning.high_pass or cleaning.low_pass:
        _check_filter(scan, cleaning, tr, scan.n_volumes - first)
    cleaner = Cleaner(
        scan.n_volumes, first, kept, confounds, cleaning.detrend, cleaning.high_pass,
        cleaning.low_pass, tr,
    )  # fmt: skip
    if confounds is not None and cleaner.max_rank < 1:
        raise DataError(
            f"{file}: {confounds.shape[1]} confounds leave nothing of {len(kept)} volumes. "
            "Choose fewer with --confound-columns or --denoise."
        )
    return cleaner


def _check_filter(scan: Scan, cleaning: Cleaning, tr: float | None, n_volumes: int) -> None:
    if tr is None:
        raise DataError(f"{scan.name}: filtering needs the TR, and none can be trusted. Give --tr.")
    if max(cleaning.high_pass or 0, cleaning.low_pass or 0) >= 0.5 / tr:
        raise DataError(
            f"{scan.name}: at a TR of {tr:g} s, cut-offs must be below {0.5 / tr:.3g} Hz."
        )
    if n_volumes < _FILTER_PADDING:
        raise DataError(f"{scan.name}: {n_volumes} volumes are too few to filter. Use --detrend.")


def _regressors(table: Table, patterns: tuple[str, ...]) -> Array:
    columns: list[int] = []
    for pattern in patterns:
        found = [i for i, name in enumerate(table.names) if fnmatchcase(tidy(name), tidy(pattern))]
        columns += found or [table.index(pattern)]
    values = table.numbers(sorted(set(columns)) or table.numeric_columns())
    # Derivatives and displacements have no first value.
    values[0] = np.where(np.isnan(values[0]), values[1], values[0])
    if len(gaps := np.argwhere(~np.isfinite(values))):
        raise DataError(
            f"{table.path}, line {table.lines[gaps[0, 0]][0]}: a confound is missing. Only the "
            "first row may be n/a; fill it, or choose others with --confound-columns."
        )
    return values


def _strategy(scan: Scan, table: Table, cleaning: Cleaning) -> tuple[Array | None, Array]:
    from nilearn.interfaces.fmriprep import load_confounds, load_confounds_strategy

    steps, path = cleaning.denoise, str(scan.path)
    try:
        with warnings.catch_warnings(action="ignore"):
            if len(steps) == 1 and steps[0] in STRATEGY_PRESETS:
                frame, kept = load_confounds_strategy(path, denoise_strategy=steps[0])
            else:
                frame, kept = load_confounds(path, strategy=steps, motion=cleaning.motion)
    except (ValueError, KeyError, OSError) as error:
        raise DataError(
            f"{table.path}: cannot apply --denoise {','.join(steps)}. {error}"
        ) from error
    keep = np.ones(len(table), bool) if kept is None else np.isin(np.arange(len(table)), kept)
    if frame is None or not frame.size:
        return None, keep
    values = frame.to_numpy(float)
    if not np.isfinite(values).all():
        raise DataError(f"{table.path}: a confound that --denoise uses is missing past row one.")
    return values, keep
