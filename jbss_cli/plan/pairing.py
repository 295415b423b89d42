"""Tables that are listed in the order of their scans, checked against both their names."""

import re
from collections.abc import Sequence
from pathlib import Path

from jbss_cli.errors import UsageError
from jbss_cli.io.bids import entities
from jbss_cli.io.formats import stem
from jbss_cli.io.held import is_held
from jbss_cli.options import absolute

_OF_THE_RUN = ("sub", "ses", "task", "acq", "dir", "run")


def check_paired(scans: Sequence[Path], tables: Sequence[Path], flag: str) -> bool:
    """Refuse an order that the names contradict. Returns whether they confirm it."""
    if any(map(is_held, tables)) or any(map(is_held, scans)):
        return False
    ours, theirs = _marks(scans), _marks(tables)
    is_shuffled = sorted(ours) == sorted(theirs)
    shared = []
    for scan, table, mark, its_mark in zip(scans, tables, ours, theirs):
        own, its = _entities(scan), _entities(table)
        shared.append(tuple((key, own[key]) for key in own if key in its))
        if any(its[key] != value for key, value in shared[-1]) or (
            is_shuffled and mark != its_mark
        ):
            raise UsageError(f"{table} would go with {scan}. Reorder {flag}, or give a pattern.")
    return len(set(shared)) == len(scans) or (is_shuffled and len(set(ours)) == len(scans))


def _entities(path: Path) -> dict[str, str]:
    found = entities(path.name)
    return {key: found[key].casefold().lstrip("0") for key in _OF_THE_RUN if key in found}


def _marks(paths: Sequence[Path]) -> list[tuple[str, ...]]:
    """The words and numbers that tell each path from the others, folders included."""
    texts = [f"{absolute(path.parent)}/{stem(path)}".casefold() for path in paths]
    words = [[word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", text)] for text in texts]
    if len(set(map(len, words))) > 1:
        common = set.intersection(*map(set, words))
        return [tuple(dict.fromkeys(word for word in own if word not in common)) for own in words]
    # A folder and its file often say the same.
    varying = dict.fromkeys(column for column in zip(*words) if len(set(column)) > 1)
    return list(zip(*varying)) or [()] * len(paths)
