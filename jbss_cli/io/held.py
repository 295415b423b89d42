"""Inputs that are in memory. Each has a path that names no file, for as long as a call lasts.

So the Plan, its messages and its record know one kind of input, and only the readers know two.
"""

import re
import uuid
from pathlib import Path
from typing import Any, Self

from jbss_cli.errors import DataError
from jbss_cli.options import absolute

UNLABELLED = "scan"
"""With its position in the list, the label of a scan that came without one."""

_ROOT = Path(absolute("/in-memory"))
# Not a context variable, which the reading threads would not see.
_HELD: dict[Path, Any] = {}


class Holder:
    """Gives objects their paths, until its `with` block ends."""

    def __init__(self) -> None:
        # Random, so that a path in a saved result never leads to another call's object.
        self._folder = _ROOT / uuid.uuid4().hex[:8]
        self._paths: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._paths:
            del _HELD[path]

    def hold(self, content: Any, name: str) -> Path:
        """`content` is an image, an array, a DataFrame of time series, or a table's text."""
        path = self._folder / name
        if path in _HELD:
            path = path.with_name(f"{path.name}-{len(self._paths) + 1}")
        _HELD[path] = content
        self._paths.append(path)
        return path


def is_held(path: Path) -> bool:
    """Whether it stands, or once stood, for something in memory."""
    return path.is_relative_to(_ROOT)


def is_unlabelled(path: Path) -> bool:
    return is_held(path) and bool(re.fullmatch(rf"{UNLABELLED}-\d+", path.name))


def held(path: Path) -> Any:
    if path not in _HELD:
        raise DataError(
            f"{path.name}: was given in memory, so it cannot be read again. Save it to a file, "
            "and run jbss on that."
        )
    return _HELD[path]
