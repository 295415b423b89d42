"""Who is in a test, and their values of the contrast's terms and the covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jbss_cli.analysis.statistics.matching import match_datasets, people_by_label
from jbss_cli.analysis.statistics.variables import Cell, Columns, Variable, spell
from jbss_cli.errors import DataError, UsageError, some
from jbss_cli.io.table import read_table, tidy
from jbss_cli.linalg import Array
from jbss_cli.options import Statistics
from jbss_cli.plan.plan import Subject
from jbss_cli.progress import Progress


@dataclass(frozen=True, eq=False)
class Sample:
    datasets: Array
    """Positions in the result."""
    people: Sequence[str]
    terms: Sequence[Variable]
    covariates: Sequence[Variable]
    id_column: str | None

    def among(self, kept: Array) -> Sample:
        return replace(
            self,
            datasets=self.datasets[kept],
            people=[person for person, stays in zip(self.people, kept) if stays],
            terms=[term.among(kept) for term in self.terms],
            covariates=[covariate.among(kept) for covariate in self.covariates],
        )


def read_sample(
    subjects: Sequence[Subject],
    measured: Mapping[str, Sequence[Cell]],
    options: Statistics,
    progress: Progress,
    incomplete: Sequence[int] = (),
) -> Sample:
    """`incomplete` datasets lack all of what is to be tested."""
    assert options.contrast
    table = read_table(Path(options.participants)) if options.participants else None
    matches, id_column = (
        match_datasets(subjects, table, options.id_column)
        if table
        else (people_by_label(subjects), None)
    )
    if table and id_column and not any(matches):
        ids = table.text(table.index(id_column))
        raise DataError(
            f"{table.path}: none of its {id_column} ({some(ids[:3])}) "
            f"is in the result's labels ({some(each.label for each in subjects[:3])}). Name the "
            "column that has them with --id-column."
        )
    columns = Columns(table, matches, measured, options)
    terms = _terms(options.contrast, columns)
    _check_named(list(terms), options, progress)
    cells = {
        name: columns.cells(name, tested=name in terms) for name in [*terms, *options.covariates]
    }

    kept = np.ones(len(subjects), bool)
    for name, wanted in terms.items():
        if wanted:
            pair = _two_levels(name, wanted, cells[name])
            kept &= [cell is None or cell in pair for cell in cells[name]]
    lacking = {"has no row": [index for index, match in enumerate(matches) if match is None]}
    for name, own in cells.items():
        lacking[f"{name} is missing"] = [i for i, c in enumerate(own) if c is None and matches[i]]
    lacking["all features are missing"] = list(incomplete)
    gaps = [
        f"{cause} for {some(subjects[index].label for index in indices if kept[index])}"
        for cause, indices in lacking.items()
        if kept[indices].any()
    ]
    if gaps and not options.drop_missing:
        raise DataError(
            f"{f'{table.path}: ' if table else ''}{'; '.join(gaps)}. Fill these in, or leave them "
            "out with --drop-missing."
        )
    gone = sorted({index for indices in lacking.values() for index in indices if kept[index]})
    if gone:
        causes = "; ".join(gaps).replace("has no row", "there is no row")
        progress.notice(f"Left out {len(gone)} of {len(subjects)} datasets: {causes}.")
    kept[gone] = False
    if not kept.any():
        raise DataError("Nobody has all of the contrast and covariates. Choose fewer.")

    datasets = np.flatnonzero(kept)
    people = [match.person for index in datasets if (match := matches[index])]

    def variable(name: str) -> Variable:
        own = [cells[name][index] for index in datasets]
        if wanted := terms.get(name):
            first, second = _two_levels(name, wanted, own)
            return Variable(
                name, np.array([int(c == first) for c in own]), (spell(second), spell(first))
            )
        return columns.variable(name, own, people)

    covariates = list(map(variable, options.covariates))
    return Sample(datasets, people, list(map(variable, terms)), covariates, id_column)


def _terms(contrast: str, columns: Columns) -> dict[str, str]:
    """Each column of `a`, `a:first-second` or `a*b`, with the levels that are asked for."""
    parts = [contrast] if columns.has(contrast) else [part.strip() for part in contrast.split("*")]
    terms = dict((part, "") if columns.has(part) else part.partition(":")[::2] for part in parts)
    if len(parts) > 2 or len(set(map(tidy, terms))) < len(parts):
        raise UsageError("--contrast takes one column, or two different ones as in group*age.")
    for name, wanted in terms.items():
        if columns.has(wanted) and wanted:
            raise UsageError(f"Write an interaction as --contrast '{name}*{wanted}'.")
    return terms


def _check_named(terms: Sequence[str], options: Statistics, progress: Progress) -> None:
    if both := [name for name in options.covariates if tidy(name) in map(tidy, terms)]:
        raise UsageError(f"{both[0]} is in the contrast, so it cannot be a covariate too.")
    used = set(map(tidy, [*terms, *options.covariates]))
    for option in ("factors", "numeric", "between"):
        for name in getattr(options, option):
            if tidy(name) not in used:
                progress.no_effect(f"--{option} {name}", "it is not in the contrast or covariates")


def _two_levels(name: str, wanted: str, cells: Sequence[Cell]) -> tuple[Cell, Cell]:
    present = sorted(set(cells) - {None}, key=spell)
    for first in present:
        for second in present:
            spellings = {
                f"{p}{spell(first)}-{p}{spell(second)}".casefold()
                for p in ("", "0", "ses-", "ses-0")
            }
            if first != second and wanted.strip().casefold() in spellings:
                return first, second
    levels = list(map(spell, present))
    raise UsageError(
        f"{name} has the levels {some(levels)}. Name two, as in --contrast "
        f"{name}:{'-'.join(levels[1::-1])}."
    )
