from pathlib import Path
from typing import Any

from jbss_cli.cli import display
from jbss_cli.cli.shared import Output, takes


@takes("seed")
def command(output: Output = Path("jbss_demo"), **options: Any) -> object:
    """Simulate a small BOLD cohort, separate it and print the scores."""
    from jbss_cli.workflows.demo import demo

    with display.progress_bars() as progress:
        result = demo(output, progress=progress, **options)
    return display.print_result(result)
