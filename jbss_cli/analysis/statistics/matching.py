"""Which person each dataset is, and which rows of the table are about it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from jbss_cli.errors import DataError, some
from jbss_cli.io.formats import stem
from jbss_cli.io.held import is_unlabelled
from jbss_cli.io.numerals import MISSING
from jbss_cli.io.table import Table
from jbss_cli.io.tsv import unescape
from jbss_cli.plan.names import Name, fold, key
from jbss_cli.plan.plan import Subject

ID_COLUMNS = (
    "participant_id", "subject", "subject_id", "participant", "id", "sub_id", "subid", "subj",
    "sub", "src_subject_id", "file_id", "eid",
)  # fmt: skip
OCCASION_COLUMNS = {
    "session": ("session_id", "session", "ses", "visit_id", "visit", "timepoint"),
    "run": ("run_id", "run"),
    "task": ("task",),
}
_LABEL_COLUMNS = ("label", "dataset", "scan", "file", "filename")
_SAY_WHO = (
    "Give the table a `label` column with the result's labels, and `participant_id` beside it."
)
_SURELY_AN_ID = 4
"""Digits. Shorter numbers also count runs, sites and cages."""
_MOST_OCCASIONS = 6

type Person = tuple[str, ...]


@dataclass(frozen=True)
class Match:
    person: str
    rows: tuple[int, ...]
    joins_rows: bool = False
    """Its runs come from several sessions, each with a row of its own."""


def occasions(subjects: Sequence[Subject]) -> list[list[dict[str, str]]]:
    """Each subject's runs' sessions and so on; a file's name outranks its folders'."""
    return [
        [{k: v for part in parts for k, v in Name.parse(part).occasion.items()} for parts in own]
        for own in _path_parts(subjects)
    ]


def people_by_label(subjects: Sequence[Subject]) -> list[Match | None]:
    """Without a table. The runs of a study of one person are what can be compared."""
    names = [Name.parse(subject.label) for subject in subjects]
    _check_listed_apart(names, "The labels")
    people = [name.title for name in names]
    alone = len(set(people)) == 1
    return [Match(each.label if alone else person, ()) for each, person in zip(subjects, people)]


def match_datasets(
    subjects: Sequence[Subject], table: Table, id_column: str | None
) -> tuple[list[Match | None], str]:
    """None for a dataset without a row; and the name of the column of identifiers."""
    columns = [table.index(id_column)] if id_column else _present(table, ID_COLUMNS)
    for labelled in _present(table, _LABEL_COLUMNS):
        if matches := _by_label_column(subjects, table, labelled, columns):
            return matches, table.names[(columns or [labelled])[0]]
    columns = columns or _present(table, _LABEL_COLUMNS)
    if not columns:
        raise DataError(
            f"{table.path}: has no participant_id column. Name one with --id-column: "
            f"{some(table.names) or 'it has no header'}."
        )
    tries = [(_by_identifier(subjects, table, columns[0]), table.names[columns[0]])]
    if not any(tries[0][0]):
        tries += [
            (_by_identifier(subjects, table, each), table.names[each]) for each in columns[1:]
        ]
    return min(tries, key=lambda found: found[0].count(None))


def _present(table: Table, names: Sequence[str]) -> list[int]:
    return [column for name in names if (column := table.find(name)) is not None]


def _by_label_column(
    subjects: Sequence[Subject], table: Table, labelled: int, id_columns: list[int]
) -> list[Match | None]:
    """Nothing is guessed: identifiers are taken as they are. Empty if these are not labels."""
    rows = defaultdict(list)
    for row, cell in enumerate(table.text(labelled)):
        rows[fold(stem(Path(unescape(cell))))].append(row)
    own = [rows.get(fold(subject.label)) for subject in subjects]
    if not id_columns or 2 * own.count(None) > len(own):
        return []
    ids = table.text(id_columns[0])
    matches = [Match(ids[found[0]], tuple(found)) if found else None for found in own]
    pairs = [(each.label, match.person) for each, match in zip(subjects, matches) if match]
    if blank := [label for label, person in pairs if person.casefold() in MISSING]:
        raise DataError(f"{table.path}: {table.names[id_columns[0]]} is missing for {some(blank)}.")
    seen: dict[tuple[str, ...], tuple[str, str]] = {}
    for label, person in pairs:
        name = Name.parse(label)
        other, known = seen.setdefault(name.words, (label, person))
        if name.marked is not None and known != person:
            raise DataError(
                f"{table.path}: {other} and {label} are one subject's, but differ in "
                f"{table.names[id_columns[0]]}. Name the column of people with --id-column."
            )
    return matches


def _by_identifier(subjects: Sequence[Subject], table: Table, column: int) -> list[Match | None]:
    ids = list(map(unescape, table.text(column)))
    _check_not_by_position(subjects, ids, table.path)
    names = list(map(Name.parse, ids))
    alone = len({name.words for name in names}) == 1
    rows_of: dict[Person, list[int]] = defaultdict(list)
    for row, name in enumerate(names):
        rows_of[name.words].append(row)
    people = _find_people(subjects, list(rows_of), ids, names, table.path)
    _check_listed_apart(
        [names[rows_of[each][0]] for each in set(people) if each is not None], str(table.path)
    )

    when = [dict(name.occasion) for name in names]
    for kind, headings in OCCASION_COLUMNS.items():
        for found in _present(table, headings)[:1]:
            for occasion, cell in zip(when, table.text(found)):
                name, whole = Name.parse(cell), key(re.findall(r"[^\W_]+", fold(cell)))
                if whole:
                    occasion[kind] = whole if name.words else name.occasion.get(kind, whole)
    runs = _with_tables_words(subjects, when)
    known = {(kind, value) for own in when for kind, value in own.items()}
    kinds = {kind for own in runs for run in own for kind in run if (kind, run[kind]) in known}

    exact = {fold(text): row for row, text in enumerate(ids)}
    matches: list[Match | None] = []
    for subject, person, own in zip(subjects, people, runs):
        rows = [] if person is None else rows_of[person]
        if len(exact) == len(ids) and fold(subject.label) in exact:
            rows = [exact[fold(subject.label)]]
        else:
            rows = [row for row in rows if any(_agree(when[row], run, kinds) for run in own)]
        if not rows or person is None:
            matches.append(None)
            continue
        joins = len(own) > 1 and len({tuple(when[row].items()) for row in rows}) == len(rows)
        spellings = {ids[row] for row in rows_of[person]}
        title = spellings.pop() if len(spellings) == 1 else names[rows_of[person][0]].title
        matches.append(Match(subject.label if alone else title, tuple(rows), joins))
    _check_same_person(subjects, people, matches, when, table.path)
    return matches


def _check_not_by_position(subjects: Sequence[Subject], ids: list[str], path: Path) -> None:
    """The first scan of a list in memory need not be participant 1."""
    numbered = [each.label for each in subjects if is_unlabelled(Path(each.runs[0].source.path))]
    if numbered and not set(numbered) & set(ids):
        raise DataError(
            f"{path}: {some(numbered[:3])} came from a list in memory, which does not say who they "
            "are. Use those labels as the identifiers, or run on a dict from identifier to scan."
        )


def _agree(row: dict[str, str], run: dict[str, str], kinds: set[str]) -> bool:
    return all(row[kind] == run[kind] for kind in kinds if kind in row and kind in run)


def _path_parts(subjects: Sequence[Subject]) -> list[list[tuple[str, ...]]]:
    """Of each run, below the folder that all share, and without the file's ending."""
    paths = [[Path(run.source.path) for run in subject.runs] for subject in subjects]
    levels = zip(*(path.parts[:-1] for own in paths for path in own))
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [[(*path.parts[shared:-1], stem(path)) for path in own] for own in paths]


