"""Each component's name and fate: the user's word in labels.tsv, or else the suggestion."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming.suggest import suggest
from jbss_cli.analysis.naming.verdict import Suggestion
from jbss_cli.errors import UsageError, some
from jbss_cli.io.tsv import format_cell, unescape
from jbss_cli.progress import Progress
from jbss_cli.results import names
from jbss_cli.results.component_table import read_cells
from jbss_cli.results.decisions import KINDS, Decision, read_decisions
from jbss_cli.results.read import Result


@dataclass(frozen=True)
class Label:
    number: int
    """From one."""
    cells: dict[str, str]
    """Its row of components.tsv."""
    decision: Decision

    @property
    def suggested_name(self) -> str | None:
        return unescape(self.cells.get("name", "")) or None

    @property
    def name(self) -> str | None:
        return self.decision.name or self.suggested_name

    @property
    def kind(self) -> str:
        return kind if (kind := self.cells.get("kind", "")) in KINDS else "unsure"

    @property
    def keep(self) -> bool:
        return self.decision.keep

    @property
    def title(self) -> str:
        return f"{self.number} {self.name or ''}".strip()

    @property
    def group(self) -> str:
        """Its place on a page. A name alone changes nothing, since people name noise too."""
        return (self.decision.kind or self.kind) if self.keep else "dropped"


def cells_of(suggestion: Suggestion) -> dict[str, Any]:
    """For components.tsv."""
    facts = {key: getattr(suggestion, key) for key in ("name", "kind", "match", "reason")}
    return facts | asdict(suggestion.evidence)


def labels_of(result: Result) -> list[Label]:
    rows = read_cells(result.folder / names.COMPONENT_TABLE, result.component_names)
    if not any("kind" in row for row in rows):  # releases before 0.3 suggested nothing
        rows = [
            {k: cell for k, v in cells_of(each).items() if (cell := format_cell(v)) != "n/a"} | row
            for each, row in zip(suggest(Measures(result)), rows)
        ]
    suggested = {key: row.get("name", "") for key, row in zip(result.component_names, rows)}
    suggested |= result.record.suggested_names  # later templates may have changed the table's
    decisions = read_decisions(result.folder / names.LABELS, len(rows), suggested)
    return [Label(index + 1, *each) for index, each in enumerate(zip(rows, decisions))]


def networks_first(labels: Sequence[Label]) -> list[Label]:
    """With the parts and sides of a network together."""

    def place(label: Label) -> tuple[int, str, str, int]:
        name = (label.name or "").casefold()
        family = re.sub(r"^((left|right|anterior|posterior|lateral) )+", "", name)
        return (*KINDS, "dropped").index(label.group), family or "~", name, label.number

    return sorted(labels, key=place)


def choose_components(labels: Sequence[Label], asked: Sequence[str]) -> list[int]:
    """Indices of those kept, or else of those asked for by number, name or part of a name."""
    kept = [label for label in labels if label.keep]
    if not asked and not kept:
        raise UsageError(f"{names.LABELS} keeps no component. Set keep to yes for some.")
    chosen = [label for word in asked for label in _called(labels, word)] if asked else kept
    return sorted({label.number - 1 for label in chosen})


def components_in_use(
    labels: Sequence[Label], asked: Sequence[str], progress: Progress | None
) -> list[int]:
    """As `--components` chooses them, with a notice if that is not all."""
    chosen = choose_components(labels, asked)
    if progress and len(chosen) < len(labels):
        how = "" if asked else f", which {names.LABELS} keeps"
        titles = some(labels[index].title for index in chosen)
        progress.notice(f"Using {len(chosen)} of {len(labels)} components{how}: {titles}.")
    return chosen


def _called(labels: Sequence[Label], word: str) -> list[Label]:
    if number := re.fullmatch(r"(?:component_)?(-?\d+)", word):
        if not 1 <= int(number[1]) <= len(labels):
            raise UsageError(f"--components must be from 1 to {len(labels)}.")
        return [labels[int(number[1]) - 1]]
    wanted = _words(word)
    found = [label for label in labels if label.name and wanted in _words(label.name)]
    if not found and wanted == " networks ":
        found = [label for label in labels if label.group == "network"]
    if kept := [label for label in found if label.keep]:
        return kept
    if found:
        raise UsageError(
            f"{names.LABELS} does not keep '{word}'. Give its number to use it anyway."
        )
    known = some(label.name for label in labels if label.name)
    raise UsageError(
        f"No component is named '{word}'. --components takes numbers from 1"
        + (f", or names: {known}." if known else f", or names that you put in {names.LABELS}.")
    )


def _words(text: str) -> str:
    return f" {' '.join(re.split(r'[ ,_-]+', text.casefold().strip()))} "
