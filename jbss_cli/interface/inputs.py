"""From what nilearn's users hold to paths: images, maskers, arrays and DataFrames."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import nibabel as nib
import numpy as np

from jbss_cli.errors import UsageError
from jbss_cli.interface.empty import check_filled
from jbss_cli.io.formats import stem
from jbss_cli.io.held import UNLABELLED, Holder
from jbss_cli.io.objects import is_image
from jbss_cli.linalg import Array
from jbss_cli.options import PathLike, absolute

if TYPE_CHECKING:
    from nilearn.surface import SurfaceImage
    from pandas import DataFrame


class Masker(Protocol):
    mask_img_: Any


type ImageLike = PathLike | nib.filebasedimages.FileBasedImage | SurfaceImage | Array
type MaskLike = ImageLike | Masker
type TableLike = PathLike | DataFrame
type Scans = Iterable[ImageLike | DataFrame] | Mapping[str, Any] | ImageLike
type Confounds = Iterable[TableLike | Array] | TableLike

_MASKER_STEPS = {"smoothing_fwhm": "smooth", "t_r": "tr"} | {
    name: name for name in ("detrend", "high_pass", "low_pass")
}


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_frame(value: object) -> bool:
    """Without importing pandas, which commands on files may never need."""
    return hasattr(value, "to_csv")


def _wrong(name: str, wanted: str, value: object) -> UsageError:
    return UsageError(f"{name} takes {wanted}, not a {type(value).__name__}.")


def _path(value: Any, name: str, holder: Holder) -> Any:
    if not _is_path(value):
        raise _wrong(name, "a path", value)
    return value


def _checked(value: Any, name: str) -> Any:
    """An image or an array."""
    if isinstance(value, np.ndarray):
        if value.ndim not in (2, 4) or not value.size:
            raise UsageError(
                f"{name} is an array of shape {value.shape}. Give a matrix, or an image, which "
                "says where its voxels lie."
            )
        return np.ma.filled(value, 0)
    if not is_image(value):
        raise _wrong(name, "a path, an image or an array", value)
    if getattr(value, "affine", True) is None:
        raise UsageError(f"{name} is an image without an affine. Give it one.")
    # nilearn's get_data hands out this copy, and its maskers then see what is done to it.
    cached = getattr(value, "_data_cache", None) if hasattr(value, "affine") else None
    if cached is None or np.array_equal(cached, value.dataobj, equal_nan=True):
        return value
    return type(value)(cached, value.affine, value.header, file_map=value.file_map)


def _image(value: Any, name: str, holder: Holder) -> Any:
    if _is_path(value):
        return value
    value = _checked(value, name)
    if not (file := hasattr(value, "get_filename") and value.get_filename()):
        return holder.hold(value, name)
    if _is_as_saved(value, file):
        return file
    # Under its file's folders and name, from which its label comes.
    saved = Path(absolute(file))
    return holder.hold(value, str(Path(*saved.parts[1:-1], stem(saved))))


def _is_as_saved(image: Any, file: str) -> bool:
    """If so the file is read: it streams, has its sidecars, and can be read again later."""
    if getattr(getattr(image, "dataobj", None), "file_like", None) == file:
        with suppress(OSError):
            saved: Any = nib.load(file)
            now, then = (getattr(each, "affine", 0) for each in (image, saved))
            return bool(image.header == saved.header and np.array_equal(now, then))
    return False


def _maps(value: Any, name: str, holder: Holder) -> Any:
    # A folder's images are read as volumes, and Path("") is the current folder.
    if isinstance(value, Path) and value == Path():
        raise UsageError(f"{name} is given an empty path. Name an image, or leave it out.")
    return _image(value, name, holder)


def _mask(value: Any, name: str, holder: Holder) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 1:
        value = value[None]
    if not hasattr(value, "mask_img"):
        return _maps(value, name, holder)
    if any(hasattr(value, each) for each in ("labels_img", "maps_img", "seeds")):
        raise _wrong(name, "a masker of voxels, such as NiftiMasker", value)
    if (image := getattr(value, "mask_img_", value.mask_img)) is None:
        raise UsageError(f"{name} is a masker that has no mask yet. Fit it first.")
    if steps := [ours for its, ours in _MASKER_STEPS.items() if getattr(value, its, None)]:
        logging.getLogger("jbss_cli").warning(
            "Only the masker's mask is used. For its other settings, give %s.", ", ".join(steps)
        )
    return _image(image, name, holder)


def _numbered(values: Any, name: str, is_one: bool, word: str) -> list[tuple[Any, str]]:
    if not is_one and (isinstance(values, Mapping) or not isinstance(values, Iterable)):
        raise _wrong(name, "a list with an entry for each scan", values)
    items = [values] if is_one else list(values)
    digits = max(2, len(str(len(items))))
    return [(item, f"{word}-{number:0{digits}d}") for number, item in enumerate(items, 1)]


def _is_single(value: Any) -> bool:
    """Paths, tables and matrices can be iterated over, but are not lists of inputs."""
    if isinstance(value, np.ndarray):
        return value.ndim in (2, 4) and value.dtype.kind not in "OU"
    is_table = _is_frame(value) and value.ndim == 2
    return _is_path(value) or is_table or is_image(value)


def _scans(values: Any, name: str, holder: Holder) -> list[Any]:
    if isinstance(values, Mapping):
        return [_labelled(item, str(label), holder) for label, item in values.items()]
    return [
        holder.hold(item, own) if _is_frame(item) else _image(item, own, holder)
        for item, own in _numbered(values, name, _is_single(values), UNLABELLED)
    ]


def _labelled(value: Any, label: str, holder: Holder) -> Path:
    if not re.fullmatch(r"\w[\w .+-]*", label):
        raise UsageError(f"'{label}' cannot name a subject's files. Use a label such as sub-01.")
    if _is_path(value):
        raise UsageError(f"{value}: a file is labelled by its name. Give files as a list.")
    if _is_frame(value):
        return holder.hold(value, label)
    return holder.hold(_checked(value, label), label)


def _table(value: Any, name: str, holder: Holder) -> Any:
    if _is_path(value):
        return value
    if not _is_frame(value):
        raise _wrong(name, "a path or a DataFrame", value)
    # Row numbers say nothing, but any other index may be the identifiers.
    index = value.index
    says_who = any(index.names) or index.dtype.kind not in "iu"
    repeats = value.ndim == 2 and all(each in value.columns for each in index.names)
    text = value.to_csv(sep="\t", na_rep="n/a", index=says_who and not repeats)
    return holder.hold(text, name)


def _confounds(values: Any, name: str, holder: Holder) -> list[Any]:
    def one(value: Any, name: str) -> Any:
        if _is_path(value):
            return value
        if not (_is_frame(value) or (isinstance(value, np.ndarray) and value.ndim in (1, 2))):
            raise _wrong(name, "a path, a DataFrame or a matrix", value)
        from pandas import DataFrame

        frame = DataFrame(value).reset_index(drop=True)
        # As text, True would make a column of remarks, and a numbered heading a row of data.
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("bool"), float))
        frame = frame.rename(columns=lambda each: each if isinstance(each, str) else f"c{each}")
        return _table(frame, name, holder)

    return [one(*each) for each in _numbered(values, name, _is_single(values), name)]


def _names(value: Any, name: str, holder: Holder) -> Any:
    if isinstance(value, list | tuple):
        from pandas import DataFrame

        value = DataFrame({"index": range(1, len(value) + 1), "name": value})
    return _table(value, name, holder)


class Input(NamedTuple):
    annotation: str
    as_paths: Callable[[Any, str, Holder], Any]


INPUTS = {
    "files": Input("Scans", _scans),
    "mask": Input("MaskLike", _mask),
    "confounds": Input("Confounds", _confounds),
    "events": Input("Sequence[TableLike] | TableLike", _confounds),
    "template_labels": Input("TableLike | Sequence[str]", _names),
    **dict.fromkeys(("reference", "templates", "sources"), Input("ImageLike", _maps)),
    **dict.fromkeys(("participants", "features"), Input("TableLike", _table)),
    **dict.fromkeys(("output", "derivatives", "truth", "work_dir"), Input("PathLike", _path)),
}
"""By the name of the argument, in whichever function."""


def as_paths(arguments: Mapping[str, Any], holder: Holder) -> dict[str, Any]:
    """The arguments, with a path for each input that is in memory."""
    converted = {}
    for name, value in arguments.items():
        if name in INPUTS and (value is not None or name == "files"):
            value = INPUTS[name].as_paths(value, name, holder)
        converted[name] = list(value) if isinstance(value, Iterator) else value
        check_filled(name, converted[name])
    return converted
