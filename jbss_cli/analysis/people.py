"""Which datasets are one person's, for splitting a study into halves."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from jbss_cli.analysis.statistics.matching import match_datasets
from jbss_cli.errors import DataError, some
from jbss_cli.io.bids import entities
from jbss_cli.io.table import read_table
from jbss_cli.plan.names import Name
from jbss_cli.plan.plan import Subject
from jbss_cli.progress import Progress

FEWEST_TO_HALVE = 4

_MOST_SCANS = 12
"""More that share a number are taken for a site or a group."""
_DATE = re.compile(r"(?<!\d)(19|20)\d\d([-_]?)(0\d|1[0-2])\2[0-3]\d(?!\d)")
_SCAN = re.compile(r"(?<![^\W\d_])(scan|block|r)_?\d+")


def datasets_by_person(
    subjects: Sequence[Subject], participants: Path | None, progress: Progress
) -> list[list[int]]:
    labels = [subject.label for subject in subjects]
    whose = _listed(subjects, participants) if participants else likely_people(labels)
    people = defaultdict(list)
    for index in sorted(range(len(labels)), key=labels.__getitem__):
        people[whose[index]].append(index)
    if len(people) == 1:  # whose runs are what can be split
        return [[index] for index in range(len(labels))]
    if not participants and len(people) < len(set(_stated(labels))):
        one, *_, other = (labels[index] for index in max(people.values(), key=len))
        progress.notice(
            f"Took {len(labels)} datasets for {len(people)} people, so {one} and {other} stay in "
            "one half. To say who is who, give --participants."
        )
    return list(people.values())


def likely_people(labels: Sequence[str]) -> list[str]:
    """Equal for labels that may be one person's.

    Names cannot tell drug_01 and placebo_01 from patient_01 and control_01. But keeping such pairs
    together does little harm, where parting one person's runs flatters. So the first number that
    makes small sets, and enough of them, counts as the person's.
    """
    stated = _stated(labels)
    if all("sub" in entities(label) for label in labels):
        return stated
    undated = (_DATE.sub("", name) for name in stated)
    numbers = [_numbers(_SCAN.sub("", name)) or _numbers(name) for name in undated]
    counts = set(map(len, filter(None, numbers)))

    def guess(places: range) -> list[str]:
        for place in places:
            found = [own[place] if own else name for own, name in zip(numbers, stated)]
            is_small = _largest(found) <= min(_MOST_SCANS, len(labels) / 2)
            if is_small and FEWEST_TO_HALVE <= len(set(found)) < len(set(stated)):
                return found
        return []

    # Names with more numbers than others, as UM_1_540 beside NYU_530, may agree from the end.
    shared = min(counts, default=0)
    guesses = guess(range(shared)), guess(range(-shared * (len(counts) > 1), 0))
    return min(filter(None, guesses), key=_largest, default=stated)


def _numbers(name: str) -> list[str]:
    return re.findall(r"0*(\d+)", name)


def _largest(people: list[str]) -> int:
    return max(Counter(people).values())


def _stated(labels: Sequence[str]) -> list[str]:
    return [entities(label).get("sub") or Name.parse(label).title for label in labels]


def _listed(subjects: Sequence[Subject], path: Path) -> list[str]:
    matches = match_datasets(subjects, read_table(path), None)[0]
    if absent := [each.label for each, match in zip(subjects, matches) if not match]:
        raise DataError(
            f"{path}: has no row for {some(absent)}. Give it a `label` column with the result's "
            "labels, and `participant_id` beside it."
        )
    return [match.person for match in matches if match]