def _with_tables_words(
    subjects: Sequence[Subject], when: list[dict[str, str]]
) -> list[list[dict[str, str]]]:
    """A session may have any name, such as `placebo`, if the table says that it is one."""
    sessions = {own.get("session", "") for own in when} - {""}
    sessions = {name for name in sessions if not name.isdecimal()}
    runs = occasions(subjects)
    for own, paths in zip(runs, _path_parts(subjects)):
        for run, parts in zip(own, paths):
            words = {key([word]) for word in re.findall(r"[^\W_]+", fold("/".join(parts)))}
            if len(named := sessions & words) == 1:
                run["session"] = named.pop()
    return runs


def _find_people(
    subjects: Sequence[Subject], listed: list[Person], ids: list[str], names: list[Name], path: Path
) -> list[Person | None]:
    by_key, by_number = defaultdict(list), defaultdict(list)
    for person in listed:
        by_key[key(person)].append(person)
        if len(person) == 1 and (number := _number(person[0])):
            by_number[number].append(person)
    exact = {fold(text): name.words for text, name in zip(ids, names)}
    labels = [Name.parse(subject.label) for subject in subjects]
    common = set.intersection(*(set(label.words) for label in labels)) if len(labels) > 1 else set()

    def candidates(name: Name) -> list[Person]:
        words = name.words
        numbered = [word for word in words if _number(word) and word not in common]
        spans = [
            (start, stop)
            for start in range(len(words))
            for stop in range(start + 1, len(words) + 1)
            if key(words[start:stop]) in by_key
            and _can_identify(name, start, stop, numbered, common)
        ]
        widest = [
            words[slice(*span)]
            for span in spans
            if not any(
                other != span and other[0] <= span[0] < span[1] <= other[1] for other in spans
            )
        ]
        if widest:
            options = {each: by_key[key(each)] for each in widest}
            return list(
                {p for each, own in options.items() for p in ([each] if each in own else own)}
            )
        # mouse7 is 7, and sub-07 is s7; but p7 is not c7.
        own = numbered if name.marked is None else [words[name.marked]]
        near = by_number.get(_number(own[0]), []) if len(own) == 1 else []
        return [person for person in near if own[0].isdecimal() or person[0].isdecimal()]

    people: list[Person | None] = []
    unclear = []
    for subject, label in zip(subjects, labels):
        found = [exact[fold(subject.label)]] if fold(subject.label) in exact else candidates(label)
        for folder in Path(subject.runs[0].source.path).parts[-2:-6:-1]:
            own = key(Name.parse(folder).words)
            is_count = own.isdecimal() and len(folder) < _SURELY_AN_ID
            if not found and label.marked is None and not is_count:
                found = by_key.get(own, [])
        if len(found) > 1:
            unclear.append(f"{subject.label} ({' or '.join(sorted(map('_'.join, found)))})")
        people.append(found[0] if found else None)
    if unclear:
        raise DataError(f"{path}: more than one participant fits {some(unclear)}. {_SAY_WHO}")
    return people


