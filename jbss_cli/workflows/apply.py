"""A saved result's components, found in new subjects."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jbss_cli.interface.public import public
from jbss_cli.options import COMMANDS, Options, PathLike, check_keywords
from jbss_cli.plan.inherit import inherited_options
from jbss_cli.plan.sources import Request, given_region
from jbss_cli.progress import Progress
from jbss_cli.results.read import Result, as_result
from jbss_cli.workflows.run import run_request


@public(*COMMANDS["apply"], inherited=True)
def apply(
    result: PathLike | Result,
    files: Iterable[PathLike],
    output: PathLike = "jbss_applied",
    *,
    progress: Progress | None = None,
    command: str | None = None,
    **options: Any,
) -> Result:
    """The same components, in the same order and sign, with scans prepared as the originals were.

    The keywords are the options of `jbss apply`, and override what the result recorded.
    """
    check_keywords("apply", options)
    result, progress = as_result(result), progress or Progress()
    request, inherited = follow(result, files, options, progress)
    return run_request(request, Path(output), inherited, progress, command, earlier=result)


def follow(
    result: Result, files: Iterable[PathLike], given: Mapping[str, Any], progress: Progress
) -> tuple[Request, Options]:
    """For preparing new scans as the result's were."""
    plan, scans = result.plan, Request.of(files).paths
    mask = fixed.read if (fixed := result.fixed_region) else given_region(plan.reading)
    inherited = inherited_options(plan, given, scans, mask, progress)
    joins = inherited.reading.join_runs
    return Request(scans, plan.fmriprep, separate_runs=plan.fmriprep and not joins), inherited
