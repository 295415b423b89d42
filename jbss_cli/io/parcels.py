"""Parcel time series in a text table, a time point on each row."""

from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.clocks import clocks, is_named_as_clock, without_codes
from jbss_cli.io.numerals import is_number
from jbss_cli.io.scan import Hints, Loaded, Scan
from jbss_cli.io.spaces import Columns
from jbss_cli.io.table import Block, Table, is_numbering, read_table
from jbss_cli.linalg import Array

SUFFIXES = (".tsv", ".csv", ".txt", ".1d")

_FEWEST_TO_COMPARE = 10


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def open_parcels(path: Path, hints: Hints) -> list[Scan]:
    table = _read(path, hints.time_axis)
    columns = _signal_columns(table, hints.time_axis)
    fields = [table.fields[column] for column in columns]
    stream = Loaded(partial(_load, path, hints.time_axis, columns, table.block(), fields))
    if hints.time_axis == 1:
        labels = _row_labels(table, columns)
        counted = labels == list(map(str, range(len(table))))
        space = Columns.named(len(table), labels, counted=counted)
        return [Scan(path, space, len(columns), stream, (path,), False, "C", bare=True)]
    space = Columns.named(
        len(columns), [table.names[column] for column in columns] if table.names else []
    )
    assumed = hints.time_axis is None
    return [
        Scan(path, space, len(table), stream, (path,), order="C", bare=True, assumes_rows=assumed)
    ]


def _read(path: Path, time_axis: int | None) -> Table:
    table = read_table(path)
    if not table.names and _starts_with_labels(table):
        return replace(
            table.only(range(1, len(table))), names=tuple(table.only([0]).row(0))
        ).with_gaps()
    return _without_times(table) if time_axis == 1 else table.with_gaps()


def _row_labels(table: Table, columns: list[int]) -> list[str]:
    if columns[:1] == [1]:
        return table.text(0)
    # Under an empty heading they were taken for an index.
    return table.index_cells() if table.fields[0] == 1 else []


def _without_times(table: Table) -> Table:
    """Of parcels in rows. Only the first row is looked at, and any that is named as a clock."""
    if len(table) < 3 or len(columns := table.numeric_columns()[1:]) < 2:
        return table
    labels = table.index_cells()
    rows = [row for row, label in enumerate(labels) if not row or is_named_as_clock(label)]
    values = _numbers(table, columns, rows).T
    found = compress(rows, clocks(values.__getitem__, len(values), [labels[row] for row in rows]))
    return table.only(sorted(set(range(len(table))) - set(found)))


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
    """The numeric columns, but for those that only count time or label parcels."""
    columns = table.numeric_columns()
    if len(columns) < 3:
        return columns
    filled = [row for row, (_, line) in enumerate(table.lines) if line]
    if time_axis == 1:
        first = table.only(filled[:_FEWEST_TO_COMPARE])
        are_labels = is_numbering(first.text(0)) and not is_numbering(first.text(1))
        return columns[columns[0] == 0 and are_labels :]
    names = [table.names[each] for each in columns if table.names]
    rows = table.only(filled)
    is_clock = clocks(partial(_numbers, rows, columns), len(rows), names)
    return np.array(columns)[~is_clock].tolist()


def _numbers(table: Table, columns: list[int], rows: list[int]) -> Array:
    """A bad cell is left for the reading, which lists those of all tables."""
    try:
        return table.only(rows).numbers(columns)
    except DataError:
        return table.only(rows).numbers(columns, absent=lambda cell: not is_number(cell))


def _load(
    path: Path, time_axis: int | None, columns: list[int], block: Block | None, fields: list[int]
) -> Array:
    plain = block.numbers() if block else None
    values = _read(path, time_axis).numbers(columns) if plain is None else plain[:, fields]
    return without_codes(values.T).T if time_axis == 1 else without_codes(values)
