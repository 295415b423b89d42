from pathlib import Path
from typing import Any

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import Files, FilesFrom, Output, SavedResult, takes_options_of


@takes_options_of("apply")
def command(
    result: SavedResult,
    files: Files = None,
    output: Output = Path("jbss_applied"),
    files_from: FilesFrom = None,
    **options: Any,
) -> object:
    """Find a result's components in new subjects, prepared as the originals were."""
    saved, scans = jbss_cli.load_result(result), shared.inputs(files, files_from)
    options["command"] = shared.command_line()
    with display.progress_bars() as progress:
        applied = jbss_cli.apply(saved, scans, output, progress=progress, **options)
    return display.print_result(applied)
