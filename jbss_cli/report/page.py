"""report.html: one file that works offline."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming.labels import Label, labels_of, networks_first
from jbss_cli.analysis.quality import quality_rows
from jbss_cli.io.meshes import Mesh
from jbss_cli.linalg import Array
from jbss_cli.report.brief import Matrix, matrix_cells
from jbss_cli.report.curves import curve, time_course
from jbss_cli.report.html import render
from jbss_cli.report.methods import methods_paragraph, shareable_command
from jbss_cli.report.pixels import THRESHOLD, Scale, colour_bar, heatmap
from jbss_cli.report.scene import Scene
from jbss_cli.report.slices import Slicer
from jbss_cli.report.viewer import viewer_data
from jbss_cli.results import names
from jbss_cli.results.component_table import STABILITY, SUGGESTED, read_cells
from jbss_cli.results.folder import added_to
from jbss_cli.results.record import Record
from jbss_cli.workers import Workers

_EXAMPLE_SUBJECTS = 4
_MOST_RUNS = 500
_GRAVE = (
    "Not above chance",
    "chance",
    "did not converge",
    "Outlying",
    "Far less",
    "copy of",
    "Left out",
    "covers",
)


def write_report(
    measures: Measures,
    record: Record,
    meshes: Sequence[Mesh],
    workers: Workers,
    subjects: Sequence[str] = (),
) -> None:
    """While a run is under way, its `record` has more than the result's own.

    `subjects` come first when the viewer has no room for everyone.
    """
    result = measures.result
    scene, labels = Scene.of(result, meshes), networks_first(labels_of(result))
    page = _Page(measures, scene)
    examples = [result.labels[index] for index in page.examples]
    known = dict(zip(examples, workers.map(scene.of_subject, examples)))
    stable = read_cells(result.folder / names.STABILITY_TABLE, result.component_names)
    stability_file = result.folder / names.STABILITY_SUMMARY
    paragraph, references = methods_paragraph(record)

    def component(label: Label) -> dict[str, Any]:
        facts = _saved_facts(label.cells | stable[label.number - 1])
        return facts | page.component(label.number - 1, known) | {"label": label}

    wanted = list(dict.fromkeys([*subjects, *examples, *page.by_interest()]))
    html = render(
        "result.html",
        record=record,
        problems=sorted(record.notices, key=_gravity),
        command=shareable_command(result.plan),
        components=list(workers.map(component, labels)),
        viewer=viewer_data(scene, result.labels, wanted, known, workers),
        opens_files=isinstance(scene.painter, Slicer) and not result.temporal,
        connectivity=page.connectivity([label for label in labels if label.keep]),
        quality=page.quality(),
        stability=json.loads(stability_file.read_bytes()) if stability_file.exists() else None,
        backdrop=scene.painter.backdrop,
        needs_mesh=bool(result.region.space.mesh_sizes),
        what=scene.what,
        temporal=result.temporal,
        threshold=THRESHOLD,
        heat_bar=colour_bar(),
        paragraph=paragraph,
        references=references,
    )
    with added_to(result, names.REPORT) as path:
        path.write_text(html, encoding="utf-8", errors="replace")


def _gravity(notice: str) -> int:
    """What puts the result in doubt comes before what only says what was done."""
    signs = [sign in notice for sign in _GRAVE]
    return signs.index(True) if any(signs) else len(signs)


def _worst_first(row: dict[str, Any]) -> tuple[bool, bool, float]:
    return row["included"] == "yes", not row["copy_of"], row["fit"] or 0


def _saved_facts(cells: dict[str, str]) -> dict[str, Any]:
    """Those that only the tables hold. A spreadsheet may have given them a decimal comma."""
    facts: dict[str, Any] = {key: cells[key] for key in ("reason", "template") if key in cells}
    for key in (*SUGGESTED, *STABILITY):
        with suppress(KeyError, ValueError):
            facts[key] = float(cells[key].replace(",", "."))
    return facts


@dataclass(frozen=True)
class _Page:
    measures: Measures
    scene: Scene

    @cached_property
    def by_fit(self) -> Array:
        """Subjects, from the one most like the others to the least."""
        return np.argsort(-self.measures.overall_fit, kind="stable")

    @cached_property
    def examples(self) -> list[int]:
        count = min(_EXAMPLE_SUBJECTS, len(self.by_fit)) if len(self.by_fit) > 1 else 0
        return self.by_fit[np.linspace(0, len(self.by_fit) - 1, count).round().astype(int)].tolist()

    def by_interest(self) -> list[str]:
        """The outlying, and then everyone."""
        labels = self.measures.result.labels
        return [*(labels[index] for index in self.measures.outliers()), *labels]

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        return self.measures.mean_spectrum()

    def component(self, index: int, known: dict[str, Array]) -> dict[str, Any]:
        measures, result, painter = self.measures, self.measures.result, self.scene.painter
        group = self.scene.group[index]
        scale = Scale.of_maps(group)
        typical = self.by_fit[(len(self.by_fit) - 1) // 2]
        course, whose = measures.time_courses[typical][:, index], result.labels[typical]
        if result.temporal:
            course, whose = result.group_matrix[index], "the group"
        frequencies, shares = self.spectrum
        measured = {key: values[index] for key, values in measures.components.items()}
        return {key: value for key, value in measured.items() if np.isfinite(value)} | {
            "group": painter.main(group, scale, group),
            "series": painter.more(group, scale),
            "peak": scale.high,
            "bar": colour_bar(scale),
            "subjects": [
                (label, measures.fit[k, index], painter.one(maps[index], scale, group))
                for k, (label, maps) in zip(self.examples, known.items())
            ],
            "whose": whose,
            "course": time_course(
                course, result.plan.subjects[typical], "SD" if result.temporal else "input units"
            ),
            "spectrum": curve(
                100 * shares[:, index],
                "Hz" if measures.trs else "cycles per volume (TR unknown)",
                "% of power",
                frequencies,
                y_range=(0, 100 * shares[:, index].max()),
            ),
            "scv": heatmap(measures.scv_correlations[index]),
            "scv_is_sampled": measures.scv_correlations.shape[1] < len(result.labels),
        }

    def connectivity(self, labels: Sequence[Label]) -> Matrix:
        if (mean := self.measures.mean_connectivity) is None or len(labels) < 2:
            return []
        order = [label.number - 1 for label in labels]
        return matrix_cells(mean[np.ix_(order, order)], labels)

    def quality(self) -> dict[str, Any]:
        measures, result, painter = self.measures, self.measures.result, self.scene.painter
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
            unit = "r" if key == "fit" else "share"
            chart = curve(values, "subjects, sorted", unit, y_range=(min(0, values[0]), 1))
            spreads.append((title, float(np.median(values)), lowest[key], lowest["label"], chart))
        costs, runs = result.array("costs"), sorted(quality_rows(measures), key=_worst_first)
        return {
            "runs": runs[:_MOST_RUNS],
            "n_runs": len(runs),
            "spreads": spreads,
            "outliers": [subjects[index] for index in measures.outliers()],
            "entangled": measures.entangled_groups(),
            "costs": curve(costs, "step", "cost") if len(costs) > 2 else None,
            "mask": painter.outline() if isinstance(painter, Slicer) else [],
        }
