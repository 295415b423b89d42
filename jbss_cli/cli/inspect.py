from typing import Any

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import Files, FilesFrom, takes_options_of
from jbss_cli.errors import refuse
from jbss_cli.memory import format_size


@takes_options_of("inspect")
def command(files: Files = None, files_from: FilesFrom = None, **options: Any) -> object:
    """Show grids, lengths, TRs, odd ones out and the memory needed, from headers."""
    found = jbss_cli.inspect(shared.inputs(files, files_from), **options)
    display.MODE.outcome = found  # of use beside an error too
    if memory := found["memory"]:
        display.print_rows(found["groups"])
        for odd in found["odd"]:
            display.say(f"Odd one out: {odd['file']} {'; '.join(odd['reasons'])}.")
        display.say(
            f"Memory, for about {memory['features']:,} features: "
            f"{format_size(memory['all_in_memory'])}, or {format_size(memory['least'])} with "
            f"scratch files. Available: {format_size(memory['available'])}."
        )
    refuse(found["problems"])
    return found
