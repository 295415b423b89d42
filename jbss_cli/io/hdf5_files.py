"""Opening and creating HDF5 files."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jbss_cli.linalg import Array

_UNDATED = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
_UNDATED.set_obj_track_times(False)
_IN_UTF8 = h5py.h5p.create(h5py.h5p.LINK_CREATE)
_IN_UTF8.set_char_encoding(h5py.h5t.CSET_UTF8)


def open_file(path: Path) -> Any:
    """HDF5's locks fail on network file systems, and nothing here writes a shared file."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
        return h5py.File(path, "r")  # the user has it open, and all handles must lock alike


@contextmanager
def create_file(path: Path) -> Iterator[Any]:
    """A full disk raises `OSError`, once the file is closed."""
    with _Shielded(path, "w+") as stream:
        try:
            with h5py.File(stream, "w") as file:
                yield file
        finally:
            if stream.failure:
                raise OSError(stream.failure.errno, stream.failure.strerror, str(path))


def as_text(names: Sequence[str]) -> Array:
    """Or h5py would work out the type of each."""
    return np.array(names, h5py.string_dtype())


def put_numbers(group: Any, name: str, values: Array) -> None:
    """As `group[name] = values`, whose checks take longer than writing a small array does."""
    values = np.ascontiguousarray(values)
    kind, space = h5py.h5t.py_create(values.dtype), h5py.h5s.create_simple(values.shape)
    stored = h5py.h5d.create(group.id, name.encode(), kind, space, _UNDATED, _IN_UTF8)
    stored.write(h5py.h5s.ALL, h5py.h5s.ALL, values, kind)


class _Shielded(io.FileIO):
    """Hides failed writes from HDF5, which crashes the process when it closes such a file."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left and not self.failure:
                left = left[super().write(left) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0
