"""NumPy's .npy files holding a matrix or a 4D array."""

import math
from pathlib import Path

from numpy.lib import format as npy_format

from jbss_cli.io.arrays import array_scan
from jbss_cli.io.raw import RawRows
from jbss_cli.io.scan import Hints, Scan

SUFFIXES = (".npy",)


def open_npy(path: Path, hints: Hints) -> list[Scan]:
    with path.open("rb") as file:
        old = npy_format.read_magic(file) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
        shape, column_major, dtype = read_header(file)
        stored = (shape[::-1] if column_major else shape) or (1,)
        rows = RawRows(path, file.tell(), dtype, stored[0], math.prod(stored[1:]))
    return [array_scan(path, shape, rows.checked(path), hints, column_major=column_major)]
