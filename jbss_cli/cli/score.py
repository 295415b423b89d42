from pathlib import Path
from typing import Annotated

from typer import Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import SavedResult


def command(
    result: SavedResult,
    truth: Annotated[Path, Option(help="truth.h5 from `jbss hybrid`.")],
) -> object:
    """Score a result against the truth of its simulation."""
    scores = jbss_cli.score_result(jbss_cli.load_result(result), truth)
    display.print_facts(
        {"Joint-ISI": scores["joint_isi"], "Map correlation": scores["map_correlation"]}
    )
    return scores
