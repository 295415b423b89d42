"""Which datasets are one person's, for splitting a study into halves."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import and_
from pathlib import Path

from jbss_cli.analysis.statistics.matching import match_datasets
from jbss_cli.errors import DataError, UsageError, some
from jbss_cli.io.bids import entities
from jbss_cli.io.table import read_table
from jbss_cli.plan.names import Name
from jbss_cli.plan.plan import Subject

_DATE = re.compile(r"(?<!\d)(19|20)?\d\d([-_]?)(0\d|1[0-2])\2[0-3]\d(?!\d)")


def datasets_by_person(
    subjects: Sequence[Subject], participants: Path | None, independent: bool
) -> list[list[int]]:
    labels = [subject.label for subject in subjects]
    if participants and independent:
        raise UsageError("Give --participants or --independent, not both.")
    if participants:
        whose = _listed(subjects, participants)
    else:
        whose = labels if independent else people_named(labels)
    people = defaultdict(list)
    for index in sorted(range(len(labels)), key=labels.__getitem__):
        people[whose[index]].append(index)
    # In a study of one person, the runs are what can be split.
    return list(people.values()) if len(people) > 1 else [[index] for index in range(len(labels))]


def people_named(labels: Sequence[str]) -> list[str]:
    """Refuses to guess: drug_01 and placebo_01 look like patient_01 and control_01."""
    marked = [entities(label).get("sub", "") for label in labels]
    people = [own or Name.parse(label).title for own, label in zip(marked, labels)]
    if not all(own.isalnum() for own in marked) and (pair := _alike(sorted(set(people)))):
        one, other = (labels[people.index(each)] for each in pair)
        raise DataError(
            f"Cannot tell whether {one} and {other} are one person, whose runs must stay in one "
            "half. Give --participants a table with the columns label and participant_id, or "
            "--independent if every dataset is another person's."
        )
    return people


def _alike(names: Sequence[str]) -> tuple[str, str] | None:
    """Two that share a number which not all have; or a word, unless numbers tell them apart."""
    undated = [_DATE.sub("", name) for name in names]
    numbers = _own_parts([re.findall(r"0*(\d+)", name) for name in undated])
    words = _own_parts([re.findall(r"[^\W\d_]+", name) for name in undated])
    first: dict[str, int] = {}
    for index, (own, others) in enumerate(zip(numbers, words)):
        for part in sorted(own | others):
            earlier = first.setdefault(part, index)
            if earlier != index and (part in own or not (own and numbers[earlier])):
                return names[earlier], names[index]
    return None


def _own_parts(parts: Sequence[list[str]]) -> list[set[str]]:
    counts = [Counter(each) for each in parts]
    common = reduce(and_, counts)
    return [set(each - common) for each in counts]


def _listed(subjects: Sequence[Subject], path: Path) -> list[str]:
    matches = match_datasets(subjects, read_table(path), None)[0]
    if absent := [each.label for each, match in zip(subjects, matches) if not match]:
        raise DataError(
            f"{path}: has no row for {some(absent)}. Give it a `label` column with the result's "
            "labels, and `participant_id` beside it."
        )
    return [match.person for match in matches if match]
