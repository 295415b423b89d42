"""A run's confound tables: which they are, and which of their columns and rows count."""

import json
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError, UsageError
from jbss_cli.io.damage import damage_named
from jbss_cli.io.formats import stem
from jbss_cli.io.table import Table, tidy
from jbss_cli.linalg import Array
from jbss_cli.options import Cleaning
from jbss_cli.plan.pairing import check_paired

SCRUB_MM = 0.5
SCRUB_DVARS = 1.5
SHORTEST_STRETCH = 5
"""The three rules of --denoise scrub, which are nilearn's."""

DISPLACEMENT = "framewise_displacement"

_PLACEHOLDERS = ("{dir}", "{name}", "{prefix}")
_MOTION = tuple(f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz")
_TERMS = {
    "basic": ("",),
    "derivatives": ("", "_derivative1"),
    "power2": ("", "_power2"),
    "full": ("", "_derivative1", "_power2", "_derivative1_power2"),
}


def is_pattern(confounds: Sequence[str]) -> bool:
    return len(confounds) == 1 and any(mark in confounds[0] for mark in _PLACEHOLDERS)


def given_tables(scans: Sequence[Path], confounds: Sequence[str]) -> list[Path | None]:
    """Each scan's table, from a pattern or from one path for each scan."""
    if not confounds:
        return [None] * len(scans)
    if is_pattern(confounds):
        return [fill_pattern(confounds[0], scan) for scan in scans]
    if len(confounds) != len(scans):
        raise UsageError(
            f"Got {len(confounds)} --confounds for {len(scans)} scans. Give one for each, in the "
            "same order, or one pattern such as '{dir}/{prefix}_motion.txt'."
        )
    return list(map(Path, confounds))


def paired_tables(scans: Sequence[Path], confounds: Sequence[str]) -> list[Path | None]:
    """As `given_tables`, for a new run: a saved result must open whatever it was given."""
    tables = given_tables(scans, confounds)
    if len(confounds) > 1:
        check_paired(scans, list(map(Path, confounds)), "--confounds")
    return tables


def fill_pattern(pattern: str, scan: Path) -> Path:
    name = stem(scan)
    values = dict(zip(_PLACEHOLDERS, (str(scan.parent), name, name.rpartition("_")[0] or name)))
    return Path(re.sub(r"\{\w+\}", lambda mark: values.get(mark[0], mark[0]), pattern))


def fixed_columns(step: str, cleaning: Cleaning) -> tuple[str, ...]:
    """Those that a step of --denoise takes from any table; none if each table has its own."""
    bases, terms = {
        "motion": (_MOTION, "full" if cleaning.preset else cleaning.motion or "basic"),
        "wm_csf": (("csf", "white_matter"), "full" if cleaning.preset == "scrubbing" else "basic"),
        "global_signal": (("global_signal",), "basic"),
    }.get(step, ((), "basic"))
    return tuple(base + term for base in bases for term in _TERMS[terms])


def choose_columns(table: Table, cleaning: Cleaning) -> dict[str, list[int]]:
    """The regressors, by the step that asks for them."""
    if cleaning.confounds:
        named = {i for pattern in cleaning.confound_columns for i in _matching(table, pattern)}
        return {"given": sorted(named) or table.numeric_columns()}
    chosen = {}
    for step in cleaning.steps:
        if step == "high_pass":
            chosen[step] = _starting(table, "cosine")
        elif step == "compcor":
            chosen[step] = _compcor(table)
        else:
            chosen[step] = list(map(table.index, fixed_columns(step, cleaning)))
    return {step: columns for step, columns in chosen.items() if columns}


def column_name(table: Table, column: int) -> str:
    return table.names[column] if table.names else f"column {column + 1}"


def regressor_values(table: Table, columns: Sequence[int], skipped: int) -> Array:
    """A row for each volume but the skipped ones."""
    values = table.numbers(columns)
    # Derivatives and displacements have no first value.
    values[0] = np.where(np.isnan(values[0]), values[1], values[0])
    if len(gaps := np.argwhere(~np.isfinite(values[skipped:]))):
        row, column = gaps[0].tolist()
        if np.isnan(values[:, column]).all():
            raise DataError(
                f"{table.path}: {column_name(table, columns[column])} is n/a throughout. Leave the "
                "run out with --exclude, or the column out of --denoise or --confound-columns."
            )
        raise DataError(
            f"{table.path}, line {table.lines[skipped + row][0]}: "
            f"{column_name(table, columns[column])} is missing. Only the first row may be n/a; "
            "fill it, or choose others with --confound-columns or --denoise."
        )
    return values[skipped:]


def non_steady_volumes(table: Table) -> int:
    """How many leading volumes fMRIPrep has flagged."""
    columns = _starting(table, "non_steady_state_outlier")
    if not columns:
        return 0
    flagged = np.nan_to_num(table.numbers(columns)).any(axis=1)
    return int(np.argmin(np.append(flagged, False)))


def displacement(tables: Sequence[Table]) -> Array | None:
    """From the first table that has it."""
    for table in tables:
        if (column := table.find(DISPLACEMENT)) is not None:
            return table.numbers([column])[:, 0]
    return None


def scrub_limit(cleaning: Cleaning) -> float | None:
    return cleaning.scrub or (SCRUB_MM if "scrub" in cleaning.steps else None)


def spoilt_volumes(table: Table, moved: Array | None, cleaning: Cleaning) -> Array:
    """Those that scrubbing removes."""
    if (limit := scrub_limit(cleaning)) is None:
        return np.zeros(0, int)
    if moved is None or np.isnan(moved[1:]).any():
        cause = "there is no such column" if moved is None else "it is missing past the first row"
        raise DataError(f"{table.path}: scrubbing needs {DISPLACEMENT}, but {cause}.")
    spoilt = moved > limit
    if "scrub" in cleaning.steps:
        spoilt |= table.numbers([table.index("std_dvars")])[:, 0] > SCRUB_DVARS
        edges = [-1, *np.flatnonzero(spoilt).tolist(), len(spoilt)]
        for before, after in zip(edges, edges[1:]):  # noqa: RUF007
            spoilt[before + 1 : after] = after - before <= SHORTEST_STRETCH and len(edges) > 2
    return np.flatnonzero(spoilt)


def _matching(table: Table, pattern: str) -> list[int]:
    found = [i for i, name in enumerate(table.names) if fnmatchcase(tidy(name), tidy(pattern))]
    return found or [table.index(pattern)]


def _starting(table: Table, prefix: str) -> list[int]:
    return [index for index, name in enumerate(table.names) if tidy(name).startswith(prefix)]


def _compcor(table: Table) -> list[int]:
    """Anatomical components of white matter and CSF together; only the sidecar tells which."""
    sidecar = table.path.with_suffix(".json")
    with damage_named(sidecar):
        facts = json.loads(sidecar.read_bytes())
    columns = [
        column
        for column in _starting(table, "a_comp_cor")
        if facts.get(table.names[column], {}).get("Mask") == "combined"
    ]
    if not columns:
        raise DataError(f"{table.path}: has no combined a_comp_cor columns for --denoise compcor.")
    return columns
