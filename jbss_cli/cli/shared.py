"""Arguments that several commands take, and the library's options as flags."""

import inspect
import shlex
import sys
from collections.abc import Callable
from dataclasses import Field
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jbss_cli.cli import display
from jbss_cli.options import COMMANDS, DECLARED, flag

Files = Annotated[
    list[Path] | None,
    Argument(help="Scans, one for each subject.", show_default=False, readable=False),
]
FilesFrom = Annotated[Path | None, Option(help="One input a line; - is standard input.")]
SavedResult = Annotated[Path, Argument(help="A result folder.", show_default=False)]
Output = Annotated[Path, Option("-o", "--output", help="Folder to write.")]

Command = Callable[..., object]
"""Returns what `--json` prints."""


def takes_options_of(name: str) -> Callable[[Command], Command]:
    return takes(*COMMANDS[name])


def takes(*options: str | Field[Any]) -> Callable[[Command], Command]:
    """Add declared options to a command, whose `**options` get those that the user gives."""
    declared = [DECLARED[each] if isinstance(each, str) else each for each in options]
    added = [_parameter(each) for each in declared]

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = {n: p for n, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}

        def with_given(**values: Any) -> object:
            given = {n: v for n, v in values.items() if n not in own and v is not None}
            # As text, since the library cannot tell Path(".") from an empty path.
            given = {n: str(v) if isinstance(v, Path) else v for n, v in given.items()}
            return command(**{n: v for n, v in values.items() if n in own}, **given)

        with_given.__doc__ = command.__doc__
        with_given.__signature__ = signature.replace(parameters=[*own.values(), *added])  # type: ignore[attr-defined]
        return with_given

    return decorate


def for_pipelines(command: Command) -> Command:
    """Add the flags that `display` obeys, and hand it the command's outcome."""
    flags = {
        "json": "Print the outcome or the error as JSON, and nothing else, on standard output.",
        "quiet": "Print only errors and notices, and JSON if asked.",
    }
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False,
            annotation=Annotated[bool, Option(flag(name), help=text)],
        )
        for name, text in flags.items()
    ]

    def with_outcome(**values: Any) -> None:
        display.MODE.outcome = command(**{n: v for n, v in values.items() if n not in flags})

    signature = inspect.signature(command)
    with_outcome.__doc__ = command.__doc__
    with_outcome.__signature__ = signature.replace(  # type: ignore[attr-defined]
        parameters=[*signature.parameters.values(), *added]
    )
    return with_outcome


def _parameter(declared: Field[Any]) -> inspect.Parameter:
    """None unless it is given, so that the library can tell a choice from a default."""
    name, default, facts = declared.name, declared.default, declared.metadata
    text, flags = facts["help"], facts["flags"]
    if default is False:
        flags = (flag(name),)
    elif default not in (None, ()):
        text += f"  [default: {flag(name) if default is True else default}]"
    typed: Any = facts["kind"].typed | None
    annotation = Annotated[typed, Option(*flags, help=text, show_default=False)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def inputs(files: list[Path] | None, files_from: Path | None) -> list[Path]:
    from jbss_cli.io.text import read_file_list

    return [*(files or []), *(read_file_list(files_from) if files_from else [])]


def command_line() -> str:
    return shlex.join(["jbss", *sys.argv[1:]])
