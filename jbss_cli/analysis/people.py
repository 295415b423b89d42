"""Which datasets are one person's, for splitting a study into halves."""

import re
from collections import defaultdict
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

_DATE = re.compile(r"(?<!\d)(19|20)\d\d([-_]?)(0\d|1[0-2])\2[0-3]\d(?!\d)")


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
    together does no harm, where parting one person's runs flatters. So those stay together that
    agree in the number which varies most, if that leaves enough to split.
    """
    stated = _stated(labels)
    if all("sub" in entities(label) for label in labels):
        return stated
    numbers = [re.findall(r"0*(\d+)", _DATE.sub("", name)) for name in stated]
    shared = min(map(len, filter(None, numbers)), default=1)
    guesses = (
        [own[place] if own else name for own, name in zip(numbers, stated)]
        for place in (*range(shared), *range(-shared, 0))
    )
    guess = max(guesses, key=lambda each: len(set(each)))
    return guess if len(set(guess)) >= FEWEST_TO_HALVE else stated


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
