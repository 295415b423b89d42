"""Columns of the participants' table, and what the result measured, as numbers or levels."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jbss_cli.analysis.statistics.matching import OCCASION_COLUMNS, Match
from jbss_cli.errors import DataError, UsageError, some
from jbss_cli.io.numerals import MISSING, is_number
from jbss_cli.io.table import Table, tidy
from jbss_cli.linalg import Array
from jbss_cli.options import Statistics

type Cell = str | float | None

# "None" is a level, as in medication.
_ABSENT = (MISSING - {"none"}) | {
    "inf", "-inf", "infinity", ".", "?", "-", "--", "n.a.", "<na>", "missing", "#value!", "#div/0!",
}  # fmt: skip
_CODE = re.compile(r"-?(9{2,}|9{2,}[78]|8{3,}|7{3,})|-[1-9]")
_CATEGORY = re.compile(
    r"site|scanner|cent(er|re)|group|cohort|batch|diagnos|(^|_)(dx|id|code)($|_)"
)
_QUANTITY = re.compile(r"(^|_)(age|years?|months?|days?|dose|score|total|[fvp]?iq|volumes)($|_)")
_MOST_CODES = 50


@dataclass(frozen=True)
class Variable:
    name: str
    values: Array
    """For each dataset: a number, or its level's position."""
    levels: tuple[str, ...] = ()

    @property
    def columns(self) -> Array:
        """An indicator for each level but the first, or the centred number."""
        if self.levels:
            return (self.values[:, None] == np.arange(1, len(self.levels))).astype(float)
        return (self.values - self.values.mean())[:, None]

    def among(self, kept: Array) -> Variable:
        if not self.levels:
            return replace(self, values=self.values[kept])
        present, values = np.unique(self.values[kept], return_inverse=True)
        return Variable(self.name, values, tuple(self.levels[index] for index in present))

    def describe(self) -> str:
        if self.levels:
            return f"{len(self.levels)} levels: {some(self.levels)}"
        return f"a number, from {self.values.min():.4g} to {self.values.max():.4g}"


