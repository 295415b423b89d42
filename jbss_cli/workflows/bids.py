"""From an fMRIPrep derivatives folder to a result folder."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jbss_cli.io.bids import brain_mask_beside, entities, find_runs, join_entities
from jbss_cli.io.formats import stem
from jbss_cli.options import Options, PathLike, listed
from jbss_cli.prepare.inputs import Entry
from jbss_cli.progress import Progress
from jbss_cli.report.methods import cleaning_steps
from jbss_cli.results.read import Result
from jbss_cli.workflows.run import run_entries

_DENOISE = ("high_pass", "motion", "wm_csf")
_SMOOTH_MM = 6.0

Values = Sequence[str] | str | None


def run_bids(
    derivatives: PathLike,
    output: PathLike,
    *,
    participant_label: Values = None,
    session: Values = None,
    task: Values = None,
    run: Values = None,
    space: str | None = None,
    res: str | None = None,
    den: str | None = None,
    separate_runs: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """As `jbss bids` does; further keywords are those of `run`.

    fMRIPrep neither smooths nor denoises, so both are done here unless turned off.
    """
    chosen = {
        "sub": participant_label, "ses": session, "task": task, "run": run, "space": space,
        "res": res, "den": den,
    }  # fmt: skip
    wanted = {key: listed(values) for key, values in chosen.items()}
    runs = find_runs(Path(derivatives), wanted)
    if options.get("smooth") is None:
        options["smooth"] = 0.0 if runs[0].name.endswith(".dtseries.nii") else _SMOOTH_MM
    if not options.get("denoise") and not options.get("confounds"):
        options["denoise"] = _DENOISE
    progress, entries = progress or Progress(), group_runs(runs, separate_runs)
    cleaning = Options.among(options).cleaning
    if steps := cleaning_steps(cleaning, fmriprep=True):
        progress.notice(
            f"Cleaning {len(runs)} runs: {'; '.join(steps)}. To turn steps off: --dummy-scans 0, "
            "--denoise none, --smooth 0."
        )
    return run_entries(entries, output, progress=progress, **options)


def group_runs(runs: Sequence[Path], separate_runs: bool) -> list[Entry]:
    """One entry for each subject, or each run, labelled with the entities that its runs share."""
    groups = defaultdict(list)
    for path in runs:
        groups[path if separate_runs else entities(path.name).get("sub", path)].append(path)
    entries = []
    for paths in groups.values():
        found = [entities(path.name) for path in paths]
        shared = {
            k: v for k, v in found[0].items() if k != "desc" and all(e.get(k) == v for e in found)
        }
        masks = tuple(filter(None, map(brain_mask_beside, paths)))
        entries.append(Entry(tuple(paths), join_entities(shared) or stem(paths[0]), masks))
    return entries
