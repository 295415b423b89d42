from pathlib import Path
from typing import Any

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import Files, FilesFrom, Json, Output, SavedResult, given, takes


@takes("confounds", "tr", *shared.MATRICES, "resample", "truth", *shared.RESULT, *shared.RESOURCES)
def command(
    result: SavedResult,
    files: Files = None,
    output: Output = Path("jbss_applied"),
    files_from: FilesFrom = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find a result's components in new subjects, prepared as the originals were."""
    saved, scans = jbss_cli.load_result(result), shared.inputs(files, files_from)
    options |= {"resample": options["resample"] or None, "command": shared.command_line()}
    with display.progress_bars() as progress:
        applied = jbss_cli.apply(saved, scans, output, progress=progress, **given(options))
    display.print_result(applied, as_json)