@dataclass(frozen=True)
class Columns:
    """Cells by dataset: the table's, or else the result's own."""

    table: Table | None
    matches: Sequence[Match | None]
    measured: Mapping[str, Sequence[Cell]]
    options: Statistics

    def has(self, name: str) -> bool:
        return self._in_table(name) or tidy(name) in self.measured

    def cells(self, name: str, *, tested: bool) -> list[Cell]:
        """Numbers where they are numbers, and None where they are missing."""
        if not self.has(name):
            has = (
                f"{self.table.path}: there is" if self.table else "Without --participants there is"
            )
            listed = f" It has: {some(self.table.names)}." if self.table else ""
            raise DataError(
                f"{has} no column '{name}'.{listed} The result has: {', '.join(self.measured)}."
            )
        if self.table is None or not self._in_table(name):
            return list(self.measured[tidy(name)])
        by_row, cells, differing = self._by_row(self.table, name), [], []
        averages = not tested and not self._is_among(name, self.options.factors)
        for match in self.matches:
            found = {by_row[row] for row in match.rows} - {None} if match else set()
            numbers = [cell for cell in found if isinstance(cell, float)]
            if match and len(found) > 1:
                if averages and match.joins_rows and len(numbers) == len(found):
                    found = {float(np.mean(numbers))}
                else:
                    differing.append(match)
            cells.append(found.pop() if found else None)
        if differing:
            advice = (
                "Keep one, or tell them apart with a session_id column that fits the scans' names."
            )
            if differing[0].joins_rows:
                advice = "Their sessions were joined in this result; run with --separate-runs."
            raise DataError(
                f"{self.table.path}: {name} differs between the rows of "
                f"{some(match.person for match in differing)}. {advice}"
            )
        return cells

    def variable(self, name: str, cells: Sequence[Cell], people: Sequence[str]) -> Variable:
        """From cells of which none is missing."""
        numbers = np.array([cell for cell in cells if isinstance(cell, float)])
        numeric, factor = (
            self._is_among(name, o) for o in (self.options.numeric, self.options.factors)
        )
        if len(numbers) < len(cells) and (
            numeric or (2 * len(numbers) > len(cells) and not factor)
        ):
            odd = [f"{who} ('{cell}')" for who, cell in zip(people, cells) if isinstance(cell, str)]
            raise DataError(
                f"{name} is not a number for {some(odd)}. Correct the table, give that text as "
                f"--missing, or give --factors {name}."
            )
        if self._in_table(name):
            check_codes(name, numbers, self.options)
        may_be_quantity = len(numbers) == len(cells) and not factor
        if may_be_quantity and (numeric or self._is_quantity(name, numbers, people)):
            return Variable(name, numbers)
        levels = sorted(set(cells), key=_in_order)
        places = {level: index for index, level in enumerate(levels)}
        return Variable(name, np.array([places[cell] for cell in cells]), tuple(map(spell, levels)))

    def _in_table(self, name: str) -> bool:
        return self.table is not None and self.table.find(name) is not None

    def _is_among(self, name: str, names: Sequence[str]) -> bool:
        return tidy(name) in map(tidy, names)

    def _by_row(self, table: Table, name: str) -> dict[int, Cell]:
        column = table.index(name)
        text = table.text(column)
        rows = sorted({row for match in self.matches if match for row in match.rows})
        spelling: dict[str, str] = {}
        cells: dict[int, Cell] = {r: spelling.setdefault(_as_level(text[r]), text[r]) for r in rows}
        absent = partial(is_absent, options=self.options)
        if numeric := [row for row in rows if is_number(text[row])]:
            cells |= zip(numeric, table.only(numeric).numbers([column], absent)[:, 0].tolist())
        return {row: None if absent(text[row]) else cell for row, cell in cells.items()}

    def _is_quantity(self, name: str, numbers: Array, people: Sequence[str]) -> bool:
        """Two values give the same test either way, and read better as groups."""
        distinct = np.unique(numbers)
        if tidy(name) in {each for names in OCCASION_COLUMNS.values() for each in names}:
            return False
        if (distinct % 1).any() or not self._in_table(name):
            return True
        if len(distinct) <= 2 or (
            _QUANTITY.search(tidy(name)) and not _CATEGORY.search(tidy(name))
        ):
            return len(distinct) > 2
        count = len(set(zip(people, numbers.tolist())))
        counted = distinct[0] in (0, 1) and np.ptp(distinct) < len(distinct) <= _MOST_CODES
        few = len(distinct) <= min(count / 2, _MOST_CODES / 2)
        if len(distinct) < count and (counted or few or _CATEGORY.search(tidy(name))):
            raise UsageError(
                f"{name} has the whole numbers {some(map(spell, distinct.tolist()))}, which may be "
                f"codes. Give --factors {name} for groups, or --numeric {name} for a slope."
            )
        return True


def spell(cell: Cell) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _in_order(level: Cell) -> tuple[float, str]:
    return (level, "") if isinstance(level, float) else (np.inf, str(level).casefold())


def is_absent(cell: str, options: Statistics) -> bool:
    code = _as_code(cell)
    named = code in _ABSENT or code in map(_as_code, options.missing)
    return named and code not in map(_as_code, options.not_missing)


def _as_level(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().rstrip(".").split())


def _as_code(cell: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+$", "", cell.casefold().replace("−", "-"))


def check_codes(name: str, numbers: Array, options: Statistics) -> None:
    """Consortia write -9999 and the like for what is missing."""
    values = [v for v in set(numbers.tolist()) if spell(v) not in options.not_missing]
    suspects = {value for value in values if _CODE.fullmatch(spell(value))}
    rest = np.setdiff1d(numbers, list(suspects))

    def stands_out(value: float) -> bool:
        if not len(rest):
            return abs(value) >= 99
        reach, counts = max(np.ptp(rest), 2), len(rest) > 2 and not (rest % 1).any()
        only_negative = value < 0 <= rest.min() and (value <= -9 or (counts and len(suspects) == 1))
        return only_negative or not rest.min() - reach <= value <= rest.max() + reach

    codes = [spell(value) for value in sorted(suspects) if stands_out(value)]
    if codes:
        raise DataError(
            f"{name} holds {' and '.join(codes)}, which looks like a code for a missing value. "
            f"Give --missing={','.join(codes)} --drop-missing, or --not-missing={codes[0]}."
        )
