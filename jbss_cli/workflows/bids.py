"""From an fMRIPrep derivatives folder to a result folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jbss_cli.interface.empty import check_steps_named
from jbss_cli.interface.public import public
from jbss_cli.io.bids import is_cleaned
from jbss_cli.options import COMMANDS, Options, PathLike, check_keywords, listed
from jbss_cli.plan.derivatives import find_runs, parse_selection
from jbss_cli.plan.sources import Request
from jbss_cli.progress import Progress
from jbss_cli.results.read import Result
from jbss_cli.workflows.run import run_request

_DENOISE = ("high_pass", "motion", "wm_csf")

Values = Sequence[str] | str | None


@public(*COMMANDS["bids"])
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
    select: Values = None,
    separate_runs: bool = False,
    progress: Progress | None = None,
    command: str | None = None,
    **options: Any,
) -> Result:
    """Separate the scans of an fMRIPrep or XCP-D folder, as `jbss bids` does.

    `participant_label` to `select` choose the runs by their BIDS entities.

    fMRIPrep neither smooths nor denoises, so both are done here unless turned off. XCP-D has
    done them.
    """
    chosen = {
        "sub": participant_label, "ses": session, "task": task, "run": run, "space": space,
        "res": res, "den": den,
    }  # fmt: skip
    check_keywords("bids", options)
    check_steps_named(options.get("denoise"))
    wanted = {key: listed(values) for key, values in chosen.items()}
    runs, absent = find_runs(
        Path(derivatives), wanted | parse_selection(listed(select)), separate_runs
    )
    own_choice = options.get("denoise") or options.get("confounds") or is_cleaned(runs[0])
    checked = Options.among(options if own_choice else options | {"denoise": _DENOISE}, options)
    request = Request(runs, True, separate_runs, absent)
    return run_request(request, Path(output), checked, progress or Progress(), command)
