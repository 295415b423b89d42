"""Reduced subjects on disk: for cohorts that outgrow memory, for resuming and for clusters."""

import hashlib
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from jbss_cli.io.atomic import temporary_folder
from jbss_cli.io.damage import damage_named
from jbss_cli.io.regions import stored_positions
from jbss_cli.linalg import Array
from jbss_cli.plan.cleaning import OpenRun
from jbss_cli.plan.plan import Source
from jbss_cli.reduction.mask import Reach
from jbss_cli.reduction.pca import Whitening
from jbss_cli.reduction.subject import Recipe, Reduced
from jbss_cli.version import __version__

_ROWS, _FACTS = "rows.f32", "facts.npz"
_LARGE = ("whitened", "mean_image", "weights", "halves")
_SMALL = (
    "raw_forward", "dropped", "baselines", "run_variances", "dvars", "blank", "fingerprints",
    "missing", "half_axes",
)  # fmt: skip


@dataclass(frozen=True)
class StoredRows:
    """Float32 rows in a file, stored sample by sample so that any run of samples is one read."""

    path: str
    shape: tuple[int, ...]
    offset: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def __getitem__(self, key: tuple[slice, slice], /) -> Array:
        start, stop, step = key[1].indices(self.shape[1])
        samples = np.empty((stop - start, self.shape[0]), np.float32)
        with open(self.path, "rb") as file:  # noqa: PTH123
            file.seek(self.offset + start * samples.strides[0])
            if file.readinto(samples.data) != samples.nbytes:
                raise OSError(f"{self.path} was cut short while in use")
        return samples.T[key[0], ::step]


def entry_key(runs: Sequence[OpenRun], reach: Reach, recipe: Recipe) -> str:
    """A digest of all that shapes a reduction: the files, the voxels and the plan."""
    digest = hashlib.sha256()

    def add(*values: object) -> None:
        for value in values:
            if isinstance(value, np.ndarray):
                digest.update(f"{value.shape};".encode() + value.tobytes())
            else:
                digest.update(f"{value!r};".encode())

    region = reach.region
    add(__version__, recipe, reach.lacks)
    for opened in runs:
        scan = opened.scan
        with damage_named(scan.name):
            for file in scan.files:
                # The change time also catches a rewrite that restores the modification time.
                status = file.stat()
                add(str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if not scan.files:
            for block in scan.blocks():
                add(block.dtype, block)
        # Files count by what they hold, so another spelling of a path finds the same entry.
        add(replace(opened.run, source=Source("", scan.member), table=None, brain_mask=None))
        add(scan.variable, scan.by_volume, opened.regressors)
        positions = stored_positions(scan, region)
        add(positions, scan.space.grid and scan.space.grid.affine)
        if positions is None and (grid := region.space.grid):
            add(region.mask, grid.shape, grid.affine)
    return digest.hexdigest()[:32]


@dataclass(frozen=True)
class Scratch:
    """A folder for this run alone. Only the large parts of a subject go there."""

    folder: Path

    def keep(self, reduced: Reduced) -> Reduced:
        path = self.folder / uuid.uuid4().hex
        with path.open("wb") as file:
            return replace(reduced, **_stored(path, _write_rows(file, reduced)))


def put_away(scratch: Scratch | None, reduced: Reduced) -> Reduced:
    return scratch.keep(reduced) if scratch else reduced


@dataclass(frozen=True)
class Cache:
    """A folder of entries that outlive a run. Each appears whole; the first writer wins."""

    folder: Path

    def keep(self, key: str, compute: Callable[[], Reduced]) -> tuple[Reduced, bool]:
        """The entry, computed first if it is not there, and whether it was there."""
        entry = self.folder / key
        if entry.exists():
            try:
                return _read(entry), True
            except FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile:
                shutil.rmtree(entry, ignore_errors=True)
        reduced = compute()
        with temporary_folder(self.folder / "partial") as staging:
            _write(staging, reduced)
            try:
                staging.rename(entry)
            except OSError:
                if not entry.exists():
                    raise
        return _read(entry), False


def _write_rows(file: BinaryIO, reduced: Reduced) -> list[Sequence[int]]:
    """Returns the shape of each large part, with zeros for one that is absent."""
    parts = [getattr(reduced, name) for name in _LARGE]
    for part in parts:
        if part is not None:
            file.write(np.ascontiguousarray(part[:, :].T, np.float32).data)
    return [(0, 0) if part is None else part.shape for part in parts]


def _stored(path: Path, shapes: Sequence[Sequence[int]]) -> dict[str, Any]:
    starts = accumulate((4 * height * width for height, width in shapes), initial=0)
    return {
        name: StoredRows(str(path), tuple(shape), start) if any(shape) else None
        for name, shape, start in zip(_LARGE, shapes, starts)
    }


def _write(folder: Path, reduced: Reduced) -> None:
    with (folder / _ROWS).open("wb") as rows, (folder / _FACTS).open("wb") as facts:
        whitening = reduced.whitening
        np.savez(
            facts,
            shapes=_write_rows(rows, reduced),
            counts=[reduced.max_rank, reduced.passed, reduced.kept_means],
            forward=whitening.forward,
            backward=whitening.backward,
            variances=[*whitening.variances, reduced.total_variance],
            **{name: getattr(reduced, name) for name in _SMALL},
        )
        for file in (rows, facts):  # an entry must survive a power cut
            file.flush()
            os.fsync(file.fileno())


def _read(entry: Path) -> Reduced:
    with (entry / _FACTS).open("rb") as file, np.load(file) as facts:
        shapes, variances = facts["shapes"], facts["variances"]
        if (entry / _ROWS).stat().st_size != 4 * shapes.prod(axis=1).sum():
            raise ValueError("the entry is incomplete")
        max_rank, passed, kept_means = facts["counts"].tolist()
        return Reduced(
            whitening=Whitening(facts["forward"], facts["backward"], variances[:-1]),
            max_rank=max_rank,
            passed=passed,
            total_variance=float(variances[-1]),
            kept_means=bool(kept_means),
            **_stored(entry / _ROWS, shapes.tolist()),
            **{name: facts[name] for name in _SMALL},
        )
