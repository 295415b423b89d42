"""Columns that only count time. Taken for a parcel, one would dwarf all the others."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from jbss_cli.linalg import Array

_FIRST, _LATER = 10, 5
_MOST = 4
_NAME = re.compile(
    r"(t|tr|index|frame|scan|vol|volume|onset|seconds)([\W_]+(index|s|secs?|ms)\W*)?"
    r"|(\D*[\W_])?time(s|point|stamp)?([\W_]\D*)?",
    re.IGNORECASE,
)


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
        step = np.sort(steps, axis=0)[len(steps) // 2]
        rises = (steps >= 0).all(axis=0) & (step > 0)
        # Times jitter, and scrubbed rows leave gaps.
        is_even = (np.abs(steps - step) <= 0.05 * step).mean(axis=0) > 0.6
        lasts = ((later >= 0.9 * step) & (later <= 5 * step)).all(axis=0) & (len(later) == _LATER)
        is_exact = np.ptp(steps, axis=0) <= 1e-3 * step
        ticks = (values - values[0]) / np.where(rises, step, 1)
        restarts = is_exact & (np.abs(ticks - ticks.round()) < 0.02).all(axis=0)
    # Whole numbers all lie on a counter's ticks.
    restarts[1:] &= (values[0, 1:] == 0) | (values[0, 1:] == step[1:])
    found = rises & ((is_even & lasts) | restarts)
    found &= found.sum() <= _MOST  # more are signals that drift
    for column in np.flatnonzero(rises).tolist() if names else ():
        found[column] |= bool(_NAME.fullmatch(names[column].strip()))
    return found


def _telling(n_rows: int) -> Array:
    """The first rows, and a few from there to the end."""
    later = np.linspace(_FIRST - 1, n_rows - 1, _LATER + 1).astype(int)
    return np.intersect1d(np.r_[:_FIRST, later], np.arange(n_rows))
