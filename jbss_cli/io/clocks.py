"""Columns that only count time or runs. Taken for a parcel, one would dwarf all the others."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from jbss_cli.linalg import Array

_FIRST, _LATER = 10, 5
_MOST = 4
_NAME = re.compile(
    r"(t|(tr|index|frame|scan|sample|vol|volume|onset|second|minute)s?)"
    r"([\W_]+(index|idx|number|num|nr|no|s|secs?|ms)\W*)?"
    r"|(\D*[\W_])?time(s|point|stamp)?([\W_]\D*)?",
    re.IGNORECASE,
)
_WHOSE = re.compile(
    r"(run|block|session|subject|participant)([\W_]*(id|num|number))?", re.IGNORECASE
)


def is_named_as_clock(name: str) -> bool:
    return bool(_NAME.fullmatch(name.strip()) or _WHOSE.fullmatch(name))


def clocks(read: Callable[[list[int]], Array], n_rows: int, names: Sequence[str] = ()) -> Array:
    """For each column, from as few rows as will tell.

    Signals rise evenly for a while too, if they are smooth or were interpolated. So a clock must
    also keep its pace to the end, or start again for another run, or be named as one.
    """
    rows = _telling(n_rows)
    values = read(rows.tolist())
    if np.isnan(values).all(axis=1).any():
        values = read(list(range(n_rows)))
        values = values[~np.isnan(values).all(axis=1)]
        rows = _telling(len(values))
        values = values[rows]
    if len(values) < 5:
        return np.zeros(values.shape[1], bool)
    with np.errstate(invalid="ignore"):
        paces = np.diff(values, axis=0) / np.diff(rows)[:, None]
        steps, later = paces[: _FIRST - 1], paces[_FIRST - 1 :]
        step = steps.min(axis=0)
        rises, unit = (step >= 0) & (steps > 0).any(axis=0), np.where(step > 0, step, np.nan)
        # Times jitter, and scrubbed rows leave gaps of whole steps.
        is_even = _are_whole(steps / unit, 0.1) | (steps.max(axis=0) <= 1.25 * unit)
        lasts = ((later >= 0.9 * step) & (later <= 5 * step)).all(axis=0) & (len(later) == _LATER)
        is_exact = np.ptp(steps, axis=0) <= 1e-3 * step
        restarts = is_exact & _are_whole((values - values[0]) / unit, 0.02)
        is_whole = _are_whole(values, 0)
    # Whole numbers all lie on a counter's ticks.
    restarts[1:] &= (values[0, 1:] == 0) | (values[0, 1:] == step[1:])
    found = rises & ((is_even & lasts) | restarts)
    named = np.zeros_like(found)
    for column in np.flatnonzero(rises | is_whole).tolist() if names else ():
        named[column] = (rises[column] and is_named_as_clock(names[column])) or (
            is_whole[column] and bool(_WHOSE.fullmatch(names[column]))
        )
    # More are signals that drift.
    return named | (found & (np.count_nonzero(found & ~named) <= _MOST))


def without_codes(courses: Array) -> Array:
    """Time points by parcels, with NaN for flags and labels among columns of fractions.

    They keep their place, since a flag that is all zeros cannot be told from a missing parcel.
    """
    is_code = ~((courses != courses.round()) & ~np.isnan(courses)).any(axis=0)
    if not 0 < 2 * np.count_nonzero(is_code) < len(is_code):
        return courses
    # A parcel of one voxel, or a median, may be whole too, but it keeps changing.
    whole = np.nan_to_num(courses[:, is_code])
    is_steady = 4 * np.count_nonzero(whole[1:] != whole[:-1], axis=0) < len(whole)
    is_code[is_code] = is_steady | np.isin(whole, (0, 1)).all(axis=0)
    return np.where(is_code, np.nan, courses)


def _are_whole(values: Array, tolerance: float) -> Array:
    return np.asarray((np.abs(values - values.round()) <= tolerance).all(axis=0))


def _telling(n_rows: int) -> Array:
    """The first rows, and a few from there to the end."""
    later = np.linspace(_FIRST - 1, n_rows - 1, _LATER + 1).astype(int)
    return np.intersect1d(np.r_[:_FIRST, later], np.arange(n_rows))
