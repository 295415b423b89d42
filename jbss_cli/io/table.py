"""Read text tables. The `csv` module splits them, and these rules do the rest:

1. The delimiter is the first of tab, `;`, `|` and `,` that most of the middle lines have, or else
   white space.
2. Empty lines and `#` comments are skipped, and so are titles: leading lines with too few cells.
3. The first line is a header if it has text beyond a row's label, or distinct whole numbers as no
   other line has. Otherwise a comment above it is, if it has a cell for each column.
4. A column without a name is dropped, as padding or an index, unless it comes first and has text.
5. A line of nothing but delimiters is a gap, which a time series counts as a missing time point.
"""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.numerals import MISSING, decimal_mark, is_number, to_number
from jbss_cli.io.text import read_text
from jbss_cli.linalg import Array

type Line = tuple[int, str]

ROW_NAMES = "row_names"

_COMMENT = re.compile(r'\s*"?#(?!N/A|[A-Z/0]+[!?])|sep=')  # a spreadsheet's #DIV/0! is none
_GAP = re.compile(r'[\s,;|"]*')
_WHOLE = re.compile(r"\d+(\.0+|\.\d+e\+0[0-5])?")
_SAMPLED = 5


def tidy(name: str) -> str:
    """A column name as it is compared: letter case and separators do not count."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().lower())


@dataclass(frozen=True)
class Table:
    path: Path
    names: tuple[str, ...]
    """Empty for a table without a header."""
    lines: list[Line]
    """Split only when cells are asked for, which a header's check does not."""
    delimiter: str
    fields: list[int]
    """Where in a line each column is."""
    gaps: Sequence[int] = ()
    """Line numbers."""

    def __len__(self) -> int:
        return len(self.lines)

    def with_gaps(self) -> Table:
        return replace(self, lines=sorted([*self.lines, *((n, "") for n in self.gaps)]), gaps=())

    def find(self, name: str) -> int | None:
        if self._tidied.count(tidy(name)) > 1:
            raise DataError(f"{self.path}: several columns are named '{name}'. Rename all but one.")
        return self._tidied.index(tidy(name)) if tidy(name) in self._tidied else None

    def index(self, name: str) -> int:
        if (found := self.find(name)) is None:
            has = ", ".join(self.names[:30]) or "no header"
            raise DataError(f"{self.path}: there is no column '{name}'. It has: {has}.")
        return found

    def numeric_columns(self) -> list[int]:
        """All but those that hold only text, such as remarks."""
        rows = self.only(
            [row for row, (_, line) in enumerate(self.lines) if line][:_SAMPLED]
        )._cells
        return [
            column
            for column, field in enumerate(self.fields)
            if any(map(is_number, map(itemgetter(field), rows)))
            or all(row[field].lower() in MISSING for row in rows)
        ]

    def only(self, rows: Sequence[int]) -> Table:
        return replace(self, lines=[self.lines[row] for row in rows])

    def row(self, index: int) -> list[str]:
        return [self._cells[index][field] for field in self.fields]

    def text(self, column: int) -> list[str]:
        return [row[self.fields[column]] for row in self._cells]

    def index_cells(self) -> list[str]:
        """Each line's first cell, which need not be in a column."""
        return [row[0] for row in self._cells]

    def numbers(
        self, columns: Sequence[int] | None = None, absent: Callable[[str], bool] | None = None
    ) -> Array:
        """Rows by columns, with NaN for missing values and for those that are `absent`."""
        columns = range(len(self.fields)) if columns is None else columns
        if not absent and self._plain is not None:
            return self._plain[:, [self.fields[column] for column in columns]]
        cells = [["" if absent and absent(c) else c for c in self.text(each)] for each in columns]
        try:
            decimal = decimal_mark([cell for column in cells for cell in column])
        except ValueError as error:
            raise DataError(
                f"{self.path}: '{error}' may have a decimal comma or a thousands separator. Save "
                "the table with decimal points."
            ) from None
        values = np.empty((len(self), len(cells)))
        for row, own in enumerate(zip(*cells)):
            for column, cell in enumerate(own):
                try:
                    values[row, column] = to_number(cell, decimal)
                except ValueError:
                    raise DataError(
                        f"{self.path}, line {self.lines[row][0]}: '{cell}' is not a number. "
                        "Correct or remove it."
                    ) from None
        return values

    def block(self) -> Block | None:
        """Where the rows lie in the file, if nothing lies between them."""
        first, last = self.lines[0][0], self.lines[-1][0]
        if last - first + 1 != len(self) or not all(line for _, line in self.lines):
            return None
        return Block(self.path, first - 1, (len(self), self.fields[-1] + 1), self.delimiter)

    @cached_property
    def _tidied(self) -> list[str]:
        return list(map(tidy, self.names))

    @cached_property
    def _plain(self) -> Array | None:
        """The fast way, for a table of plain numbers."""
        lines = [line for _, line in self.lines]
        if not (lines and all(lines)):
            return None
        return _plain_numbers(lines, self.delimiter, (len(self), self.fields[-1] + 1))

    @cached_property
    def _cells(self) -> list[list[str]]:
        rows = [_split(line, self.delimiter) for _, line in self.lines]
        width = self.fields[-1] + 1
        for (number, _), row in zip(self.lines, rows):
            if any(row[width:]) or (0 < len(row) < width and all(map(is_number, row))):
                raise DataError(f"{self.path}, line {number}: {len(row)} values, not {width}.")
        return [row + [""] * (width - len(row)) for row in rows]