def _number(word: str) -> str:
    found = re.fullmatch(r"[^\W\d_]*(\d+)", word)
    return key([found[1]]) if found else ""


def _can_identify(name: Name, start: int, stop: int, numbered: list[str], common: set[str]) -> bool:
    words = name.words[start:stop]
    if name.marked is not None:
        return start <= name.marked < stop
    if len(words) == 1 and words[0].isdecimal() and len(words[0]) < _SURELY_AN_ID:
        return numbered == list(words)
    return len(words) == len(name.words) or not common.issuperset(words)


def _check_listed_apart(names: Sequence[Name], source: str) -> None:
    """rat1_drug and rat1_saline are one animal, but rat1_lesion and rat1_sham two."""
    marked, stems = defaultdict(set), defaultdict(set)
    for name in names:
        whole = "_".join(name.words)
        if name.marked is not None:
            marked[name.words[: name.marked + 1]].add(whole)
        if parts := re.fullmatch(r"(.*\d)(_[^_]+|[a-z])", whole):
            stems[parts[1]].add(parts[2])
    alike = [sorted(group) for group in marked.values() if len(group) > 1]
    repeated = [
        [stem + end for end in sorted(ends)] for stem, ends in stems.items() if len(ends) > 1
    ]
    if len(repeated) > 2 and len(set().union(*stems.values())) <= _MOST_OCCASIONS:
        alike += repeated
    if alike:
        raise DataError(
            f"{source}: cannot tell whether {' and '.join(min(alike)[:2])} are one person. "
            + _SAY_WHO
        )


def _check_same_person(
    subjects: Sequence[Subject],
    people: Sequence[Person | None],
    matches: Sequence[Match | None],
    when: list[dict[str, str]],
    path: Path,
) -> None:
    """Datasets are one person's only if their paths differ in nothing but the occasion."""
    sessions = {own.get("session") for own in when}
    seen: dict[str, tuple[list[str], str]] = {}
    clashes = []
    for subject, person, match, paths in zip(subjects, people, matches, _path_parts(subjects)):
        if match is None or person is None:
            continue
        context, wanted = [], {key(person), _number(key(person))} - {""}
        for name in map(Name.parse, paths[0]):
            context += [w for w in name.words if w.isdecimal() or key([w]) not in sessions]
            if wanted & {key(name.words), *map(_number, name.words)}:
                break  # all below a person's own folder is theirs
        first, label = seen.setdefault(match.person, (context, subject.label))
        if first != context or (subject.runs[0].source.member and label != subject.label):
            clashes.append(f"{label} and {subject.label} both fit {match.person}")
    if clashes:
        raise DataError(f"{path}: {some(clashes)}, but may be different people. {_SAY_WHO}")
