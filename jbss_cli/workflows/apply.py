"""A saved result's components, found in new subjects."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from jbss_cli.errors import UsageError
from jbss_cli.options import Cleaning, PathLike, Reading
from jbss_cli.prepare.confounds import is_pattern
from jbss_cli.prepare.inputs import entries_for
from jbss_cli.results.read import Result, load_result
from jbss_cli.workflows.bids import group_runs
from jbss_cli.workflows.run import run_entries

_INHERITED = [
    *(field.name for group in (Reading, Cleaning) for field in fields(group)),
    "subject_components",
    "normalise",
]


def apply(
    result: PathLike | Result,
    files: Iterable[PathLike],
    output: PathLike = "jbss_applied",
    **options: Any,
) -> Result:
    """The same components, in the same order and sign, with scans prepared as the originals were.

    The keywords are those of `run`, and override what the result recorded.
    """
    result = result if isinstance(result, Result) else load_result(result)
    inherited = {name: result.summary["options"][name] for name in _INHERITED}
    given = {name: value for name, value in options.items() if value not in (None, (), [])}
    listed = inherited["confounds"] and not is_pattern(inherited["confounds"])
    if listed and "confounds" not in given:
        raise UsageError(
            "The original scans had confounds regressed. Give the new ones' --confounds."
        )
    entries = entries_for(files)
    if any(saved["label"] for saved in result.summary["inputs"]):
        joined = any(len(saved["paths"]) > 1 for saved in result.summary["inputs"])
        entries = group_runs([entry.paths[0] for entry in entries], separate_runs=not joined)
    return run_entries(entries, output, reference=result, **(inherited | given))
