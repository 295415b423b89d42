"""Columns that only count time. Taken for a parcel, one would dwarf all the others."""

import re
from collections.abc import Sequence

import numpy as np

from jbss_cli.io.table import tidy
from jbss_cli.linalg import Array

_FIRST = 10
_NAME = re.compile(
    r"(t|tr|index|frame|vol|volume|time|time_?point|onset|seconds)(_?[(\[]?(s|secs?|ms)[)\]]?)?"
)


def telling_rows(rows: Sequence[int]) -> list[int]:
    return [*rows[:-1][:_FIRST], rows[-1]]


def clocks(values: Array, rows: Sequence[int], names: Sequence[str]) -> Array:
    """For each column, from its values in the `telling_rows`.

    A clock that comes first, or is named as one, may start again for another run. Any other must
    keep its pace to the end, since signals that were interpolated rise evenly for a while too.
    """
    if len(rows) < 3:
        return np.zeros(values.shape[1], bool)
    with np.errstate(invalid="ignore"):
        paces = np.diff(values, axis=0) / np.diff(rows)[:, None]
        early, last = paces[:-1], paces[-1]
        rises = (early > 0).all(axis=0)
        is_even = (np.ptp(early, axis=0) <= 1e-3 * early.min(axis=0)) & (len(early) > 2)
        lasts = np.abs(last - early[0]) <= 1e-2 * early[0]
    lasts[0] = True
    found = rises & is_even & lasts
    for column in np.flatnonzero(rises).tolist() if names else ():
        found[column] |= bool(_NAME.fullmatch(tidy(names[column])))
    return found
