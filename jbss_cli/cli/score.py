from pathlib import Path
from typing import Annotated

from typer import Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Json, SavedResult


def command(
    result: SavedResult,
    truth: Annotated[Path, Option(help="truth.h5 from `jbss hybrid`.")],
    as_json: Json = False,
) -> None:
    """Score a result against the truth of its simulation."""
    scores = jbss_cli.score_result(jbss_cli.load_result(result), truth)
    if as_json:
        display.print_json(scores)
    else:
        display.print_facts(
            {"Joint-ISI": scores["joint_isi"], "Map correlation": scores["map_correlation"]}
        )
