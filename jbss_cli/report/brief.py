"""The short page of an analysis of time courses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jbss_cli.analysis.naming.labels import Label, networks_first
from jbss_cli.linalg import Array
from jbss_cli.report.curves import Curve
from jbss_cli.report.html import render
from jbss_cli.report.pixels import colour_bar, diverging
from jbss_cli.results import names

type Matrix = list[tuple[str, int, list[Any]]]
"""Rows of a title, a number and cells; a cell is a colour, a mark and the value."""


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    rows: Sequence[Mapping[str, Any]] = ()
    matrices: Mapping[str, Matrix] = field(default_factory=dict)
    curves: Mapping[str, Curve] = field(default_factory=dict)


def matrix_cells(values: Array, labels: Sequence[Label]) -> Matrix:
    """`values` is in the order of `labels`; networks are drawn first."""
    order = [labels.index(label) for label in networks_first(labels)]
    return [
        (
            labels[n].title,
            labels[n].number,
            [None if m == n else (diverging(values[n, m]), "", values[n, m]) for m in order],
        )
        for n in order
    ]


def write_brief(
    folder: Path,
    title: str,
    facts: Mapping[str, Any],
    notices: Sequence[str],
    sections: Sequence[Section],
) -> None:
    html = render(
        "brief.html",
        title=title,
        facts=facts,
        notices=notices,
        sections=sections,
        heat_bar=colour_bar(),
    )
    (folder / names.REPORT).write_text(html, encoding="utf-8", errors="replace")
