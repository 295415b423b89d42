"""A saved result, read lazily."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import nibabel as nib
import numpy as np

from jbss_cli.errors import DataError, UnknownSubjectError, UsageError, some
from jbss_cli.io.damage import damage_named
from jbss_cli.io.hdf5_files import open_file
from jbss_cli.io.maps import open_maps
from jbss_cli.io.regions import Region, load
from jbss_cli.io.spaces import Columns, component_names
from jbss_cli.linalg import Array
from jbss_cli.options import PathLike
from jbss_cli.plan.plan import Plan
from jbss_cli.plan.resolve import FixedRegion
from jbss_cli.results import names
from jbss_cli.results.correlations import ScvCorrelations
from jbss_cli.results.migrate import from_version_1
from jbss_cli.results.record import Record


class BySubject(Mapping[str, Any]):
    """From a subject's label, or an unambiguous part of it, to what is read when asked for."""

    def __init__(
        self, labels: Sequence[str], read: Callable[[str], Any], label_for: Callable[[str], str]
    ) -> None:
        self._labels, self._read, self._label_for = dict.fromkeys(labels), read, label_for

    def __getitem__(self, name: str) -> Any:
        if (label := self._label_for(name)) not in self._labels:
            raise KeyError(name)
        return self._read(label)

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)


@dataclass(frozen=True)
class Stamp:
    """Of summary.json, which no two runs write alike."""

    status: tuple[int, ...]
    digest: bytes

    @classmethod
    def read(cls, path: Path) -> tuple[Stamp, bytes]:
        status, content = _status(path), path.read_bytes()
        return cls(status, hashlib.sha256(content).digest()), content

    def fits(self, path: Path) -> bool:
        return _status(path) == self.status or Stamp.read(path)[0].digest == self.digest


