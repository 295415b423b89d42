from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import SavedResult, takes
from jbss_cli.options import COMMANDS


@takes("seed", *COMMANDS["stability"])
def command(
    result: SavedResult,
    splits: Annotated[int, Option(help="Random splits of the subjects into halves.")] = 10,
    starts: Annotated[
        int | None, Option(help="Random starts, for algorithms that take one.  [default: 5]")
    ] = None,
    participants: Annotated[
        Path | None, Option(help="A table of label and participant_id.  [default: from the labels]")
    ] = None,
    independent: Annotated[
        bool, Option("--independent", help="Every dataset is another person's.")
    ] = False,
    **options: Any,
) -> object:
    """Refit on split halves and from random starts, and score each component."""
    saved = jbss_cli.load_result(result)
    with display.progress_bars() as progress:
        found = jbss_cli.stability(
            saved,
            splits=splits,
            starts=starts,
            participants=participants,
            independent=independent,
            progress=progress,
            **options,
        )
    scores = found["reproducibility"].items()
    display.print_rows([{"component": name, "reproducibility": score} for name, score in scores])
    display.print_facts(
        {
            "Split as people": found["people"],
            "Cross-joint-ISI": found["cross_joint_isi"],
            "Saved in": saved.folder,
        }
    )
    return found
