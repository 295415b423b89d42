"""A scan: what a file's header says, and how to stream its values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.damage import damage_named
from jbss_cli.io.sides import without_side
from jbss_cli.io.spaces import Space
from jbss_cli.linalg import Array

BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Hints:
    """What tells a matrix's reader which variable and axis to take."""

    key: str | None = None
    time_axis: int | None = None
    spatial: bool = True
    feature_counts: tuple[int, ...] = ()
    """Lengths that the feature axis is known to have, from a mask."""
    transform: str | None = "sform"
    """Which of a NIfTI header's two to believe; None asks if they mirror each other."""


@dataclass(frozen=True)
class Scan:
    path: Path
    space: Space
    n_volumes: int
    stream: Callable[[], Iterator[Array]]
    """Yields the values in stored order, a whole number of rows at a time."""
    files: tuple[Path, ...]
    """Every file that the values depend on; none if they are in memory."""
    by_volume: bool = True
    """Blocks are volumes by features; otherwise features by volumes."""
    order: Any = "F"
    """How a grid is flattened in this file: first axis fastest (F), or last (C)."""
    tr: float | None = None
    member: str = ""
    """Tells apart the scans of a file that holds several."""
    variable: str = ""
    """The dataset or variable that was chosen inside the file."""
    bare: bool = False
    """Whether it is a mere array or table, whose time axis had to be worked out."""
    assumes_rows: bool = False
    """Whether it is a table whose rows are taken for time points, though nothing says so."""
    states_order: bool = False
    partner: Path | None = None
    """The right hemisphere, where `path` is the left."""
    held_bytes: int = 0
    """Memory that the reader needs beyond one block."""

    @property
    def name(self) -> str:
        return f"{self.path}{{{self.member}}}" if self.member else str(self.path)

    @property
    def whole_path(self) -> Path:
        """To name it by: without the side, if it has both."""
        return without_side(self.path) if self.partner else self.path

    def whole(self) -> Array | None:
        """Volumes by features as float32, where the reader can hand that over without a copy."""
        with damage_named(self.name):
            stored = self.stream.whole() if hasattr(self.stream, "whole") else None
        if stored is None:
            return None
        require_real(self.name, stored.dtype)
        stored = stored.astype(np.float32, copy=False).reshape(-1, self._row_length)
        return stored if self.by_volume else stored.T

    @property
    def _row_length(self) -> int:
        return self.space.size if self.by_volume else self.n_volumes

    def blocks(self) -> Iterator[Array]:
        """2D blocks in stored order. Each may be overwritten by the next."""
        with damage_named(self.name):
            for block in self.stream():
                require_real(self.name, block.dtype)
                yield block.reshape(-1, self._row_length)


@dataclass(frozen=True)
class Loaded:
    """The stream of a format whose library loads everything at once."""

    load: Callable[[], Array]

    def whole(self) -> Array:
        return self.load()

    def __call__(self) -> Iterator[Array]:
        yield self.load()


def require_real(name: object, dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c" or dtype.names == ("real", "imag"):
        raise DataError(f"{name}: the data is complex. Save its magnitude and use that.")
    if dtype.kind not in "biuf":
        raise DataError(f"{name}: holds {dtype} values, not plain numbers.")


def plausible_tr(seconds: float) -> float | None:
    """Headers often hold 0, a meaningless 1, or milliseconds labelled as seconds."""
    return round(float(seconds), 6) if 0.05 <= seconds <= 30 and seconds != 1 else None