def _status(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    record: Record = field(repr=False)
    summary: dict[str, Any] = field(default_factory=dict, repr=False)
    """summary.json as it was saved."""
    stamp: Stamp | None = field(default=None, repr=False)
    """None while the folder is still being written."""

    def check_current(self) -> None:
        """Files are read when asked for, and must not come from another run than the record."""
        with damage_named(path := self.folder / names.SUMMARY):
            if self.stamp and not self.stamp.fits(path):
                raise DataError(
                    f"{self.folder}: was replaced by another result after it was opened. Start "
                    "again from the new one."
                )

    @property
    def identity(self) -> dict[str, str | None]:
        """For the summary of what is derived from it."""
        digest = self.stamp.digest.hex() if self.stamp else None
        return {"result": str(self.folder), "result_digest": digest}

    @property
    def plan(self) -> Plan:
        return self.record.plan

    @cached_property
    def labels(self) -> list[str]:
        return self.plan.labels

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @property
    def component_names(self) -> list[str]:
        return component_names(self.record.n_components)

    @property
    def temporal(self) -> bool:
        return self.plan.reading.temporal

    @property
    def group_maps(self) -> Any:
        """A nibabel image, or an N×T array where the inputs were matrices."""
        return self._image(self.record.group_components)

    @cached_property
    def maps(self) -> BySubject:
        """Each subject's maps, like `group_maps`."""
        return self._by_subject(lambda label: self._image(self._maps_name(label)))

    @cached_property
    def personal(self) -> BySubject:
        """Each subject's personal maps, like `maps`; empty without `--personalise`."""
        paths = {each.label: each.personal for each in self.record.subjects if each.personal}
        return BySubject(list(paths), lambda label: self._image(paths[label]), self.label_for)

    @cached_property
    def demixing(self) -> BySubject:
        """N×M."""
        return self._by_subject(lambda label: self.array(f"demixing/{label}"))

    @cached_property
    def mixing(self) -> BySubject:
        """M×N, in the input's units."""
        return self._by_subject(lambda label: self.array(f"mixing/{label}"))

    @cached_property
    def time_courses(self) -> BySubject:
        """Time points by components: the mixing, or in the temporal domain the sources."""
        return self._by_subject(lambda label: self.maps[label].T) if self.temporal else self.mixing

    @cached_property
    def times(self) -> BySubject:
        """Of each row of the time courses, in seconds since its run began; NaN without a TR."""
        return self._by_subject(lambda label: self.plan.subjects[self._positions[label]].times)

    def label_for(self, name: str) -> str:
        """The subject whom a label, or an unambiguous part such as `sub-01`, stands for."""
        if name in self._positions:
            return name
        parts = set(str(name).split("_"))
        found = [label for label in self.labels if parts <= set(label.split("_"))]
        if len(found) != 1:
            problem = "could be any of" if found else "is no subject. There are"
            raise UnknownSubjectError(f"'{name}' {problem}: {some(found or self.labels)}.")
        return found[0]

    @cached_property
    def mixing_maps(self) -> dict[str, Path]:
        """In the temporal domain, each subject's file of spatial maps, if all have one."""
        for suffix in names.MAP_SUFFIXES:
            paths = {own: self._path(names.subject_mixing(own, suffix)) for own in self.labels}
            if all(path.exists() for path in paths.values()):
                return paths
        return {}

    def array(self, name: str) -> Array:
        """A dataset of decomposition.h5."""
        if name == names.ALL_PAIRS and not self.has_array(name):
            return self.scv_correlations[:]
        return self.arrays([name])[0]

    def has_array(self, name: str) -> bool:
        with damage_named(path := self._path(names.DECOMPOSITION)), open_file(path) as file:
            return name in file

    @cached_property
    def scv_correlations(self) -> Array | ScvCorrelations:
        """N×K×K, between subjects' maps. In a large study, only what is indexed is computed."""
        is_saved = self.has_array(names.ALL_PAIRS)
        return self.array(names.ALL_PAIRS) if is_saved else ScvCorrelations(self)

    def arrays(self, paths: Sequence[str]) -> list[Array]:
        path = self._path(names.DECOMPOSITION)
        with damage_named(path), open_file(path) as file:
            return [file[name][()] for name in paths]

    def of_all(self, group: str) -> list[Array]:
        """Every subject's `demixing`, `mixing`, `raw_demixing` or `volumes`, in input order."""
        return self.arrays([f"{group}/{label}" for label in self.labels])

    @cached_property
    def missing(self) -> list[Array]:
        """For each subject, the samples that they lack; their maps are zero there."""
        with damage_named(path := self._path(names.DECOMPOSITION)), open_file(path) as file:
            saved = file.get("missing", {})
            return [
                saved[label][()] if label in saved else np.zeros(0, int) for label in self.labels
            ]

    @cached_property
    def region(self) -> Region:
        """Where the samples lie."""
        mask, path = self.array("mask"), self._path(self.record.group_components)
        if path.suffix != Columns.suffix:
            return Region(open_maps(path).space, mask)
        with damage_named(path), open_file(path) as file:
            labelled = tuple(file["names"].asstr()[()]) if "names" in file else ()
        return Region(Columns(len(mask), labelled), mask)

    @property
    def fixed_region(self) -> FixedRegion | None:
        """For reading scans as the originals were read; the temporal domain has none in common."""
        if self.temporal:
            return None
        read = Region(self.region.space, self.array("read_mask"))
        return FixedRegion(read, self.region.mask, self.plan.geometry.template)

    @cached_property
    def group_matrix(self) -> Array:
        """The group maps over the samples, N×T."""
        return self._matrix(self.record.group_components)

    def matrix(self, label: str) -> Array:
        """A subject's maps over the samples, N×T."""
        return self._matrix(self._maps_name(label))

    def best_matrix(self, label: str) -> Array:
        """Like `matrix`, of the personal maps if there are any."""
        saved = self.record.subjects[self._positions[label]]
        return self._matrix(saved.personal or saved.components)

    @cached_property
    def amplitudes(self) -> Array:
        """K×N: what turns a map of unit variance into the input's units."""
        return np.array([np.sqrt(np.square(each).mean(axis=0)) for each in self.of_all("mixing")])

    def _by_subject(self, read: Callable[[str], Any]) -> BySubject:
        return BySubject(self.labels, read, self.label_for)

    def _path(self, name: str) -> Path:
        self.check_current()
        return self.folder / name

    def _maps_name(self, label: str) -> str:
        return self.record.subjects[self._positions[label]].components

    def _image(self, name: str) -> Any:
        path = self._path(name)
        with damage_named(path):
            if path.suffix != Columns.suffix:
                return nib.load(path)
            with open_file(path) as file:
                return file["components"][()]

    def _matrix(self, name: str) -> Array:
        if isinstance(self.region.space, Columns):
            return self._image(name).compress(self.region.mask, axis=1)
        return load(open_maps(self._path(name)), self.region)


def load_result(folder: PathLike) -> Result:
    """Open a result folder. Only its summary is read until something is asked for."""
    if not isinstance(folder, str | os.PathLike):
        raise UsageError(f"Give a result or its folder, not a {type(folder).__name__}.")
    path = Path(folder) / names.SUMMARY
    if not (path.is_file() and (path.parent / names.DECOMPOSITION).is_file()):
        raise DataError(f"{folder}: not a result folder. Give the output of `jbss run`.")
    with damage_named(path):
        stamp, content = Stamp.read(path)
        current = summary = json.loads(content)
        if summary["format_version"] > names.FORMAT_VERSION:
            raise DataError(f"{folder}: written by a later jbss. Upgrade to read it.")
        if summary["format_version"] == 1:
            current = from_version_1(summary, path.parent)
        return Result(Path(folder).absolute(), msgspec.convert(current, Record), summary, stamp)


def as_result(result: Result | PathLike) -> Result:
    return result if isinstance(result, Result) else load_result(result)
