"""Write BIDS-style tables, in which no spreadsheet takes text for a formula."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from jbss_cli.linalg import Array

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_FLOATS = (float, np.floating)


def write_table(path: Path, names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(format_cell, names))
        writer.writerows(map(format_cell, row) for row in rows)


def write_rows(
    path: Path, rows: Sequence[Mapping[str, object]], if_empty: Sequence[str] = ()
) -> None:
    columns = list(dict.fromkeys(key for row in rows for key in row)) or if_empty
    write_table(path, columns, ([row.get(key) for key in columns] for row in rows))


def write_numbers(path: Path, names: Sequence[str], values: Array) -> None:
    row = "\t".join(["%.8g"] * values.shape[1]) + "\n"
    path.write_text("\t".join(names) + "\n" + (row * len(values)) % tuple(values.ravel().tolist()))


def unescape(cell: str) -> str:
    """Undo what `format_cell` does to text."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def format_cell(value: object) -> str:
    if isinstance(value, _FLOATS):
        return f"{value:.6g}" if math.isfinite(value) else "n/a"
    if isinstance(value, str):
        return "'" + value if value.startswith(_FORMULA_STARTS) else value
    return "n/a" if value is None else str(value)
