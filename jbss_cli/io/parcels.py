"""Parcel time series in a text table, a time point on each row."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from jbss_cli.io.scan import Hints, Loaded, Scan
from jbss_cli.io.spaces import Columns
from jbss_cli.io.table import Table, is_numbering, read_table, tidy
from jbss_cli.linalg import Array

SUFFIXES = (".tsv", ".csv", ".txt", ".1d")

_FEWEST_TO_COMPARE = 10
_CLOCKS = ("time", "t", "tr", "index", "frame", "volume", "timepoint", "time_point", "onset")


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def open_parcels(path: Path, hints: Hints) -> list[Scan]:
    table = _read(path, hints.time_axis)
    columns = _signal_columns(table, hints.time_axis)
    stream = Loaded(partial(_load, path, hints.time_axis, columns))
    if hints.time_axis == 1:
        space = _named(len(table), table.text(0) if columns[:1] == [1] else [])
        return [Scan(path, space, len(columns), stream, (path,), False, "C", bare=True)]
    space = _named(len(columns), [table.names[column] for column in columns] if table.names else [])
    assumed = hints.time_axis is None
    return [
        Scan(path, space, len(table), stream, (path,), order="C", bare=True, assumes_rows=assumed)
    ]


def _named(count: int, names: list[str]) -> Columns:
    """Names can put features in order only if they differ."""
    return Columns(count, tuple(names) if len(set(names)) == len(names) else ())


def _read(path: Path, time_axis: int | None) -> Table:
    table = read_table(path)
    if not table.names and _starts_with_labels(table):
        return replace(
            table.only(range(1, len(table))), names=tuple(table.only([0]).row(0))
        ).with_gaps()
    return table if time_axis == 1 else table.with_gaps()


def _starts_with_labels(table: Table) -> bool:
    """Above whole-number data, an atlas's labels stand out only by their distance from it."""
    first = table.only([0]).row(0)
    if len(table) < _FEWEST_TO_COMPARE or not is_numbering(first):
        return False
    values = table.only(range(min(len(table), 50))).numbers()
    return bool(
        (np.abs(values[0] - values[1:].mean(axis=0)) > 10 * values[1:].std(axis=0)).mean() > 0.5
    )


def _signal_columns(table: Table, time_axis: int | None) -> list[int]:
    """The numeric columns, but for a leading one that only counts time or labels parcels."""
    columns = table.numeric_columns()
    if columns[:1] != [0] or len(columns) < 3:
        return columns
    rows = table.only(
        [row for row, (_, line) in enumerate(table.lines) if line][:_FEWEST_TO_COMPARE]
    )
    if time_axis == 1:
        return columns[is_numbering(rows.text(0)) and not is_numbering(rows.text(1)) :]
    steps = np.diff(rows.numbers([0], absent=lambda _: False)[:, 0])
    is_even = len(steps) > 3 and np.ptp(steps) <= 1e-3 * steps.min()
    is_clock = bool(table.names) and tidy(table.names[0]) in _CLOCKS
    return columns[bool((steps > 0).all() and (is_even or is_clock)) :]


def _load(path: Path, time_axis: int | None, columns: list[int]) -> Array:
    return _read(path, time_axis).numbers(columns)