@dataclass(frozen=True)
class Block:
    """Rows of a table that has been understood once, to be read without doing so again."""

    path: Path
    skipped: int
    shape: tuple[int, int]
    delimiter: str

    def numbers(self) -> Array | None:
        """By field. None unless they are plain numbers in ASCII, whatever the header is in."""
        with self.path.open(encoding="ascii", errors="replace") as file:
            return _plain_numbers(islice(file, self.skipped, None), self.delimiter, self.shape)


def _plain_numbers(lines: Iterable[str], delimiter: str, shape: tuple[int, int]) -> Array | None:
    separator = delimiter.strip(" ") or None
    try:
        values = np.loadtxt(lines, delimiter=separator, comments=None, quotechar='"', ndmin=2)
    except ValueError:
        return None
    return values if values.shape == shape else None


def read_table(path: Path) -> Table:
    text = unicodedata.normalize("NFC", read_text(path))
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    every = list(enumerate(text.split("\n"), 1))
    comments = {number: line for number, line in every if _COMMENT.match(line)}
    lines = [(n, line) for n, line in every if n not in comments and not _GAP.fullmatch(line)]
    if not lines:
        raise DataError(f"{path}: the table is empty.")
    delimiter = _delimiter([line for _, line in lines[len(lines) // 2 :][:_SAMPLED]])
    try:
        lines = list(_records(lines, delimiter))
    except csv.Error as error:
        raise DataError(f"{path}: is not a table ({error}).") from None
    body = [_split(line, delimiter) for _, line in lines[len(lines) // 2 :][:_SAMPLED]]
    width = Counter(map(len, body)).most_common(1)[0][0]
    filled = max(sum(map(bool, row)) for row in body)
    while _is_title(first := _split(lines[0][1], delimiter), filled) and len(lines) > 1:
        lines = lines[1:]
    start, header = lines[0][0], None
    if _is_header(first, lines[1:], delimiter):
        header, lines = first, [line for line in lines if line[1] != lines[0][1]]
    else:
        above = [line.lstrip("# ") for number, line in comments.items() if number < start]
        rows = ([cell.lstrip("# ") for cell in _split(line, delimiter)] for line in above[::-1])
        header = next((row for row in rows if sum(map(bool, row)) == filled > 1), None)
    if not lines:
        raise DataError(f"{path}: the table has a header but no rows.")
    names: list[str]
    if header is None:
        used = [i for i in range(width) if any(any(row[i : i + 1]) for row in [first, *body])]
        names, fields = (
            [],
            [index for index in range(width) if used and used[0] <= index <= used[-1]],
        )
    else:
        names, fields = _columns(header, body, width)
    if not fields:
        raise DataError(f"{path}: the table is empty.")
    gaps = [
        number
        for number, line in every[start if header else 0 : lines[-1][0]]
        if line and (delimiter in line.strip(" ") or line == '""') and _GAP.fullmatch(line)
    ]
    return Table(path, tuple(names), lines, delimiter, fields, gaps)


def _delimiter(sample: list[str]) -> str:
    for delimiter in "\t;|,":
        if sum(delimiter in line for line in sample) > len(sample) / 2:
            spaced = delimiter == "," and all(re.search(r"\d +-?\d+,\d", line) for line in sample)
            return " " if spaced else delimiter
    return " "


def _records(lines: list[Line], delimiter: str) -> Iterator[Line]:
    """Lines, joined where a quoted cell runs over several."""
    if not any('"' in line or len(line) > csv.field_size_limit() for _, line in lines):
        yield from lines
        return
    reader = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    start = 0
    for _ in reader:
        yield lines[start][0], " ".join(line for _, line in lines[start : reader.line_num])
        start = reader.line_num


def _split(line: str, delimiter: str) -> list[str]:
    line = line.strip().replace("\t", " ") if delimiter == " " else line
    if line and delimiter != " " and '"' not in line:
        cells = line.split(delimiter)
    else:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return list(map(str.strip, cells))


def _is_title(row: list[str], filled: int) -> bool:
    cells = [cell for cell in row if cell]
    is_short = len(cells) < min(filled, max(2, filled - 1))
    return is_short and not all(is_number(cell) or cell.lower() in MISSING for cell in cells)


def is_numbering(cells: Sequence[str]) -> bool:
    """Whether these are distinct whole numbers, as an atlas's labels are."""
    return (
        len(set(cells)) == len(cells) > 1
        and all(map(_WHOLE.fullmatch, cells))
        and all(float(c) % 1 == 0 for c in cells)
    )


def _is_header(row: list[str], others: list[Line], delimiter: str) -> bool:
    def is_text(cell: str) -> bool:
        return not is_number(cell) and cell.lower() not in MISSING

    rest = (list(filter(None, _split(line, delimiter))) for _, line in others)
    has_labels = (
        len(row) > 2
        and bool(others)
        and all(map(is_text, [row[0], *_split(others[-1][1], delimiter)[:1]]))
    )
    cells = [cell for cell in row[has_labels:] if cell.lower() not in MISSING]
    if any(map(is_text, cells)):
        return True
    if not is_numbering(cells) or len(cells) < len(row) - 1:
        return False
    return bool(others) and not any(is_numbering(each[has_labels:]) for each in rest)


def _columns(header: list[str], body: list[list[str]], width: int) -> tuple[list[str], list[int]]:
    if len(header) == width - 1 and all(any(row[-1:]) for row in body):
        header = ["", *header]  # R leaves its row names without a heading
    if not header[0] and any(row[0] and not is_number(row[0]) for row in body):
        header = [ROW_NAMES, *header[1:]]
    fields = [index for index, name in enumerate(header) if name]
    return [header[index] for index in fields], fields
