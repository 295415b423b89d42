"""Write a fitted cohort's maps, time courses and matrices."""

import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.algorithms.align import Components
from jbss_cli.algorithms.stack import Rows
from jbss_cli.io.hdf5 import open_file
from jbss_cli.io.spaces import Columns, component_names
from jbss_cli.io.table import write_numbers
from jbss_cli.linalg import Array
from jbss_cli.prepare.inputs import Subject
from jbss_cli.prepare.load import Region
from jbss_cli.prepare.reduce import Reduced
from jbss_cli.results import names
from jbss_cli.version import __version__

_MEAN_IMAGE_SUBJECTS = 50


@dataclass(frozen=True)
class FittedSubject:
    label: str
    whitened: Rows
    rotation: Array
    """N×P, for the whitened rows."""
    demixing: Array
    mixing: Array
    raw_demixing: Array
    volumes: Array
    features: Region | None
    """In the temporal domain, where the mixing matrix's rows lie."""

    @classmethod
    def of(
        cls, subject: Subject, reduced: Reduced, demixing: Array, features: Region | None
    ) -> "FittedSubject":
        rotation = demixing[:, : reduced.whitened.shape[0]]
        starts = np.cumsum([0, *(run.scan.n_volumes for run in subject.runs)])
        return cls(
            subject.label,
            reduced.whitened,
            rotation,
            *reduced.whitening.fold(rotation),
            rotation @ reduced.raw_forward[: rotation.shape[1]],
            np.concatenate([run.cleaner.kept + start for run, start in zip(subject.runs, starts)]),
            features,
        )

    @property
    def variance(self) -> float:
        """That the components explain together."""
        return float(np.square(self.mixing @ self.rotation).sum())


def write_subject(folder: Path, samples: Region, subject: FittedSubject) -> None:
    rotation = subject.rotation.astype(np.float32)
    maps = rotation @ subject.whitened[: rotation.shape[1], :]
    space = samples.space
    space.write(folder / names.subject_maps(subject.label, space.suffix), maps, samples.mask)
    columns = component_names(len(maps))
    write_numbers(folder / names.subject_mixing(subject.label), columns, subject.mixing)
    if subject.features and not isinstance(space := subject.features.space, Columns):
        path = folder / names.subject_mixing(subject.label, space.suffix)
        space.write(path, subject.mixing.T, subject.features.mask)


def write_group(folder: Path, samples: Region, components: Components) -> None:
    space = samples.space
    space.write(folder / names.group_maps(space.suffix), components.group_maps, samples.mask)
    if not isinstance(space, Columns):
        space.write_mask(folder / names.mask(space.suffix), samples.mask)


def write_decomposition(
    path: Path, subjects: Sequence[FittedSubject], arrays: dict[str, Any]
) -> None:
    with open_file(path, "w") as file:
        file.attrs["format_version"] = names.FORMAT_VERSION
        for name, values in arrays.items():
            file[name] = values
        for name in ("demixing", "mixing", "raw_demixing", "volumes"):
            group = file.create_group(name)
            for subject in subjects:
                group[subject.label] = getattr(subject, name)


def mean_image(subjects: Sequence[Subject], reduced: Sequence[Reduced]) -> Array:
    """The anatomy that the scans themselves show, from enough subjects to look at."""
    ordered = sorted(zip(subjects, reduced), key=lambda pair: pair[0].label)
    return np.mean([each.mean_image[:, :][0] for _, each in ordered[:_MEAN_IMAGE_SUBJECTS]], axis=0)


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(as_json(content) + "\n")


def as_json(content: object) -> str:
    return json.dumps(content, indent=2, allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "nibabel", "nilearn", "h5py")}
    return {"jbss": __version__, "python": platform.python_version(), **libraries}


def description() -> dict[str, Any]:
    return {
        "Name": "Joint blind source separation",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "jbss", "Version": __version__}],
    }
