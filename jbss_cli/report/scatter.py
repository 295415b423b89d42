"""People's values against what was tested, as the coordinates that the template draws in SVG."""

from dataclasses import dataclass

import numpy as np

from jbss_cli.analysis.statistics.design import Design
from jbss_cli.linalg import Array

WIDTH, HEIGHT = 300, 130
_MOST_PEOPLE = 200
_COLOURS = ("#1659a8", "#d1600f", "#2b8a3e", "#8a3fb0", "#b02a37", "#6b7280")

type Point = tuple[int, int]


@dataclass(frozen=True)
class Scatter:
    dots: list[tuple[int, int, str]]
    joins: list[tuple[str, str]]
    """One person's dots, as a polyline, and its colour."""
    trends: list[tuple[Point, Point, str]]
    """Groups' means, or fitted slopes; neither is adjusted for covariates."""
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]
    x_label: str
    legend: list[tuple[str, str]]


def scatter(design: Design, values: Array) -> Scatter:
    """The repeated or numeric term runs across, and the other gives the colour."""
    ranked = sorted(
        zip(design.sample.terms, design.within), key=lambda t: (not t[1], bool(t[0].levels))
    )
    across, other = ranked[0][0], ranked[1][0] if len(ranked) > 1 else None
    x, person = design.term_values(across), design.model.person
    shade, legend = (x if across.levels and not any(design.within) else np.zeros(len(x), int)), []
    if other:
        shade, legend = design.term_values(other), [f"{other.name} {each}" for each in other.levels]
        if not other.levels:
            shade = (shade > np.median(shade)).astype(int)
            legend = [f"{other.name} {side} the median" for side in ("up to", "above")]
    colours = [_COLOURS[index % len(_COLOURS)] for index in range(shade.max() + 1)]

    left, right = (-0.5, len(across.levels) - 0.5) if across.levels else (x.min(), x.max())
    known = np.isfinite(values)
    low, high = values[known].min(), max(values[known].max(), values[known].min() + 1e-30)

    def place(u: float, v: float) -> Point:
        return round(WIDTH * (u - left) / (right - left)), round(HEIGHT * (high - v) / (high - low))

    centres = x.astype(float)
    if across.levels and other:
        centres += 0.7 * ((shade + 0.5) / len(colours) - 0.5)
    reach = 0.2 / len(legend or [0]) if across.levels else 0
    spots = centres + reach * ((person * 0.618) % 1 * 2 - 1)
    shown = person[:: max(1, design.model.n_people // _MOST_PEOPLE)]
    points = {
        row: place(spots[row], values[row])
        for row in np.flatnonzero(np.isin(person, shown) & known)
    }
    joins = [
        (" ".join("{},{}".format(*points[row]) for row in rows), colours[shade[rows[0]]])
        for each in np.unique(shown)
        if len(rows := np.flatnonzero((person == each) & known)) > 1
    ]
    trends = []
    for index, colour in enumerate(colours):
        own = (shade == index) & known
        if across.levels:
            for centre in np.unique(centres[own]):
                mean = values[own & (centres == centre)].mean()
                trends.append(
                    (place(centre - 1.4 * reach, mean), place(centre + 1.4 * reach, mean), colour)
                )
        elif own.any() and np.ptp(x[own]):
            line = np.polynomial.Polynomial.fit(x[own], values[own], 1)
            first, last = (place(end, line(end)) for end in (x[own].min(), x[own].max()))
            trends.append((first, last, colour))
    ticks = list(enumerate(across.levels)) or [(u, f"{u:.3g}") for u in np.linspace(left, right, 3)]
    return Scatter(
        [(*point, colours[shade[row]]) for row, point in points.items()],
        joins,
        trends,
        [(place(u, low)[0], text) for u, text in ticks],
        [(place(left, v)[1], f"{v:.3g}") for v in np.linspace(low, high, 3)],
        across.name,
        list(zip(legend, colours)),
    )
