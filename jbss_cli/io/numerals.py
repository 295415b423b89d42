"""Numbers as spreadsheets write them, with either decimal mark and any grouping."""

import re
from collections.abc import Sequence

MISSING = frozenset({"", "n/a", "na", "nan", "#n/a", "null", "none"})

_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
_NUMBER = re.compile(r"[+-]?(\d[\d,.]*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf", re.IGNORECASE)
_PLAIN = str.maketrans({"−": "-", " ": None, "\xa0": None, "\u202f": None, "'": None, "’": None})  # noqa: RUF001


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _NUMBER.fullmatch(cell.translate(_PLAIN)))


def decimal_mark(cells: Sequence[str]) -> str:
    """Raises `ValueError` with a cell that could be read both ways, if nothing settles it."""
    with_comma = [cell.translate(_PLAIN) for cell in cells if "," in cell and is_number(cell)]
    if any(c.rfind(",") > c.rfind(".") and not _GROUPED[","].fullmatch(c) for c in with_comma):
        return ","
    if with_comma and not any("." in cell for cell in cells):
        raise ValueError(with_comma[0])
    return "."


def to_number(cell: str, decimal: str) -> float:
    """NaN for a missing value; raises `ValueError` for text."""
    if cell.lower() in MISSING:
        return float("nan")
    grouping = "." if decimal == "," else ","
    whole, point, fraction = cell.translate(_PLAIN).partition(decimal)
    if _GROUPED[grouping].fullmatch(whole):
        whole = whole.replace(grouping, "")
    if "_" in cell:
        raise ValueError(cell)  # Python would read 1_2 as 12
    return float(whole + ("." + fraction if point else ""))


def without_zeros(text: str) -> str:
    """pandas saves a column of whole numbers with a gap in it as 1.0, 2.0."""
    return re.sub(r"^(\d+)\.0+$", r"\1", text)
