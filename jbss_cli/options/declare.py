"""How an option is declared: a dataclass field that carries its help and its check."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import Any, Self

from jbss_cli.errors import UnknownOptionError, UsageError, choose

PathLike = Path | str


@dataclass(frozen=True)
class Kind:
    typed: Any
    """What the command line parses."""
    check: Callable[[Any, str], Any]
    """From a value and its flag to the value in its plainest form."""


def option(default: Any, kind: Kind, text: str, *flags: str) -> Any:
    return field(default=default, metadata={"kind": kind, "help": text, "flags": flags})


class Group:
    """A frozen dataclass of options. None stands for an option's default."""

    def __post_init__(self) -> None:
        for declared in fields(self):  # type: ignore[arg-type]
            value = getattr(self, declared.name)
            if value is not None:
                value = declared.metadata["kind"].check(value, flag(declared.name))
            object.__setattr__(self, declared.name, declared.default if value is None else value)
        self.check_together()

    @classmethod
    def of(cls, command: str, keywords: Mapping[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]  # type: ignore[arg-type]
        check_known(command, keywords, known)
        return cls(**keywords)

    def check_together(self) -> None:
        """Refuse combinations that contradict each other, or in which one would have no effect."""

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {each: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]
        return {each.name: value for each, value in values.items() if value != each.default}


def check_known(command: str, keywords: Iterable[str], known: Sequence[str]) -> None:
    if unknown := [name for name in keywords if name not in known]:
        raise UnknownOptionError(command, unknown[0], known)


def flag(name: str, value: object = None) -> str:
    return ("--no-" if value is False else "--") + name.replace("_", "-")


def listed(items: object) -> tuple[str, ...]:
    """The values of an option that may be repeated or separated by commas."""
    if items is None:
        return ()
    items = items if isinstance(items, Iterable) and not isinstance(items, str) else [items]
    return tuple(part.strip() for item in items for part in str(item).split(",") if part.strip())


def absolute(path: PathLike) -> str:
    """Without following links, whose targets may have meaningless names."""
    return os.path.abspath(path)  # noqa: PTH100


def number(lowest: float, highest: float = math.inf, *, whole: bool = False) -> Kind:
    def check(value: Any, name: str) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or (whole and value % 1):
            raise UsageError(f"{name} takes a {'whole ' * whole}number, not {value!r}.")
        if not math.isfinite(value):
            raise UsageError(f"{name} must be finite, not {value}.")
        plain = (int if whole else float)(value)  # type: ignore[call-overload]
        if not lowest <= plain <= highest:
            most = f" and at most {highest:,}" * (highest < math.inf)
            raise UsageError(f"{name} must be at least {lowest:g}{most}, not {value}.")
        return plain

    return Kind(int if whole else float, check)


def whole(lowest: int, highest: float = math.inf) -> Kind:
    return number(lowest, highest, whole=True)


def choice(*choices: str) -> Kind:
    return Kind(str, lambda value, name: choose(value, choices, name))


def several(*choices: str) -> Kind:
    """Of these choices, or of anything if there are none."""

    def check(values: Any, name: str) -> tuple[str, ...] | None:
        found = (choose(each, choices, name) if choices else each for each in listed(values))
        return tuple(dict.fromkeys(found)) or None

    return Kind(list[str], check)


def _switch(value: Any, name: str) -> bool:
    if value not in (True, False):
        raise UsageError(f"{name} takes True or False, not {value!r}.")
    return bool(value)


def _path(value: Any, name: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{name} takes a path, not a {type(value).__name__}.")
    return absolute(Path(value))


def _tables(values: Any, name: str) -> tuple[str, ...]:
    return tuple(
        str(value) if str(value).startswith("{dir}") else _path(value, name)
        for value in ([values] if isinstance(values, PathLike) else values)
    )


POSITIVE = number(1e-6)
SECONDS = Kind(float, lambda value, name: number(1e-6, 100).check(value, f"{name}, in seconds,"))
TABLES = Kind(list[str], _tables)
"""Paths, or a pattern."""
SWITCH = Kind(bool, _switch)
TEXT = Kind(str, lambda value, _: str(value))
PATH = Kind(Path, _path)
"""Made absolute, so that it still holds on a worker, or for a later command in another folder."""
PATHS = Kind(
    list[str],
    lambda values, name: tuple(
        _path(each, name) for each in (values if isinstance(values, list | tuple) else [values])
    ),
)
