import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jbss_cli
from jbss_cli.cli import display, shared
from jbss_cli.cli.shared import takes_options_of


@takes_options_of("bids")
def command(
    derivatives: Annotated[Path, Argument(help="fMRIPrep's or XCP-D's output folder.")],
    output: Annotated[Path, Argument(help="The result folder.")],
    level: Annotated[
        list[str] | None, Argument(help="group, the only analysis level.", metavar="[group]")
    ] = None,
    participant_label: Annotated[
        list[str] | None,
        Option(
            "--participant-label", "--participant_label", help="Subjects, with or without sub-."
        ),
    ] = None,
    session: Annotated[list[str] | None, Option(help="Sessions.  [default: all]")] = None,
    task: Annotated[list[str] | None, Option(help="The task, if there are several.")] = None,
    run: Annotated[list[str] | None, Option(help="Runs.  [default: all]")] = None,
    space: Annotated[str | None, Option(help="The space, if there are several.")] = None,
    res: Annotated[str | None, Option(help="The resolution, if there are several.")] = None,
    den: Annotated[str | None, Option(help="The CIFTI density, if there are several.")] = None,
    select: Annotated[
        list[str] | None, Option(help="Any other entity, such as echo=2 or desc=denoised.")
    ] = None,
    separate_runs: Annotated[
        bool, Option("--separate-runs", help="Keep runs as datasets instead of joining them.")
    ] = False,
    **options: Any,
) -> object:
    """Clean and separate an fMRIPrep folder.

    By default this drops non-steady-state volumes, regresses cosine drift, motion, white matter
    and CSF, and smooths volumes by 6 mm.
    """
    lists = {
        "--participant-label": participant_label or [], "--session": session or [],
        "--task": task or [], "--run": run or [], "--exclude": options.pop("exclude", []),
    }  # fmt: skip
    _hand_out([word for word in level or [] if word != "group"], lists)
    with display.progress_bars() as progress:
        result = jbss_cli.run_bids(
            derivatives,
            output,
            participant_label=lists["--participant-label"] or None,
            session=lists["--session"] or None,
            task=lists["--task"] or None,
            run=lists["--run"] or None,
            exclude=lists["--exclude"],
            select=select,
            space=space,
            res=res,
            den=den,
            separate_runs=separate_runs,
            progress=progress,
            command=shared.command_line(),
            **options,
        )
    return display.print_result(result)


def _hand_out(extra: list[str], lists: dict[str, list[str]]) -> None:
    """BIDS Apps list several values after one flag, and all but the first arrive as arguments."""
    flag, is_first = "", False
    for word in sys.argv[1:]:
        if word.startswith("-"):
            flag, is_first = word.partition("=")[0].replace("_", "-"), "=" not in word
        elif not is_first and flag in lists and word in extra and word != "participant":
            lists[flag].append(extra.pop(extra.index(word)))
        else:
            is_first = False
    if extra:
        raise jbss_cli.UsageError(f"The only analysis level is group, not '{extra[0]}'.")
