"""What jbss raises and warns. A message names the file, the cause and the way out."""

from collections.abc import Callable, Iterable

_MOST_NAMED = 8


class JbssError(Exception):
    """A failure that the user can mend; the command line shows it without a traceback."""


class UsageError(JbssError, ValueError):
    """The options are wrong, whatever the data."""


class UnknownOptionError(UsageError, TypeError):
    """A keyword that the function does not take; a `TypeError`, as Python's own is."""

    def __init__(self, command: str, name: str, known: Iterable[str]) -> None:
        super().__init__(command, name, sorted(known))

    def __str__(self) -> str:
        from difflib import get_close_matches

        command, name, known = self.args
        hint = "".join(f" Did you mean '{near}'?" for near in get_close_matches(name, known, 1))
        return f"{command} has no option '{name}'.{hint} It takes: {', '.join(known)}."


class UnknownSubjectError(UsageError, KeyError):
    """A name that stands for no subject, or for several; a `KeyError`, so that `in` works."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote it


class DataError(JbssError, ValueError):
    """The data cannot be used as asked."""


class ConvergenceWarning(UserWarning):
    """An iterative algorithm stopped short of its tolerance."""


def attempt[Value](function: Callable[..., Value], *arguments: object) -> Value | DataError:
    """Return a `DataError` instead of raising it, so that one bad file does not hide the next."""
    try:
        return function(*arguments)
    except DataError as error:
        return error


def refuse(problems: Iterable[object]) -> None:
    """Raise one `DataError` that lists all the problems, if there are any."""
    lines = list(dict.fromkeys(map(str, problems)))
    if len(lines) == 1:
        raise DataError(lines[0])
    if lines:
        raise DataError(f"{len(lines)} problems:\n" + "\n".join(f"  - {line}" for line in lines))


def successes[Value](outcomes: Iterable[Value | DataError]) -> list[Value]:
    """The values of several attempts, or one error for all that failed."""
    collected = list(outcomes)
    refuse(outcome for outcome in collected if isinstance(outcome, DataError))
    return [outcome for outcome in collected if not isinstance(outcome, DataError)]


def some(names: Iterable[str]) -> str:
    """The first few, for a message."""
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - _MOST_NAMED:,} more" * (len(unique) > _MOST_NAMED)
    return ", ".join(unique[:_MOST_NAMED]) + more


def choose(value: str, choices: Iterable[str], what: str) -> str:
    """The choice that `value` spells, in any letter case and with `_` for `-`."""
    by_spelling = {choice.lower().replace("_", "-"): choice for choice in choices}
    spelling = str(value).strip().lower().replace("_", "-")
    if spelling not in by_spelling:
        raise UsageError(
            f"Unknown {what} '{value}'. Choose from: {', '.join(by_spelling.values())}."
        )
    return by_spelling[spelling]
