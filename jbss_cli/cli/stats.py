from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Json, Output, SavedResult, takes
from jbss_cli.options import listed


@takes("seed", "jobs", "overwrite")
def command(
    result: SavedResult,
    participants: Annotated[
        Path | None, Option(help="A table with a participant_id column.")
    ] = None,
    contrast: Annotated[
        str | None, Option(help="A numeric or two-level column, or column:level-level.")
    ] = None,
    covariates: Annotated[
        list[str] | None, Option(help="Columns to adjust for, such as age,sex.")
    ] = None,
    components: Annotated[
        list[str] | None, Option(help="Those to test, such as 1,4,7.  [default: all]")
    ] = None,
    permutations: Annotated[int, Option(help="For the family-wise correction.")] = 1000,
    unit_variance: Annotated[
        bool, Option("--unit-variance", help="Test maps of unit variance, not in the data's units.")
    ] = False,
    output: Output = Path("jbss_stats"),
    as_json: Json = False,
    **options: Any,
) -> None:
    """Test maps and connectivity between subjects, corrected by permutation.

    Without a contrast this writes mean maps, which are descriptive only.
    """
    if not all(number.isdecimal() for number in listed(components)):
        raise jbss_cli.UsageError("--components takes numbers, such as 1,4,7.")
    with display.progress_bars() as progress:
        found = jbss_cli.group_stats(
            jbss_cli.load_result(result),
            output,
            participants=participants,
            contrast=contrast,
            covariates=covariates or (),
            components=list(map(int, listed(components))),
            permutations=permutations,
            unit_variance=unit_variance,
            progress=progress,
            **options,
        )
    if as_json:
        display.print_json(found)
        return
    for rows in filter(None, (found.get("components"), found.get("connections"))):
        display.print_rows(rows)
    display.print_facts({"Contrast": found["contrast"], "Results": output})
