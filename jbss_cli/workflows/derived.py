"""What the analyses of time courses share: their components, their folder and its files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.analysis.naming.labels import Label, components_in_use, labels_of
from jbss_cli.io.tsv import write_table
from jbss_cli.progress import Progress
from jbss_cli.report.brief import Section, write_brief
from jbss_cli.results import names
from jbss_cli.results.read import Result
from jbss_cli.results.write import write_json


@dataclass(frozen=True)
class Derived:
    result: Result
    labels: list[Label]
    """Of the components that are used."""
    progress: Progress

    @classmethod
    def of(cls, result: Result, components: Sequence[str], progress: Progress) -> Derived:
        labels = labels_of(result)
        chosen = components_in_use(labels, components, progress)
        return cls(result, [labels[index] for index in chosen], progress)

    @property
    def chosen(self) -> list[int]:
        return [label.number - 1 for label in self.labels]

    @property
    def keys(self) -> list[str]:
        everything = self.result.component_names
        return [everything[index] for index in self.chosen]

    def columns(self, *measures: str) -> list[str]:
        return [f"{key}:{measure}" for measure in measures for key in self.keys]

    @property
    def pairs(self) -> list[str]:
        keys = self.keys
        return [f"{keys[n]}~{keys[m]}" for n, m in zip(*np.triu_indices(len(keys), 1))]

    def write_features(
        self, folder: Path, columns: Sequence[str], rows: Iterable[tuple[str, Any]]
    ) -> None:
        cells = ((label, *np.ravel(values).tolist()) for label, values in rows)
        write_table(folder / names.FEATURES, ["subject", *columns], cells)

    def finish(
        self,
        folder: Path,
        title: str,
        found: dict[str, Any],
        facts: Mapping[str, Any],
        sections: Sequence[Section],
    ) -> dict[str, Any]:
        """Write the page and the summary, which is returned."""
        notices = list(self.progress.notices)
        write_brief(folder, title, facts, notices, sections)
        called = {key: label.name for key, label in zip(self.keys, self.labels) if label.name}
        summary = self.result.identity | found | {"names": called, "notices": notices}
        write_json(folder / names.SUMMARY, summary)
        return summary
