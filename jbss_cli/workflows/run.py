"""The main job: from scans to a result folder."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jbss_cli.errors import UsageError
from jbss_cli.io.atomic import output_folder
from jbss_cli.linalg import Array
from jbss_cli.options import Method, Options, PathLike
from jbss_cli.pipeline import entries_as_json, fit, open_study, save
from jbss_cli.prepare.inputs import Entry, entries_for
from jbss_cli.prepare.load import Region
from jbss_cli.prepare.maps import check_maps, open_maps, read_maps
from jbss_cli.prepare.prepared import prepare
from jbss_cli.prepare.study import Study
from jbss_cli.progress import Progress
from jbss_cli.results import names
from jbss_cli.results.measures import Measures
from jbss_cli.results.read import Result, load_result
from jbss_cli.results.score import score, true_mixing
from jbss_cli.results.tables import write_component_table, write_subject_tables
from jbss_cli.results.templates import Templates
from jbss_cli.results.write import write_json
from jbss_cli.simulate.truth import Truth
from jbss_cli.workers import Threads


def run(files: Iterable[PathLike], output: PathLike = "jbss_out", **options: Any) -> Result:
    """Separate scans into a result folder, as `jbss run` does.

    The keywords are that command's options, with `_` for `-`, and `progress`.
    """
    return run_entries(entries_for(files), output, **options)


def run_entries(
    entries: Sequence[Entry],
    output: PathLike,
    *,
    truth: PathLike | None = None,
    reference: PathLike | Result | None = None,
    templates: PathLike | None = None,
    template_labels: PathLike | None = None,
    report: bool = True,
    overwrite: bool = False,
    progress: Progress | None = None,
    command: str | None = None,
    **keywords: Any,
) -> Result:
    options, progress = Options.of(**keywords), progress or Progress()
    work_dir = options.resources.work_dir
    if work_dir and Path(work_dir).resolve().is_relative_to(Path(output).resolve()):
        raise UsageError("--work-dir must be outside the output folder, which is replaced whole.")
    known = Truth.read(Path(truth)) if truth else None
    named = Templates.read(templates, template_labels)
    options = with_implied_order(options, known, reference)
    like = reference if isinstance(reference, Result) else None
    with (
        output_folder(Path(output), "result", overwrite) as folder,
        open_study(entries, options, progress, solves=reference is None, like=like) as study,
    ):
        if known:
            mixing_for(study, known)
        for path in (templates, reference):
            if isinstance(path, PathLike):
                check_maps(path, study.space)
        with prepare(study, folder) as prepared:
            maps = None if reference is None else _reference_maps(reference, prepared.samples)
            result = save(folder, prepared, *fit(prepared, maps))
        del prepared
        source = like.folder if like else reference
        result.summary.update(command=command, reference=source, inputs=entries_as_json(entries))
        if known:
            with progress.stage("score"):
                result.summary.update(score(result, known, Threads(options.resources.jobs)))
        with progress.stage("tables"):
            measures = Measures(result)
            write_component_table(measures, named)
            write_subject_tables(measures)
        if report:
            from jbss_cli.report.page import write_report

            with progress.stage("report"):
                write_report(measures, Threads(options.resources.jobs))
        write_json(folder / names.SUMMARY, result.summary)
    return load_result(output)


def with_implied_order(
    options: Options, truth: Truth | None, reference: PathLike | Result | None = None
) -> Options:
    """Reference maps fix the number of components, and a truth suggests it."""
    asked = options.preparation.n_components
    if truth and options.reading.domain == "temporal":
        raise UsageError("Simulated sources are spatial, so --truth needs --domain spatial.")
    if reference is None:
        size = asked or (truth.n_components if truth else None)
    else:
        size = (
            len(reference.component_names)
            if isinstance(reference, Result)
            else open_maps(reference).n_volumes
        )
        if asked not in (None, size) or replace(options.method, seed=0) != Method():
            raise UsageError(
                "--reference fixes the components; leave out -n and algorithm options."
            )
    return replace(options, preparation=replace(options.preparation, n_components=size))


def mixing_for(study: Study, truth: Truth) -> list[Array]:
    """Each subject's true mixing; fails from the headers if the truth is another cohort's."""
    scans = [subject.scan for subject in study.subjects]
    return true_mixing(truth, [scan.path for scan in scans], [scan.n_volumes for scan in scans])


def _reference_maps(reference: PathLike | Result, samples: Region) -> Array:
    if not isinstance(reference, Result):
        return read_maps(reference, samples.space)[:, samples.mask]
    if samples.space.size != reference.region.space.size:
        raise UsageError(
            f"The result has {reference.region.size} time points, and the new scans {samples.size}."
        )
    return reference.group_matrix[:, samples.mask[reference.region.mask]]
