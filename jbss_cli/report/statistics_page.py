"""The page of a statistics folder: one file that works offline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.analysis.naming.labels import Label, networks_first
from jbss_cli.analysis.statistics.findings import ALPHA, Findings, MapFindings, TableFindings
from jbss_cli.report.html import render
from jbss_cli.report.pixels import Scale, colour_bar, diverging
from jbss_cli.report.scatter import scatter
from jbss_cli.report.scene import Scene, meshes_for
from jbss_cli.report.statistics_methods import statistics_paragraph
from jbss_cli.results import names
from jbss_cli.results.read import Result

_MOST_ROWS = 50
_MOST_PLOTS = 6


def write_statistics_page(
    folder: Path,
    result: Result,
    labels: Sequence[Label],
    found: Findings,
    summary: dict[str, Any],
    notices: Sequence[str],
) -> None:
    titles = {key: label.title for key, label in zip(result.component_names, labels)}
    order = [result.component_names[label.number - 1] for label in networks_first(labels)]
    paragraph, references = statistics_paragraph(found, summary["units"])
    letter, pairs = summary["statistic"], found.tables.get("connectivity")
    html = render(
        "statistics.html",
        summary=summary,
        letter=letter.replace("f", "F"),
        notices=notices,
        titles=titles,
        maps=found.maps and _maps(result, found, found.maps),
        tables={name: _table(found, table, titles) for name, table in found.tables.items()},
        matrix=pairs
        and _matrix(
            pairs, {key: titles[key] for key in order if key in summary["volumes"]}, letter
        ),
        heat_bar=colour_bar(),
        most_rows=_MOST_ROWS,
        paragraph=paragraph,
        references=references,
    )
    (folder / names.REPORT).write_text(html, encoding="utf-8", errors="replace")


def _maps(result: Result, found: Findings, maps: MapFindings) -> list[dict[str, Any]]:
    """The components with something to show."""
    if not (shown := np.flatnonzero(maps.significant.any(axis=1)).tolist()):
        return []
    painter, pictures = Scene.of_samples(result, meshes_for(result, found.options.mesh)).painter, []
    for index in shown:
        values = np.where(maps.significant[index], maps.statistic[index], 0)
        scale, peak = Scale.of_findings(values), np.arange(len(values)) == maps.peaks[index]
        strips = painter.main(values, scale, peak), painter.more(values, scale)
        picture = {"name": maps.names[index], "scale": scale, "strips": list(filter(None, strips))}
        picture["bar"] = painter.backdrop and colour_bar(scale)
        pictures.append(picture | {"scatter": scatter(found.engine.design, maps.at_peaks[index])})
    return pictures


def _table(found: Findings, table: TableFindings, titles: dict[str, str]) -> dict[str, Any]:
    order = sorted(
        range(len(table.rows)), key=lambda i: (table.rows[i]["p_fwe"], table.rows[i]["p_fdr"])
    )
    significant = [
        index for index in order if min(table.rows[index][p] for p in ("p_fwe", "p_fdr")) <= ALPHA
    ]

    def title(index: int) -> str:
        words = [cell for cell in table.rows[index].values() if isinstance(cell, str)]
        return " with ".join(titles.get(word, word) for word in words)

    return {
        "count": len(table.rows),
        "significant": len(significant),
        "rows": [table.rows[index] for index in significant or order[:5]],
        "plots": [
            (title(index), scatter(found.engine.design, table.values[:, index]))
            for index in significant[:_MOST_PLOTS]
        ],
    }


def _matrix(table: TableFindings, titles: dict[str, str], letter: str) -> dict[str, Any]:
    reach = max(3.0, *(abs(row[letter] or 0) for row in table.rows))
    cells = {}
    for row in table.rows:
        mark = "●" if row["p_fwe"] <= ALPHA else "○" if row["p_fdr"] <= ALPHA else ""
        cell = diverging((row[letter] or 0) / reach), mark, row[letter] or 0
        cells[row["first"], row["second"]] = cells[row["second"], row["first"]] = cell
    return {
        "reach": reach,
        "rows": [
            (title, title.split()[0], [cells.get((first, second)) for second in titles])
            for first, title in titles.items()
        ],
    }
