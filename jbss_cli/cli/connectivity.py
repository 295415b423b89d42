from dataclasses import fields
from pathlib import Path
from typing import Any

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Output, SavedResult, takes
from jbss_cli.options import Connectivity


@takes(*fields(Connectivity), "overwrite")
def command(
    result: SavedResult, output: Output = Path("jbss_connectivity"), **options: Any
) -> object:
    """Correlate the time courses, whole or in sliding windows."""
    with display.progress_bars() as progress:
        found = jbss_cli.connectivity(result, output, progress=progress, **options)
    display.print_facts(
        {
            "Kind": found["kind"],
            "Datasets": found["n_datasets"],
            "Stationary": found.get("stationary"),
            "Report": output / "report.html",
        }
    )
    return found
