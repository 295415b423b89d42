"""Everyone's maps, regrouped by component, in bounded memory and from one reading of each file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jbss_cli.algorithms.stack import Rows
from jbss_cli.io.atomic import temporary_folder
from jbss_cli.linalg import Array
from jbss_cli.memory import available_memory
from jbss_cli.progress import Progress
from jbss_cli.reduction.budget import disk_backed
from jbss_cli.workers import Workers

if TYPE_CHECKING:
    from jbss_cli.results.read import Result

_MOST_HELD_BYTES = 600_000_000
_FLOAT = 4


@dataclass(frozen=True)
class _OnDisk:
    """Float32 rows, one after another."""

    path: Path
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def __getitem__(self, key: tuple[slice, slice], /) -> Array:
        rows, (start, stop, _) = range(self.shape[0])[key[0]], key[1].indices(self.shape[1])
        block = np.empty((len(rows), stop - start), np.float32)
        with self.path.open("rb") as file:
            for row, values in zip(rows, block):
                file.seek(_FLOAT * (row * self.shape[1] + start))
                file.readinto(values.data)
        return block


@contextmanager
def maps_by_component(
    result: Result,
    components: Sequence[int],
    gains: Array | None,
    workers: Workers,
    progress: Progress,
    near: Path,
    subjects: Sequence[int] | None = None,
) -> Iterator[Sequence[Rows]]:
    """Each component's K×T maps, times the K×N gains, with NaN where a subject has no data.

    Scratch files go in or near `near`.
    """
    subjects = range(len(result.labels)) if subjects is None else subjects
    shape, chosen = (len(subjects), result.region.size), list(components)
    missing = result.missing

    def read(index: int) -> Array:
        maps = result.matrix(result.labels[index])[chosen]
        maps[:, missing[index]] = np.nan
        return maps if gains is None else (maps * gains[index, chosen, None]).astype(np.float32)

    everyone = progress.track("read maps", workers.map(read, subjects), shape[0])
    if _FLOAT * len(chosen) * shape[0] * shape[1] <= min(_MOST_HELD_BYTES, available_memory() // 4):
        held = np.empty((len(chosen), *shape), np.float32)
        for index, maps in enumerate(everyone):
            held[:, index] = maps
        yield list(held)
        return
    with temporary_folder(disk_backed(near)) as folder:
        paths = [folder / str(component) for component in chosen]
        for maps in everyone:
            for path, values in zip(paths, maps):
                with path.open("ab") as file:
                    file.write(values.tobytes())
        yield [_OnDisk(path, shape) for path in paths]
