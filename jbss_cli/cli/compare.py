from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import Files, FilesFrom, Output, takes_options_of


@takes_options_of("compare")
def command(
    files: Files = None,
    algos: Annotated[
        list[str] | None,
        Option(
            "--algos",
            "--algo",
            help="Algorithms, accm-published, accm-two-stage, or name+start.  "
            "[default: all but jbss-cum4]",
        ),
    ] = None,
    output: Output = Path("jbss_compare"),
    files_from: FilesFrom = None,
    **options: Any,
) -> object:
    """Run several algorithms on one cohort, read and reduced once."""
    scans = shared.inputs(files, files_from)
    with display.progress_bars() as progress:
        rows = jbss_cli.compare(scans, output, algos=algos, progress=progress, **options)
    display.print_rows(rows)
    display.say(f"Table: {output / 'comparison.tsv'}")
    return rows
