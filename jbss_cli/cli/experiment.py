from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jbss_cli
from jbss_cli.cli import display
from jbss_cli.cli.shared import Output, takes


@takes("seed", "jobs", "overwrite")
def command(
    name: Annotated[str, Argument(help="fig4, fig5, fig6, fig7, fig8, table3 or all.")],
    output: Output = Path("jbss_experiment"),
    quick: Annotated[bool, Option("--quick", help="Fewer points and repeats.")] = False,
    repeats: Annotated[
        int | None, Option(help="Cohorts for each point.  [default: 20; fig4 and table3 5]")
    ] = None,
    **options: Any,
) -> object:
    """Repeat an experiment of the ACCM paper, giving tables and a plot."""
    with display.progress_bars() as progress:
        rows = jbss_cli.experiment(
            name, output, quick=quick, repeats=repeats, progress=progress, **options
        )
    if table := [row for row in rows if row["experiment"] == "table3"]:
        shown = ("algorithm", "joint_isi", "seconds", "repeats", "repaired")
        display.print_rows(
            [{"beta": f"{row['value']:g}"} | {key: row[key] for key in shown} for row in table]
        )
    display.say(f"Tables and plots: {output}")
    return rows
