"""The `jbss` process: its signals, its streams and its exit status.

Almost nothing is imported before `main` runs, so that Ctrl-C is handled from the start.
"""

import atexit
import gc
import os
import signal
import sys
from typing import Any

from jbss_cli.errors import JbssError, UsageError


class _Forgiving:
    """A stream whose reader may leave, as `head` does, without costing the user the run."""

    def __init__(self, stream: Any, forgiven: type[OSError]) -> None:
        self._stream = stream or open(os.devnull, "w")  # noqa: PTH123, SIM115
        self._stream.reconfigure(errors="backslashreplace")
        self._forgiven = forgiven

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            # What is still buffered must not fail again when the interpreter exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, self._forgiven):
                raise
        return len(text)


def main() -> None:
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    # A batch system's SIGTERM should clean up as Ctrl-C does.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, stop) for number in numbers}
    streams, collecting = (sys.stdout, sys.stderr), gc.get_threshold()
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # and there is no need to search for any at the end
    try:
        sys.stdout = _Forgiving(sys.stdout, BrokenPipeError)
        sys.stderr = _Forgiving(sys.stderr, OSError)
        _run()
    except BaseException:
        # Libraries turn an interrupt into other errors while they are being imported.
        if received:
            sys.exit(128 + received[0])
        raise
    finally:
        sys.stdout, sys.stderr = streams
        gc.set_threshold(*collecting)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _run() -> None:
    from typer import TyperException

    from jbss_cli.cli import display
    from jbss_cli.cli.commands import app

    display.begin(sys.argv[1:])
    try:
        _refuse_empty(sys.argv[1:])
        if status := app(prog_name="jbss", standalone_mode=False):
            display.fail("Interrupted.", status)
        else:
            display.succeed()
    except TyperException as error:
        wrong_usage: Any = error
        wrong_usage.show()
        display.fail(wrong_usage.format_message(), status := wrong_usage.exit_code)
    except (JbssError, OSError, MemoryError) as error:
        display.complain(message := _message(error))
        display.fail(message, status := 2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        display.fail(f"A fault in jbss: {error!r}", 1)
        raise
    sys.exit(status)


def _refuse_empty(arguments: list[str]) -> None:
    """An unset shell variable gives one. As a path it would mean the current folder."""
    for before, each in zip(["jbss", *arguments], arguments):
        name, equals, value = each.partition("=")
        if not (value if name.startswith("--") and equals else each).strip(", \t\n"):
            name = name if each.startswith("--") else before
            raise UsageError(f"The value after {name} is empty. Give one, or leave the option out.")


def _message(error: Exception) -> str:
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        cause = os.strerror(error.errno) if error.errno else error
        return f"{place}{cause}. Check the output's disk and permissions."
    if isinstance(error, MemoryError):
        return "Out of memory. Give a --max-memory that this machine can provide."
    return str(error)
