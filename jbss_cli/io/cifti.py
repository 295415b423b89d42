"""CIFTI-2 dense time series, and dense scalars as masks or templates."""

from pathlib import Path
from typing import Any

import nibabel as nib

from jbss_cli.errors import DataError
from jbss_cli.io.raw import RawRows
from jbss_cli.io.scan import Scan, plausible_tr
from jbss_cli.io.spaces import Columns, Grayordinates, Space


def cifti_scan(path: Path, image: Any) -> Scan:
    series, features = (image.header.get_axis(axis) for axis in (0, image.ndim - 1))
    if image.ndim != 2 or not isinstance(series, nib.cifti2.SeriesAxis | nib.cifti2.ScalarAxis):
        raise DataError(f"{path}: this CIFTI file is not a time series. Give a .dtseries.nii.")
    space: Space
    if isinstance(features, nib.cifti2.BrainModelAxis):
        space = Grayordinates(features)
    else:
        space = Columns(len(features), tuple(map(str, getattr(features, "name", ()))))
    # CIFTI keeps each grayordinate's whole time course together.
    rows = RawRows.of_proxy(image.dataobj, space.size, len(series)).checked(path)
    tr = plausible_tr(series.step) if getattr(series, "unit", None) == "SECOND" else None
    return Scan(path, space, len(series), rows, (path,), by_volume=False, tr=tr)
