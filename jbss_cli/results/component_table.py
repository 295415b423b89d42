"""components.tsv and stability.tsv, which people sort and annotate in a spreadsheet."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jbss_cli.errors import DataError
from jbss_cli.io.text import read_text

KEY = "component"
MEASURED = ("shared_variance", "mean_correlation", "kurtosis", "low_frequency_share")
STABILITY = ("reproducibility", "reproducibility_sd", "restart_similarity")
MATCHED = ("name", "template", "template_r")
SUGGESTED = (
    "kind", "match", "reason", "grey_matter", "white_matter", "fluid", "outside", "edge",
    "autocorrelation", "motion",
)  # fmt: skip


@dataclass(frozen=True)
class ComponentTable:
    """Every cell as it was saved, so that writing it back loses nothing."""

    header: list[str]
    rows: list[list[str]]

    @classmethod
    def read(cls, path: Path) -> ComponentTable:
        text = read_text(path)
        for delimiter in "\t;,":
            header, *rows = [*csv.reader(io.StringIO(text, ""), delimiter=delimiter)] or [[]]
            header = [KEY if name.strip().casefold() == KEY else name for name in header]
            if KEY in header:
                width = max(map(len, [header, *rows]))
                header, *rows = (row + [""] * (width - len(row)) for row in [header, *rows])
                return cls(header, rows)
        raise DataError(f"{path}: its first line has no column '{KEY}'. Put that back.")

    @classmethod
    def read_or_start(cls, path: Path) -> ComponentTable:
        return cls.read(path) if path.exists() else cls([KEY], [])

    def write(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
                [self.header, *self.rows]
            )

    def cells(self) -> list[dict[str, str]]:
        """Each row's, without the missing ones."""
        rows = (zip(self.header, map(str.strip, row)) for row in self.rows)
        return [{name: cell for name, cell in row if cell not in ("", "n/a")} for row in rows]

    def by_component(self) -> dict[str, dict[str, str]]:
        return {row[KEY]: row for row in self.cells() if KEY in row}

    def put(self, component: str, column: str, cell: str) -> None:
        """Set a cell, adding its column or row if the table lacks it."""
        if column not in self.header:
            for row in self.rows:
                row.append("n/a" if any(row) else "")
            self.header.append(column)
        key = self.header.index(KEY)
        if not (rows := [row for row in self.rows if row[key].strip() == component]):
            rows = [[component if name == KEY else "n/a" for name in self.header]]
            self.rows.extend(rows)
        for row in rows:
            row[:] = [cell if name == column else old for name, old in zip(self.header, row)]


def read_cells(path: Path, components: Sequence[str]) -> list[dict[str, str]]:
    """In the order of these components; empty where the table or a row is not there."""
    rows = ComponentTable.read_or_start(path).by_component()
    return [rows.get(name, {}) for name in components]


def is_annotated(path: Path, suggested: Mapping[str, str]) -> bool:
    """Whether a table holds what may be the user's: other columns, or other names."""
    try:
        table = ComponentTable.read(path)
    except DataError:
        return path.exists()
    rows = table.by_component().items()
    return any(row.get("name") not in (None, suggested.get(key)) for key, row in rows) or bool(
        set(table.header) - {KEY, *MEASURED, *MATCHED, *SUGGESTED, *STABILITY}
    )
