"""Add to a saved result: its report, template names, or a score."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming.suggest import suggest
from jbss_cli.analysis.naming.templates import Templates
from jbss_cli.analysis.score import score
from jbss_cli.analysis.tables import write_component_table
from jbss_cli.interface.public import public
from jbss_cli.options import Guides, PathLike, listed
from jbss_cli.report.page import write_report
from jbss_cli.report.scene import meshes_for
from jbss_cli.results import names
from jbss_cli.results.read import Result, as_result
from jbss_cli.simulate.truth import Truth
from jbss_cli.workers import Threads


@public("templates", "template_labels", "mesh")
def rebuild_report(
    result: Result | PathLike,
    *,
    templates: PathLike | None = None,
    template_labels: PathLike | None = None,
    mesh: Sequence[PathLike] | PathLike | None = None,
    subjects: Sequence[str] | str | None = None,
) -> Path:
    """Write report.html again, first naming the components if templates are given."""
    paths: dict[str, Any] = {"templates": templates, "template_labels": template_labels}
    result, guides = as_result(result), Guides(**paths, mesh=mesh)  # type: ignore[arg-type]
    measures, meshes = Measures(result), meshes_for(result, guides.mesh)
    first = [result.label_for(each) for each in listed(subjects)]
    if named := Templates.read(guides):
        write_component_table(measures, suggest(measures, named, meshes), by_templates=True)
    write_report(measures, result.record, meshes, Threads(), first)
    return result.folder / names.REPORT


@public()
def score_result(result: Result | PathLike, truth: PathLike) -> dict[str, Any]:
    """Joint-ISI and map correlation against a `truth.h5`. The folder is not changed."""
    return score(as_result(result), Truth.read(Path(truth)), Threads())
