"""The main job: from scans to a result folder."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming.suggest import inherit, suggest
from jbss_cli.analysis.quality import quality_notices
from jbss_cli.analysis.score import score
from jbss_cli.analysis.tables import write_component_table, write_subject_tables
from jbss_cli.errors import UsageError
from jbss_cli.fit import validate
from jbss_cli.interface.public import public
from jbss_cli.io.meshes import Mesh
from jbss_cli.io.tsv import format_cell
from jbss_cli.options import COMMANDS, Options, PathLike
from jbss_cli.plan.sources import Request
from jbss_cli.progress import Progress
from jbss_cli.results import names
from jbss_cli.results.decisions import Decision, write_decisions
from jbss_cli.results.folder import result_folder
from jbss_cli.results.personal import write_personal_maps
from jbss_cli.results.read import Result, load_result
from jbss_cli.results.write import save, write_json
from jbss_cli.workers import Threads
from jbss_cli.workflows.fitting import fitting
from jbss_cli.workflows.known import Known


@public(*COMMANDS["run"])
def run(
    files: Iterable[PathLike],
    output: PathLike = "jbss_out",
    *,
    progress: Progress | None = None,
    command: str | None = None,
    **options: Any,
) -> Result:
    """Separate scans into a result folder, as `jbss run` does.

    `files` has a path, an image or an M×T array for each subject, or is a dict from label to image
    or array. The keywords are that command's options. `command` is recorded as it is.
    """
    checked = Options.of("run", options)
    return run_request(Request.of(files), Path(output), checked, progress or Progress(), command)


def run_request(
    request: Request,
    output: Path,
    options: Options,
    progress: Progress,
    command: str | None,
    *,
    earlier: Result | None = None,
) -> Result:
    """Plan, reduce, fit, record. With an `earlier` result, its components are followed."""
    known = Known.read(options.guides, earlier)
    options = known.imply_order(options)
    if (work := options.resources.work_dir) and Path(work).resolve().is_relative_to(
        output.resolve()
    ):
        raise UsageError("--work-dir must be outside the output folder, which is replaced whole.")
    needed = [*request.paths, *known.paths(options)]

    with result_folder(output, options.output.overwrite, needed, progress) as folder:
        with fitting(request, options, known, progress, folder) as (cohort, fit, meshes):
            with progress.stage("hold out"):
                scores = validate(fit, cohort)
            record = save(folder, cohort, fit, scores, options, command)
            if cohort.plan.reduction.personalise:
                record = write_personal_maps(folder, cohort, fit, meshes, record)
        del cohort, fit  # the report needs their memory

        _complete(Result(folder, record), known, meshes, options, progress)
    return load_result(output)


def _complete(
    result: Result, known: Known, meshes: Sequence[Mesh], options: Options, progress: Progress
) -> None:
    """Add what is derived from the saved maps, and last of all summary.json."""
    record, threads = result.record, Threads(options.resources.jobs)
    if known.truth:
        with progress.stage("score"):
            record = replace(record, **score(result, known.truth, threads))
    measures = Measures(result)
    with progress.stage("tables"):
        for notice in quality_notices(measures, known.earlier):
            progress.notice(notice)
        write_subject_tables(measures)
    with progress.stage("name"):
        record = replace(record, suggested_names=_name(measures, known, meshes))
    record = replace(record, notices=tuple(progress.notices))
    if options.output.report:
        from jbss_cli.report.page import write_report

        with progress.stage("report"):
            write_report(measures, record, meshes, threads)
    record = replace(record, seconds=progress.seconds)
    write_json(result.folder / names.SUMMARY, record)


def _name(measures: Measures, known: Known, meshes: Sequence[Mesh]) -> dict[str, str]:
    """Write the suggestions, and start labels.tsv. Returns the names as they were written."""
    result, suggestions = measures.result, suggest(measures, known.templates, meshes)
    if known.labels and not known.templates and result.record.above_chance is not False:
        suggestions = inherit(suggestions, [(own.suggested_name, own.kind) for own in known.labels])
    write_component_table(measures, suggestions, by_templates=bool(known.templates))
    write_decisions(
        result.folder / names.LABELS,
        [label.decision for label in known.labels] or [Decision()] * len(suggestions),
        [each.name or each.kind for each in suggestions],
    )
    pairs = zip(result.component_names, suggestions)
    return {component: format_cell(own.name) for component, own in pairs if own.name}
