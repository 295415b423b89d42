"""Images that nibabel describes and we stream: NIfTI-1 and -2, Analyze pairs, AFNI and MGZ."""

import math
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from jbss_cli.errors import DataError
from jbss_cli.io.cifti import cifti_scan
from jbss_cli.io.raw import RawRows
from jbss_cli.io.scan import Hints, Scan, plausible_tr
from jbss_cli.io.spaces import Grid, Space, Surface

SUFFIXES = (
    ".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz", ".head", ".brik", ".brik.gz", ".mgz",
    ".mgh",
)  # fmt: skip

_SECONDS = {"msec": 1e-3, "usec": 1e-6}
_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
_FOLDED_FSAVERAGE = (27307, 1, 6)
_AFNI_MILLISECONDS = 77001
_AFNI_SPACE_CODES = {"TLRC": 3, "MNI": 4, "MNI_ANAT": 4}


def open_volumes(path: Path, hints: Hints) -> list[Scan]:
    if path.suffix.lower() == ".nii" and (cifti := cifti_scan(path)):
        return [cifti]
    image: Any = nib.load(path)
    space, n_volumes, tr = describe_image(path, image, hints)
    rows = RawRows.of_proxy(image.dataobj, n_volumes, space.size).checked(path)
    stored = (Path(holder.filename) for holder in image.file_map.values())
    files = (rows.path, *(file for file in stored if file != rows.path and file.exists()))
    return [Scan(path, space, n_volumes, rows, files, tr=tr)]


def describe_image(path: Path, image: Any, hints: Hints) -> tuple[Space, int, float | None]:
    """Its space, its number of volumes and its TR."""
    shape = (*map(int, image.shape), 1, 1)
    if sum(length > 1 for length in shape[3:]) > 1:
        raise DataError(f"{path}: shape {image.shape} has more than one axis beyond space.")
    size, n_volumes = math.prod(shape[:3]), math.prod(shape[3:])
    # FreeSurfer stores a surface as a row of voxels, folded if that is too long for NIfTI-1.
    is_surface = size == shape[0] > 1 or shape[:3] == _FOLDED_FSAVERAGE
    space = Surface.named(size, path) if is_surface else _grid(path, image, shape[:3], hints)
    return space, n_volumes, _header_tr(image.header) if n_volumes > 1 else None


def _grid(path: Path, image: Any, shape: tuple[int, ...], hints: Hints) -> Grid:
    header, affine = image.header, np.array(image.affine)
    if not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise DataError(f"{path}: the header's affine is degenerate. Repair its sform or qform.")
    if isinstance(header, nib.Nifti1Header):
        if header["sform_code"] and header["qform_code"]:
            if (
                hints.transform is None
                and np.linalg.det(affine) * np.linalg.det(header.get_qform()) < 0
            ):
                raise DataError(
                    f"{path}: its sform and qform disagree about left and right. Repair it, "
                    "or say which to believe with --transform sform or --transform qform."
                )
            affine = header.get_qform() if hints.transform == "qform" else affine
        affine[:3] *= _MILLIMETRES.get(header.get_xyzt_units()[0], 1)
        return Grid(shape, affine, int(header["sform_code"]), int(header["qform_code"]))
    space = getattr(header, "info", {}).get("TEMPLATE_SPACE", "")
    return Grid(shape, affine, _AFNI_SPACE_CODES.get(space, 2))


def _header_tr(header: Any) -> float | None:
    zooms = header.get_zooms()
    if isinstance(header, nib.Nifti1Header):
        unit = _SECONDS.get(header.get_xyzt_units()[1], 1)
    elif isinstance(header, nib.freesurfer.mghformat.MGHHeader):
        unit = 1e-3
    else:
        unit = (
            1e-3 if _AFNI_MILLISECONDS in getattr(header, "info", {}).get("TAXIS_NUMS", ()) else 1
        )
    return plausible_tr(zooms[3] * unit) if len(zooms) > 3 else None
