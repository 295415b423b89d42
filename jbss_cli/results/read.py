"""A saved result, read lazily."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.hdf5 import open_file
from jbss_cli.io.scan import damage_named
from jbss_cli.io.spaces import Columns, component_names
from jbss_cli.linalg import Array, spans
from jbss_cli.memory import available_memory
from jbss_cli.options import PathLike
from jbss_cli.prepare.load import Region, load
from jbss_cli.prepare.maps import open_maps
from jbss_cli.results import names
from jbss_cli.workers import Workers


class BySubject(Mapping[str, Any]):
    """From a subject's label to something that is read when it is asked for."""

    def __init__(self, labels: Sequence[str], read: Callable[[str], Any]) -> None:
        self._labels, self._read = dict.fromkeys(labels), read

    def __getitem__(self, label: str) -> Any:
        if label not in self._labels:
            raise KeyError(label)
        return self._read(label)

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    summary: dict[str, Any]

    @cached_property
    def labels(self) -> list[str]:
        return [subject["label"] for subject in self.summary["subjects"]]

    @property
    def component_names(self) -> list[str]:
        return component_names(self.summary["n_components"])

    @property
    def temporal(self) -> bool:
        return self.summary["options"]["domain"] == "temporal"

    @property
    def group_maps(self) -> Any:
        """A nibabel image, or an N×T array where the inputs were matrices."""
        return self._image(self.summary["group_components"])

    @cached_property
    def maps(self) -> BySubject:
        """Each subject's maps, like `group_maps`."""
        return BySubject(self.labels, lambda label: self._image(self._maps_name(label)))

    @cached_property
    def demixing(self) -> BySubject:
        """N×M."""
        return BySubject(self.labels, lambda label: self.array(f"demixing/{label}"))

    @cached_property
    def mixing(self) -> BySubject:
        """M×N, in the input's units."""
        return BySubject(self.labels, lambda label: self.array(f"mixing/{label}"))

    @cached_property
    def time_courses(self) -> BySubject:
        """Time points by components: the mixing, or in the temporal domain the sources."""
        return (
            BySubject(self.labels, lambda label: self.maps[label].T)
            if self.temporal
            else self.mixing
        )

    def array(self, name: str) -> Array:
        """A dataset of decomposition.h5."""
        return self.arrays([name])[0]

    def arrays(self, paths: Sequence[str]) -> list[Array]:
        path = self.folder / names.DECOMPOSITION
        with damage_named(path), open_file(path) as file:
            return [file[name][()] for name in paths]

    def of_all(self, group: str) -> list[Array]:
        """Every subject's `demixing`, `mixing`, `raw_demixing` or `volumes`, in input order."""
        return self.arrays([f"{group}/{label}" for label in self.labels])

    @cached_property
    def region(self) -> Region:
        """Where the samples lie."""
        mask, path = self.array("mask"), self.folder / self.summary["group_components"]
        if path.suffix != Columns.suffix:
            return Region(open_maps(path).space, mask)
        with damage_named(path), open_file(path) as file:
            labelled = tuple(file["names"].asstr()[()]) if "names" in file else ()
        return Region(Columns(len(mask), labelled), mask)

    @cached_property
    def group_matrix(self) -> Array:
        """The group maps over the samples, N×T."""
        return self._matrix(self.summary["group_components"])

    def matrix(self, label: str) -> Array:
        """A subject's maps over the samples, N×T."""
        return self._matrix(self._maps_name(label))

    def by_component(
        self, components: Sequence[int], workers: Workers, *, in_data_units: bool
    ) -> Iterator[Array]:
        """Each component's K×T maps in turn, holding as many at a time as memory allows."""
        shape = (len(self.labels), self.region.size)
        for span in spans(len(components), available_memory() // (16 * shape[0] * shape[1])):
            chosen = list(components[span])
            held = np.empty((len(chosen), *shape), np.float32)
            for index, maps in enumerate(workers.map(self.matrix, self.labels)):
                held[:, index] = maps[chosen]
            if in_data_units:
                held *= self.amplitudes.T[chosen, :, None]
            yield from held

    @cached_property
    def amplitudes(self) -> Array:
        """K×N: what turns a map of unit variance into the input's units."""
        return np.array([np.sqrt(np.square(each).mean(axis=0)) for each in self.of_all("mixing")])

    def _maps_name(self, label: str) -> str:
        return self.summary["subjects"][self.labels.index(label)]["components"]

    def _image(self, name: str) -> Any:
        path = self.folder / name
        with damage_named(path):
            if path.suffix != Columns.suffix:
                return nib.load(path)
            with open_file(path) as file:
                return file["components"][()]

    def _matrix(self, name: str) -> Array:
        if isinstance(self.region.space, Columns):
            return self._image(name).compress(self.region.mask, axis=1)
        return load(open_maps(self.folder / name), self.region)


def load_result(folder: PathLike) -> Result:
    """Open a result folder. Only its summary is read until something is asked for."""
    path = Path(folder) / names.SUMMARY
    if not (path.is_file() and (path.parent / names.DECOMPOSITION).is_file()):
        raise DataError(f"{folder}: not a result folder. Give the output of `jbss run`.")
    with damage_named(path):
        summary = json.loads(path.read_bytes())
        if summary["format_version"] > names.FORMAT_VERSION:
            raise DataError(f"{folder}: written by a later jbss. Upgrade to read it.")
    return Result(Path(folder).absolute(), summary)
