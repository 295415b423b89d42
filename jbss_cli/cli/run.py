from pathlib import Path
from typing import Any

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import Files, FilesFrom, Output, takes_options_of


@takes_options_of("run")
def command(
    files: Files = None,
    output: Output = Path("jbss_out"),
    files_from: FilesFrom = None,
    **options: Any,
) -> object:
    """Separate scans into each subject's networks, matched across subjects."""
    scans, line = shared.inputs(files, files_from), shared.command_line()
    with display.progress_bars() as progress:
        result = jbss_cli.run(scans, output, progress=progress, command=line, **options)
    return display.print_result(result)
