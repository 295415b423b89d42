"""labels.tsv, in which the user names components and says which to keep."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jbss_cli.errors import DataError
from jbss_cli.io.spaces import component_names
from jbss_cli.io.tsv import unescape, write_table
from jbss_cli.results.component_table import KEY, ComponentTable

KINDS = ("network", "unsure", "artefact")

_COLUMNS = (KEY, "name", "keep", "suggestion")
_KEEP = dict.fromkeys(("yes", "y", "true", "1", "1.0", "keep"), True)
_KEEP |= dict.fromkeys(("no", "n", "false", "0", "0.0", "drop"), False)
_KIND = {kind: kind for kind in KINDS} | {"artifact": "artefact"}


@dataclass(frozen=True)
class Decision:
    name: str | None = None
    keep: bool = True
    kind: str | None = None


def write_decisions(path: Path, decisions: Sequence[Decision], suggestions: Sequence[str]) -> None:
    has_kinds = any(own.kind for own in decisions)
    write_table(
        path,
        [*_COLUMNS, *["kind"] * has_kinds],
        (
            (key, own.name or "", "yes" if own.keep else "no", said, *[own.kind or ""] * has_kinds)
            for key, own, said in zip(component_names(len(decisions)), decisions, suggestions)
        ),
    )


def read_decisions(path: Path, n_components: int, suggested: Mapping[str, str]) -> list[Decision]:
    """Rows may be in any order or absent, and components given by number."""
    found: dict[str, Decision] = {}
    keys = component_names(n_components)
    for cells in _read(path).cells() if path.exists() else ():
        if KEY not in cells and {"name", "keep"} & cells.keys():
            raise DataError(f"{path}: a row has a name or keep, but no component.")
        if KEY in cells:
            key = keys[_number(path, cells[KEY], n_components) - 1]
            if "name" not in cells and _is_retyped(cells, suggested.get(key)):
                raise DataError(
                    f"{path}: '{cells['suggestion']}' is not the suggestion for {key}. Move it to "
                    "the column name or keep, or delete it."
                )
            if found.setdefault(key, own := _decision(path, cells)) != own:
                raise DataError(f"{path}: {cells[KEY]} has two rows that differ. Keep one.")
    return [found.get(key, Decision()) for key in keys]


def is_edited(path: Path, suggested: Mapping[str, str]) -> bool:
    if not path.exists():
        return False
    try:
        table = ComponentTable.read(path)
    except DataError:
        return True
    return tuple(table.header) != _COLUMNS or any(
        "name" in row
        or row.get("keep") != "yes"
        or _is_retyped(row, suggested.get(row.get(KEY, "")))
        for row in table.cells()
    )


def _read(path: Path) -> ComponentTable:
    """Refuses a table in which some decision would be passed over."""
    table = ComponentTable.read(path)
    table = replace(table, header=[name.strip().casefold() for name in table.header])
    if not {"name", "keep"} & set(table.header):
        raise DataError(f"{path}: its first line has no column 'name' or 'keep'.")
    own = table.header[table.header.index(KEY) :]
    others = [name for name in own if name and name not in (*_COLUMNS, "kind")]
    if others and (absent := {"name", "keep"} - set(table.header)):
        raise DataError(
            f"{path}: has a column '{others[0]}' but none called '{absent.pop()}'. Rename it."
        )
    for row in table.rows:
        for name, cell in zip(own, row[-len(own) :]):
            if "\n" in cell and name in _COLUMNS:
                raise DataError(f"{path}: a quotation mark before '{cell.split()[0]}' joins rows.")
            if cell.strip() and not name:
                raise DataError(f"{path}: '{cell}' is under no heading. Check that row's tabs.")
    return table


def _is_retyped(cells: Mapping[str, str], suggested: str | None) -> bool:
    return cells.get("suggestion") not in (None, suggested, *KINDS)


def _number(path: Path, cell: str, n_components: int) -> int:
    number = re.fullmatch(r"(?:component[ _]?)?(\d+)", cell, re.IGNORECASE)
    if not number or not 1 <= int(number[1]) <= n_components:
        raise DataError(f"{path}: '{cell}' is no component. They count from 1 to {n_components}.")
    return int(number[1])


def _decision(path: Path, cells: dict[str, str]) -> Decision:
    name, kind = unescape(cells.get("name", "")), cells.get("kind", "").casefold()
    if (keep := cells.get("keep", "yes")).casefold() not in _KEEP:
        raise DataError(f"{path}: keep must be yes or no, not '{keep}', for {cells[KEY]}.")
    if name.isalpha() and name.casefold() in _KEEP:
        raise DataError(f"{path}: '{name}' is under name for {cells[KEY]}. Move it to keep.")
    if kind and kind not in _KIND:
        raise DataError(f"{path}: kind must be one of {', '.join(KINDS)}, not '{kind}'.")
    return Decision(name or None, _KEEP[keep.casefold()], _KIND.get(kind))
