"""A table of features, with a row for each dataset of a result."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jbss_cli.analysis.statistics.matching import ID_COLUMNS, OCCASION_COLUMNS, match_datasets
from jbss_cli.analysis.statistics.variables import check_codes, is_absent
from jbss_cli.errors import DataError, some
from jbss_cli.io.damage import damage_named
from jbss_cli.io.numerals import is_number
from jbss_cli.io.table import Table, read_table, tidy
from jbss_cli.io.tsv import unescape
from jbss_cli.linalg import Array
from jbss_cli.options import Statistics
from jbss_cli.results import names
from jbss_cli.results.read import Result


@dataclass(frozen=True, eq=False)
class Features:
    names: list[str]
    values: Array
    """Datasets × features, with NaN where one is missing."""

    @property
    def incomplete(self) -> list[int]:
        return np.flatnonzero(np.isnan(self.values).all(axis=1)).tolist()


def read_features(path: Path, result: Result, options: Statistics) -> Features:
    _check_origin(path, result)
    table = read_table(path)
    if not table.names:
        raise DataError(f"{path}: needs a header, and a first column of the result's labels.")
    rows = _rows(table, result)
    reserved = {*ID_COLUMNS, *(name for names in OCCASION_COLUMNS.values() for name in names)}
    columns = [i for i, name in enumerate(table.names) if i and tidy(name) not in reserved]
    used = table.only([row for row in rows if row is not None])
    cells = {column: used.text(column) for column in columns}
    columns = [column for column in columns if any(map(is_number, cells[column]))]
    if not columns:
        raise DataError(f"{path}: has no column of numbers to test.")
    found = used.numbers(columns, absent=lambda cell: is_absent(cell, options))
    for column, own in zip(columns, found.T):
        check_codes(table.names[column], own[np.isfinite(own)], options)
    values = np.full((len(rows), len(columns)), np.nan)
    values[[row is not None for row in rows]] = np.where(np.isfinite(found), found, np.nan)
    return Features([unescape(table.names[column]) for column in columns], values)


def _check_origin(path: Path, result: Result) -> None:
    """Another result's components have the same numbers, and would be given this one's names."""
    summary = path.with_name(names.SUMMARY)
    if path.name == names.FEATURES and summary.is_file():
        with damage_named(summary):
            origin = json.loads(summary.read_bytes())
        if origin.get("result_digest") not in (None, result.identity["result_digest"]):
            raise DataError(
                f"{path}: was made from another result, then in {origin['result']}. Give that "
                "one, or make the features again."
            )


def _rows(table: Table, result: Result) -> list[int | None]:
    """By the labels in the first column, or else as a table of participants is matched."""
    labels = list(map(unescape, table.text(0)))
    if set(result.labels) & set(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        places = {label: row for row, label in enumerate(labels)}
        rows = [places.get(label) for label in result.labels]
    else:
        matches = match_datasets(result.plan.subjects, table, table.names[0])[0]
        repeated = [match.person for match in matches if match and len(match.rows) > 1]
        rows = [match.rows[0] if match else None for match in matches]
    if repeated:
        raise DataError(f"{table.path}: has more than one row for {some(repeated)}. Keep one each.")
    if rows.count(None) == len(rows):
        raise DataError(
            f"{table.path}: none of its rows is for {some(result.labels[:3])} or the rest."
        )
    return rows
