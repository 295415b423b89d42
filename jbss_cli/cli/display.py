"""Progress and notices on standard error, results on standard output. Users' text stays text."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jbss_cli.progress import Progress

if TYPE_CHECKING:
    from rich.console import Console

    from jbss_cli.results.read import Result


@dataclass
class Mode:
    as_json: bool = False
    quiet: bool = False
    outcome: Any = None


MODE = Mode()


def begin(arguments: Sequence[str]) -> None:
    """From the bare words, since a line that cannot be parsed must fail in JSON too."""
    MODE.as_json, MODE.quiet, MODE.outcome = "--json" in arguments, "--quiet" in arguments, None


def succeed() -> None:
    if MODE.as_json and MODE.outcome is not None:
        from jbss_cli.results.write import as_json

        print(as_json(MODE.outcome))


def fail(message: str, status: int) -> None:
    if MODE.as_json:
        failure = {"error": message, "status": status}
        print(json.dumps((MODE.outcome or {}) | failure, indent=2, default=str))


def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if terminal else 1000
    return Console(
        stderr=stderr,
        force_terminal=terminal,
        width=width,
        quiet=not stderr and (MODE.quiet or MODE.as_json),
        markup=False,
        emoji=False,
        highlight=False,
    )


def say(text: str) -> None:
    console().print(text, soft_wrap=True)


def complain(message: str) -> None:
    console(stderr=True).print(f"Error: {message}", style="red", soft_wrap=True)


class _Bars(Progress):
    """A bar for each stage on a terminal; a line for each elsewhere."""

    def __init__(self) -> None:
        from rich import progress

        super().__init__()
        self.console = console(stderr=True)
        self.bars = progress.Progress(
            progress.TextColumn("{task.description:<14}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self.console,
            disable=MODE.quiet or not self.console.is_terminal,
            redirect_stdout=False,
        )

    def on_start(self, name: str, steps: int | None) -> None:
        self.task = self.bars.add_task(name, total=steps)

    def on_step(self) -> None:
        self.bars.advance(self.task)

    def on_finish(self, name: str, seconds: float) -> None:
        self.bars.update(self.task, total=1, completed=1)
        if self.bars.disable and not MODE.quiet:
            self.console.print(f"{name}: {seconds:.2f} s")

    def on_notice(self, message: str) -> None:
        self.console.print(f"Note: {message}", style="yellow", soft_wrap=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    progress = _Bars()
    if progress.bars.disable:
        yield progress
    else:
        with progress.bars:
            yield progress


def print_rows(rows: Sequence[Mapping[str, Any]]) -> None:
    from rich import box
    from rich.table import Table

    keys = dict.fromkeys(key for row in rows for key in row)
    columns = [key for key in keys if any(row.get(key) is not None for row in rows)]
    table = Table(*(key.replace("_", " ") for key in columns), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(_cell(row.get(key)) for key in columns))
    console().print(table)


def print_facts(facts: Mapping[str, Any]) -> None:
    from rich.table import Column, Table

    table = Table(Column(style="bold"), Column(overflow="fold"), box=None, show_header=False)
    for name, value in facts.items():
        if value is not None:
            table.add_row(name, _cell(value))
    console().print(table)


def print_result(result: Result) -> dict[str, Any]:
    """Returns its summary."""
    record, report = result.record, result.folder / "report.html"
    method = result.plan.method
    published = bool(method and method.algo == "accm" and not method.refine)
    print_facts(
        {
            "Algorithm": record.algorithm + " (as published)" * published,
            "Datasets": record.n_datasets,
            "Components": record.n_components,
            "Samples": record.n_samples,
            "Left out": len({each.label for each in result.plan.excluded} - {*result.labels})
            or None,
            "Normalised": any(subject.normalised for subject in record.subjects),
            "Converged": record.converged,
            "Held-out correlation": record.held_out_correlation,
            "Above chance": record.above_chance,
            "Joint-ISI": record.joint_isi,
            "Map correlation": record.map_correlation,
            "Seconds": round(sum(record.seconds.values()), 1),
            "Results": result.folder,
            "Report": report if report.exists() else None,
        }
    )
    return result.summary


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 10 else f"{value:.6g}"
    return "n/a" if value is None else str(value)
