"""report.html: one file that works offline."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.quality import quality_rows
from jbss_cli.linalg import Array
from jbss_cli.report.curves import Curve, curve, structures
from jbss_cli.report.html import render
from jbss_cli.report.methods import methods_paragraph, shareable_command
from jbss_cli.report.pixels import THRESHOLD, Scale, colour_bar, heatmap
from jbss_cli.report.slices import Slice, Slicer, slicer_for
from jbss_cli.results import names
from jbss_cli.results.component_table import read_cells
from jbss_cli.results.folder import added_to
from jbss_cli.results.record import Record
from jbss_cli.workers import Workers

_EXAMPLE_SUBJECTS = 4

Figures = list[Slice] | list[Curve]


def write_report(measures: Measures, record: Record, workers: Workers) -> None:
    """While a run is under way, its `record` has more than the result's own."""
    result = measures.result
    page = _Page(measures)
    example_maps = list(workers.map(result.best_matrix, [result.labels[i] for i in page.examples]))
    tables = [
        read_cells(result.folder / name, result.component_names)
        for name in (names.COMPONENT_TABLE, names.STABILITY_TABLE)
    ]
    stability_file = result.folder / names.STABILITY_SUMMARY
    paragraph, references = methods_paragraph(record)
    html = render(
        "result.html",
        record=record,
        command=shareable_command(result.plan),
        components=[
            _saved_facts(row | stable) | page.component(index, [m[index] for m in example_maps])
            for index, (row, stable) in enumerate(zip(*tables))
        ],
        quality=page.quality(),
        stability=json.loads(stability_file.read_bytes()) if stability_file.exists() else None,
        anatomy=page.slicer
        and ("the MNI152 template" if page.slicer.template else "the mean image"),
        temporal=result.temporal,
        threshold=THRESHOLD,
        paragraph=paragraph,
        references=references,
    )
    with added_to(result, names.REPORT) as path:
        path.write_text(html, encoding="utf-8", errors="replace")


def _worst_first(row: dict[str, Any]) -> tuple[bool, bool, float]:
    return row["included"] == "yes", not row["copy_of"], row["fit"] or 0


def _saved_facts(cells: dict[str, str]) -> dict[str, Any]:
    """Those that only the tables hold. A spreadsheet may have given them a decimal comma."""
    facts: dict[str, Any] = {key: cells[key] for key in ("name", "template") if key in cells}
    for key in ("template_r", "reproducibility", "restart_similarity"):
        with suppress(KeyError, ValueError):
            facts[key] = float(cells[key].replace(",", "."))
    return facts


@dataclass(frozen=True)
class _Page:
    measures: Measures

    @cached_property
    def slicer(self) -> Slicer | None:
        return slicer_for(self.measures.result)

    @cached_property
    def by_fit(self) -> Array:
        """Subjects, from the one most like the others to the least."""
        return np.argsort(-self.measures.overall_fit, kind="stable")

    @cached_property
    def examples(self) -> list[int]:
        count = min(_EXAMPLE_SUBJECTS, len(self.by_fit)) if len(self.by_fit) > 1 else 0
        return self.by_fit[np.linspace(0, len(self.by_fit) - 1, count).round().astype(int)].tolist()

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        return self.measures.mean_spectrum()

    @cached_property
    def sections(self) -> list[tuple[float, float, str]]:
        return structures(self.measures.result.region)

    def component(self, index: int, subject_maps: list[Array]) -> dict[str, Any]:
        measures, result = self.measures, self.measures.result
        group = result.group_matrix[index]
        peak = max(2 * THRESHOLD, float(np.round(np.percentile(np.abs(group), 99.9))))
        scale = Scale(THRESHOLD, peak)
        voxel = self.slicer.peak_of(group) if self.slicer else ()

        def draw(values: Array) -> Figures:
            if self.slicer:
                return self.slicer.through(values, voxel, scale)
            unit = "time point" if result.temporal else "location"
            return [curve(values, unit, sections=self.sections)]

        typical = self.by_fit[(len(self.by_fit) - 1) // 2]
        course = measures.time_courses[typical][:, index]
        frequencies, shares = self.spectrum
        tr = measures.trs[typical] if measures.trs else None
        measured = {key: values[index] for key, values in measures.components.items()}
        return {key: value for key, value in measured.items() if np.isfinite(value)} | {
            "number": index + 1,
            "group": draw(group),
            "series": self.slicer.series(group, scale) if self.slicer else [],
            "peak": peak,
            "bar": colour_bar(scale),
            "subjects": [
                (result.labels[k], measures.fit[k, index], draw(values)[-1])
                for k, values in zip(self.examples, subject_maps)
            ],
            "typical": result.labels[typical],
            "course": curve(
                course, "seconds" if tr else "volume", (0, tr * (len(course) - 1)) if tr else None
            ),
            "spectrum": curve(
                100 * shares[:, index],
                "Hz" if tr else "cycles per volume (TR unknown)",
                (frequencies[0], frequencies[-1]),
                (0, 100 * shares[:, index].max()),
            ),
            "scv": heatmap(measures.scv_correlations[index]),
        }

    def quality(self) -> dict[str, Any]:
        measures, result = self.measures, self.measures.result
        subjects = [
            vars(subject) | {"fit": float(fit)}
            for subject, fit in zip(result.record.subjects, measures.overall_fit)
        ]
        titles = {"mask_coverage": "Mask coverage", "variance_kept": "Variance kept"}
        titles |= {"fit": "Fit to the other subjects"} if len(subjects) > 1 else {}
        spreads = []
        for key, title in titles.items():
            values = np.sort([subject[key] for subject in subjects])
            lowest = min(subjects, key=lambda subject: subject[key])
            chart = curve(values, "subjects, sorted", y_range=(min(0, values[0]), 1))
            spreads.append((title, float(np.median(values)), lowest[key], lowest["label"], chart))
        costs = result.array("costs")
        return {
            "runs": sorted(quality_rows(measures), key=_worst_first),
            "spreads": spreads,
            "outliers": [subjects[index] for index in measures.outliers()],
            "alike": measures.alike_groups(),
            "entangled": measures.entangled_groups(),
            "costs": curve(costs, "step") if len(costs) > 1 else None,
            "connectivity": None
            if (pairs := measures.connectivity) is None
            else heatmap(pairs.mean(axis=0)),
            "mask": self.slicer.outline() if self.slicer else [],
        }
