"""Reduced subjects on disk: for cohorts that outgrow memory, for resuming and for clusters."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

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
_MEASURES = ("baselines", "run_variances", "dvars", "blank", "fingerprints", "missing", "half_axes")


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
class Cache:
    """A folder of entries, each of which appears whole by one rename. The first writer wins."""

    folder: Path
    durable: bool
    """Whether entries outlive this run, and so must survive a power cut."""

    def keep(self, key: str, compute: Callable[[], Reduced]) -> tuple[Reduced, bool]:
        """The entry, computed first if it is not there, and whether it was there."""
        entry = self.folder / key
        if entry.exists():
            try:
                return _read(entry), True
            except (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
                shutil.rmtree(entry, ignore_errors=True)
        reduced = compute()
        with temporary_folder(self.folder / "partial") as staging:
            self._write(staging, reduced)
            try:
                staging.rename(entry)
            except OSError:
                if not entry.exists():
                    raise
        return _read(entry), False

    def _write(self, folder: Path, reduced: Reduced) -> None:
        with (folder / _ROWS).open("wb") as rows, (folder / _FACTS).open("wb") as facts:
            for part in (reduced.whitened, reduced.mean_image, reduced.weights, reduced.halves):
                if part is not None:
                    rows.write(np.ascontiguousarray(part[:, :].T, np.float32).data)
            counts = [
                *reduced.whitened.shape, reduced.mean_image.shape[1], reduced.weights is not None,
                reduced.max_rank, reduced.passed, reduced.kept_means,
                0 if reduced.halves is None else reduced.halves.shape[0],
            ]  # fmt: skip
            whitening = reduced.whitening
            np.savez(
                facts,
                counts=counts,
                forward=whitening.forward,
                backward=whitening.backward,
                variances=np.append(whitening.variances, reduced.total_variance),
                raw_forward=reduced.raw_forward,
                dropped=reduced.dropped,
                **{name: getattr(reduced, name) for name in _MEASURES},
            )
            for file in (rows, facts) if self.durable else ():
                file.flush()
                os.fsync(file.fileno())


def _read(entry: Path) -> Reduced:
    with (entry / _FACTS).open("rb") as file, np.load(file) as facts:
        path, counts = entry / _ROWS, facts["counts"].tolist()
        height, width, n_means, weighted, max_rank, passed, kept_means, n_halves = counts
        ends = 4 * np.cumsum([height * width, n_means, weighted * width, n_halves * width])
        if path.stat().st_size != ends[-1]:
            raise ValueError("the entry is incomplete")
        variances = facts["variances"]
        return Reduced(
            StoredRows(str(path), (height, width), 0),
            StoredRows(str(path), (1, n_means), int(ends[0])),
            StoredRows(str(path), (1, width), int(ends[1])) if weighted else None,
            Whitening(facts["forward"], facts["backward"], variances[:-1]),
            facts["raw_forward"],
            facts["dropped"],
            max_rank,
            passed,
            float(variances[-1]),
            bool(kept_means),
            halves=StoredRows(str(path), (n_halves, width), int(ends[2])) if n_halves else None,
            **{name: facts[name] for name in _MEASURES},
        )
