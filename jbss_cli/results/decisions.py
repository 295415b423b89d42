"""labels.tsv, in which the user names components and says which to keep."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jbss_cli.errors import DataError
from jbss_cli.io.spaces import component_names
from jbss_cli.io.tsv import unescape, write_table
from jbss_cli.results.component_table import KEY, ComponentTable

_COLUMNS = (KEY, "name", "keep", "suggestion")
_KEEP = dict.fromkeys(("yes", "y", "true", "1", "1.0", "keep"), True)
_KEEP |= dict.fromkeys(("no", "n", "false", "0", "0.0", "drop"), False)


@dataclass(frozen=True)
class Decision:
    name: str | None = None
    keep: bool = True


def write_decisions(path: Path, decisions: Sequence[Decision], suggestions: Sequence[str]) -> None:
    rows = zip(component_names(len(decisions)), decisions, suggestions)
    write_table(
        path,
        _COLUMNS,
        ((key, own.name or "", "yes" if own.keep else "no", s) for key, own, s in rows),
    )


def read_decisions(path: Path, n_components: int) -> list[Decision]:
    """Rows may be in any order or absent, and components given by number."""
    found: dict[int, Decision] = {}
    if path.exists():
        table = ComponentTable.read(path)
        table = replace(table, header=[name.strip().casefold() for name in table.header])
        if not {"name", "keep"} & set(table.header):
            raise DataError(f"{path}: its first line has no column 'name' or 'keep'.")
        for cells in table.cells():
            if KEY not in cells and {"name", "keep"} & cells.keys():
                raise DataError(f"{path}: a row has a name or keep, but no component.")
            if KEY in cells:
                number, own = _number(path, cells[KEY], n_components), _decision(path, cells)
                if found.setdefault(number, own) != own:
                    raise DataError(f"{path}: {cells[KEY]} has two rows that differ. Keep one.")
    return [found.get(number + 1, Decision()) for number in range(n_components)]


def is_edited(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        table = ComponentTable.read(path)
    except DataError:
        return True
    rows = table.cells()
    return tuple(table.header) != _COLUMNS or any(
        "name" in r or r.get("keep") != "yes" for r in rows
    )


def _number(path: Path, cell: str, n_components: int) -> int:
    number = re.fullmatch(r"(?:component[ _]?)?(\d+)", cell, re.IGNORECASE)
    if not number or not 1 <= int(number[1]) <= n_components:
        raise DataError(f"{path}: '{cell}' is no component. They count from 1 to {n_components}.")
    return int(number[1])


def _decision(path: Path, cells: dict[str, str]) -> Decision:
    if (keep := cells.get("keep", "yes")).casefold() not in _KEEP:
        raise DataError(f"{path}: keep must be yes or no, not '{keep}', for {cells[KEY]}.")
    return Decision(unescape(cells.get("name", "")) or None, _KEEP[keep.casefold()])
