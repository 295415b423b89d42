"""The user's own templates: maps, or an atlas of labels."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from jbss_cli.analysis.naming.evidence import energy_shares
from jbss_cli.analysis.naming.verdict import LEAD, Match
from jbss_cli.errors import DataError
from jbss_cli.io.damage import damage_named
from jbss_cli.io.maps import open_maps, read_label_image, read_maps
from jbss_cli.io.regions import Region
from jbss_cli.io.table import read_table
from jbss_cli.io.text import read_lines
from jbss_cli.linalg import Array, correlate
from jbss_cli.options import Guides, PathLike

_NAME_COLUMNS = ("name", "label", "network")
_GOOD, _GOOD_INSIDE = 0.4, 0.25
_MOST_LABELS = 2000
_NUMBERED = re.compile(r"(\d+)\s+([^\t]+?)(?:(?:\s+\d+){3,4})?")
"""An index, a name, and perhaps a colour."""
_PLACEHOLDER = re.compile(r"(component_|#|map ?)?\d*", re.IGNORECASE)


@dataclass(frozen=True)
class Templates:
    path: PathLike
    numbers: list[int]
    """Of the maps from one, or the atlas's labels."""
    is_atlas: bool
    names: dict[int, str]
    """By number. Some may have none."""

    @classmethod
    def read(cls, guides: Guides) -> Templates | None:
        path, table = guides.templates, guides.template_labels
        if path is None:
            return None
        labels = _atlas_labels(path)
        numbers = labels or list(range(1, open_maps(path).n_volumes + 1))
        names = _read_names(Path(table), numbers) if table else names_inside(path)
        return cls(path, numbers, bool(labels), names)

    def match(self, maps: Array, region: Region, samples: slice) -> list[Match]:
        """Each map's best. Several may share one, as the parts of a network do."""
        if self.is_atlas:
            labels, maps = (
                read_label_image(self.path, region.space)[region.mask][samples],
                maps[:, samples],
            )
            parcels = (labels == np.array(self.numbers)[:, None]).astype(np.float32)
            sizes, within = correlate(np.maximum(maps, 0), parcels), energy_shares(maps) @ parcels.T
            # A component may fill a small part of a large label, and then correlates little.
            good = (sizes >= _GOOD_INSIDE) & (2 * within > within.sum(axis=1, keepdims=True))
            good &= sizes - np.sort(sizes, axis=1)[:, -2:-1] >= LEAD
            good |= sizes >= _GOOD
        else:
            sizes = np.abs(correlate(maps, read_maps(self.path, region.space)[:, region.mask]))
            good = sizes >= _GOOD
        return [
            Match(
                self.names.get(self.numbers[t]),
                float(sizes[n, t]),
                bool(good[n, t]),
                self.numbers[t],
            )
            for n, t in enumerate(sizes.argmax(axis=1))
        ]


def _atlas_labels(path: PathLike) -> list[int]:
    """If the file is one image of several whole numbers."""
    scan = open_maps(path)
    if scan.n_volumes > 1:
        return []
    values = np.unique(read_maps(path, scan.space))
    labels = values[values != 0]
    is_atlas = 1 < len(labels) <= _MOST_LABELS and (labels > 0).all() and not (labels % 1).any()
    return labels.astype(int).tolist() if is_atlas else []


def names_inside(path: PathLike) -> dict[int, str]:
    """Those that a CIFTI or GIFTI file gives its maps or labels, unless they only count them."""
    name = Path(path).name.lower()
    if not name.endswith((".dscalar.nii", ".dlabel.nii", ".gii")):
        return {}
    with damage_named(Path(path)):
        image: Any = nib.load(path)
        if name.endswith(".gii"):
            found = image.labeltable.get_labels_as_dict() or {
                number: each.meta.get("Name", "") for number, each in enumerate(image.darrays, 1)
            }
        elif hasattr(axis := image.header.get_axis(0), "label"):
            found = {key: label for key, (label, _) in axis.label[0].items()}
        else:
            found = dict(enumerate(getattr(axis, "name", ()), 1))
    return {
        int(k): str(text) for k, text in found.items() if not _PLACEHOLDER.fullmatch(text or "")
    }


def _read_names(path: Path, numbers: list[int]) -> dict[int, str]:
    """A table with `index` and `name` columns, a FreeSurfer lookup table, or one name a line."""
    lines = read_lines(path)
    numbered = [_NUMBERED.fullmatch(line.strip()) for line in lines if not line.startswith("#")]
    if numbered and all(numbered):
        return _by_index(path, {int(each[1]): each[2] for each in numbered if each}, numbers)
    plain = not any(mark in line for line in lines for mark in "\t,;")
    if plain and (names := _in_order(lines, numbers)):
        return names
    table = read_table(path)
    column = next(
        (found for name in _NAME_COLUMNS if (found := table.find(name)) is not None), None
    )
    if plain and column is None:
        raise DataError(f"{path}: {len(lines)} names for {len(numbers)} templates.")
    texts = table.text(table.index("name") if column is None else column)
    if table.find("index") is None:
        if names := _in_order(texts, numbers):
            return names
        raise DataError(f"{path}: {len(texts)} names for {len(numbers)} maps. Add an index column.")
    indices = table.numbers([table.index("index")])[:, 0]
    return _by_index(path, dict(zip(indices.tolist(), texts)), numbers)


def _by_index(path: Path, names: dict[Any, str], numbers: list[int]) -> dict[int, str]:
    indices = np.array(list(names))
    # An atlas's table may list its background, and labels that the image lacks.
    counts_from_zero = indices.min() == 0 and indices.max() < numbers[-1]
    if counts_from_zero or (indices % 1).any() or not np.isin(indices, numbers).any():
        raise DataError(
            f"{path}: index must count the {len(numbers)} maps from 1, or be the atlas's labels."
        )
    return {int(index): name for index, name in names.items()}


def _in_order(names: list[str], numbers: list[int]) -> dict[int, str] | None:
    if len(names) == numbers[-1]:
        return dict(enumerate(names, start=1))
    return dict(zip(numbers, names)) if len(names) == len(numbers) else None
