"""Line charts, as the coordinates that the template draws in SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jbss_cli.io.regions import Region
from jbss_cli.linalg import Array, spans
from jbss_cli.plan.plan import Subject

WIDTH, HEIGHT = 1000, 100
_MOST_POINTS = 1000

type Tick = tuple[float, str]
"""Per cent along an axis, and the text."""
type Section = tuple[float, float, str]
"""A named stretch of the x axis: its start and width in per cent, and the name."""


@dataclass(frozen=True)
class Curve:
    lines: list[tuple[Array, Array]]
    """The x and y of each unbroken stretch."""
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    x_label: str
    y_label: str
    sections: Sequence[Section] = ()

    @property
    def polylines(self) -> list[str]:
        drawn = []
        for x, y in self.lines:
            across, down = WIDTH * _share(x, self.x_range), HEIGHT * (1 - _share(y, self.y_range))
            points = [f"{u:.0f},{v:.1f}" for u, v in zip(across.tolist(), down.tolist())]
            drawn.append(" ".join(points * (2 if len(points) == 1 else 1)))
        return drawn

    @property
    def x_ticks(self) -> list[Tick]:
        return _ticks(self.x_range, 5)

    @property
    def y_ticks(self) -> list[Tick]:
        return _ticks(self.y_range, 3)


def curve(
    values: Array,
    x_label: str,
    y_label: str,
    x: Array | None = None,
    *,
    breaks: Sequence[int] = (),
    y_range: tuple[float, float] | None = None,
    sections: Sequence[Section] = (),
) -> Curve:
    """`breaks` are the points that no line joins to the one before."""
    x = np.arange(1, len(values) + 1) if x is None else x
    width = -(-2 * len(values) // _MOST_POINTS)
    lines = []
    for own_x, own in zip(np.split(x, breaks), np.split(values, breaks)):
        kept = _extremes(own, width) if len(values) > _MOST_POINTS else slice(None)
        lines.append((own_x[kept], own[kept]))
    y_range = y_range or (float(values.min()), float(values.max()))
    return Curve(lines, (float(x[0]), float(x[-1])), y_range, x_label, y_label, sections)


def time_course(values: Array, subject: Subject, y_label: str) -> Curve:
    """At each volume's own time, with gaps where volumes were removed. Runs follow each other."""
    has_tr = all(run.tr for run in subject.runs)
    steps = [run.tr if has_tr and run.tr else 1.0 for run in subject.runs]
    starts = np.cumsum([0, *(run.n_volumes * step for run, step in zip(subject.runs, steps))])
    times = [start + run.kept * step for run, start, step in zip(subject.runs, starts, steps)]
    gaps = np.concatenate([np.diff(run.kept, prepend=-2) > 1 for run in subject.runs])
    label = "seconds" if has_tr else "volume, from 0"
    label += ", runs end to end" * (len(subject.runs) > 1)
    return curve(
        values, label, y_label, np.concatenate(times), breaks=np.flatnonzero(gaps)[1:].tolist()
    )


def _extremes(values: Array, width: int) -> Array:
    """The ends, and each stretch's lowest and highest point in their true places."""
    found = [
        span.start + pick(values[span])
        for span in spans(len(values), width)
        for pick in (np.argmin, np.argmax)
    ]
    return np.unique([0, *found, len(values) - 1])


def _share(values: Array, limits: tuple[float, float]) -> Array:
    low, high = limits
    return (values - low) / (high - low) if high > low else np.full(len(values), 0.5)


def _ticks(limits: tuple[float, float], count: int) -> list[Tick]:
    """Round numbers, about `count` of them."""
    low, high = limits
    if high <= low:
        return [(50, f"{low:.4g}")]
    rough = (high - low) / count
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[np.abs(np.log(steps / rough)).argmin()]
    values = step * np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) + 0.0
    return [
        (round(100 * at, 2), f"{v:,.8g}") for at, v in zip(_share(values, limits).tolist(), values)
    ]


def structures(region: Region) -> list[Section]:
    """Where the cortices and the rest lie along a CIFTI map's masked grayordinates."""
    if (parts := region.space.parts()) is None:
        return []
    names = parts[region.mask]
    starts = [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1).tolist(), len(names)]
    return [
        (100 * start / len(names), 100 * (stop - start) / len(names), str(names[start]))
        for start, stop in pairwise(starts)
    ]
