"""Tables that are listed in the order of their scans, checked against both their names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product, takewhile
from operator import ne
from pathlib import Path

from jbss_cli.errors import UsageError
from jbss_cli.io.formats import stem
from jbss_cli.io.held import is_held
from jbss_cli.options import absolute

_ENTITY = re.compile(r"(?<![^\W_])(sub|ses|task|acq|dir|run)-0*([^\W_]+)")
_TOKEN = re.compile(r"(?=[^\W_])([^\W\d_]*)(?:[-_ ]?0*(\d+))?")
_COUNTERBALANCED = {"list", "order"}
"""Their numbers count neither people nor runs."""

type Token = tuple[str, str]
"""A word and the number after it; either may be empty."""


def check_paired(scans: Sequence[Path], tables: Sequence[Path], flag: str) -> bool:
    """Refuse an order that the names contradict. Returns whether they confirm it."""
    if any(map(is_held, [*scans, *tables])):
        return False
    ours, theirs = _marks(_tokens(scans), _tokens(tables))
    # A mark that one list has more often than the other counts something else there.
    counts = Counter(theirs)
    listed = {mark for mark, count in Counter(ours).items() if mark and count == counts[mark]}
    for scan, table, mark, its_mark, is_moved in zip(
        scans, tables, ours, theirs, _moved(scans, tables)
    ):
        own, its = (dict(_ENTITY.findall(path.name.casefold())) for path in (scan, table))
        differ = any(own[key] != its[key] for key in own.keys() & its)
        if differ or is_moved or (mark != its_mark and mark in listed):
            raise UsageError(f"{table} would go with {scan}. Reorder {flag}, or give a pattern.")
    return ours == theirs and len(set(theirs)) == len(set(tables))


def _texts(paths: Sequence[Path]) -> list[str]:
    return [f"{absolute(path.parent)}/{stem(path)}".casefold() for path in paths]


def _identifiers(paths: Sequence[Path]) -> list[tuple[str, ...]]:
    """Each series of numbers, one from every path, that tells all the paths apart."""
    numbers = [re.findall(r"0*(\d+)", text) for text in _texts(paths)]
    return [series for series in zip(*numbers) if len(set(series)) == len(paths)]


def _moved(scans: Sequence[Path], tables: Sequence[Path]) -> list[bool]:
    """Where both lists are numbered alike but in another order, whatever else the names hold."""
    pairs = product(_identifiers(scans), _identifiers(tables))
    alike = (list(map(ne, ours, theirs)) for ours, theirs in pairs if set(ours) == set(theirs))
    return min(alike, key=sum, default=[False] * len(scans))


def _tokens(paths: Sequence[Path]) -> list[set[Token]]:
    """What tells each path from the others, folders included."""
    # SPM joins its prefixes to the name, as in swranna.nii and rp_anna.txt.
    names = [stem(path).casefold() for path in paths]
    start = len(list(takewhile(lambda each: len(set(each)) == 1, zip(*names))))
    found = [
        set(_TOKEN.findall(text)) | {(word, "") for word in re.findall(r"^[^\W\d_]+", name[start:])}
        for text, name in zip(_texts(paths), names)
    ]
    found = [own | {(word, "") for word, _ in own if word} for own in found]
    common = set.intersection(*found)
    return [own - common for own in found]


def _marks(*lists: list[set[Token]]) -> list[list[frozenset[Token]]]:
    """Only what both lists speak of, such as run numbers, and not one side's initials or dates."""
    seen = [set().union(*each) for each in lists]
    shared = seen[0] & seen[1]
    matched = {word for word, number in shared if number} | _COUNTERBALANCED
    # The 1 of s1 is that of rp_001, if that makes the two lists' other numbers the same.
    numbers = [{n for word, n in each if n and word not in matched} for each in seen]

    def mark(tokens: set[Token]) -> frozenset[Token]:
        others = {("#", n) for word, n in tokens if n and word not in matched}
        return frozenset(tokens & shared | (others if numbers[0] == numbers[1] else set()))

    return [list(map(mark, each)) for each in lists]
