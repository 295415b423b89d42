"""Figures for a paper: maps on a brain, or the connectivity matrix."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from jbss_cli.linalg import Array
from jbss_cli.report.curves import Curve
from jbss_cli.report.painter import Views
from jbss_cli.report.pixels import HEAT, Picture, Scale

_WIDTH = 7.0
"""Inches: two columns of a journal."""
_TITLE, _CAPTION, _GAP, _BAR, _CURVE = 0.19, 0.11, 0.06, 0.55, 1.35
_TALLEST = 2.2
_STYLE = {
    "font.size": 7, "text.parse_math": False, "pdf.fonttype": 42, "svg.fonttype": "none",
    "savefig.dpi": 300, "savefig.facecolor": "white", "axes.linewidth": 0.5,
}  # fmt: skip


@dataclass(frozen=True)
class Panel:
    title: str
    views: Views


def save_panels(
    path: Path,
    panels: Sequence[Panel],
    columns: int,
    scale: Scale | None,
    unit: str,
    *,
    signed: bool = True,
) -> None:
    """In a grid, above one colour bar; without a `scale`, nothing was coloured."""
    cell = (_WIDTH - _GAP * (columns + 1)) / columns
    rows = [panels[first : first + columns] for first in range(0, len(panels), columns)]
    heights = [max(_height(each, cell) + _TITLE * bool(each.title) for each in row) for row in rows]
    has_bar = any(isinstance(panel.views[0], Picture) for panel in panels)
    total = sum(heights) + _GAP + _BAR * has_bar
    with rc_context(_STYLE):
        figure = Figure(figsize=(_WIDTH, total))

        def place(left: float, bottom: float, width: float, height: float) -> Axes:
            return figure.add_axes((left / _WIDTH, bottom / total, width / _WIDTH, height / total))

        for row, bottom in zip(rows, total - np.cumsum(heights)):
            for index, panel in enumerate(row):
                left, height = _GAP + index * (cell + _GAP), _height(panel, cell)
                figure.text(left / _WIDTH, (bottom + height + 0.04) / total, panel.title)
                if isinstance(first := panel.views[0], Curve):
                    _plot(place(left + 0.45, bottom + 0.35, cell - 0.55, height - 0.4), first)
                else:
                    _show(place(left, bottom, cell, height), _pictures(panel), cell, height)
        if has_bar and scale:
            _colour_bar(figure, place(_WIDTH / 2 - 1.25, 0.38, 2.5, 0.1), scale, unit, signed)
        elif has_bar:
            figure.text(0.5, 0.3 / total, unit, ha="center")
        _save(figure, path)


def save_matrix(path: Path, values: Array, titles: Sequence[str], unit: str) -> None:
    values = np.where(np.eye(len(values), dtype=bool), np.nan, values)
    reach = min(1, np.ceil(10 * np.nanmax(np.abs(values))) / 10) or 1
    with rc_context(_STYLE | {"font.size": min(7, 330 / len(titles))}):
        figure = Figure(figsize=(_WIDTH, 0.9 * _WIDTH), layout="constrained")
        axes, colours = figure.subplots(), ListedColormap(HEAT / 255).with_extremes(bad="0.6")
        image = axes.imshow(values, colours, vmin=-reach, vmax=reach, interpolation="nearest")
        axes.set_xticks(range(len(titles)), titles, rotation=90)
        axes.set_yticks(range(len(titles)), titles)
        figure.colorbar(image, label=unit, shrink=0.5)
        _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")
        figure.savefig(path)
    font = get_font(findfont(FontProperties()))
    letters = {letter for text in figure.findobj(Text) for letter in text.get_text()}
    lacking = sorted(c for c in letters if c.isprintable() and not font.get_char_index(ord(c)))
    if lacking and path.suffix.lower() != ".svg":
        logging.getLogger("jbss_cli").warning(
            "The figure's font lacks %s. Save it as .svg, where text stays text.", "".join(lacking)
        )


def _pictures(panel: Panel) -> list[Picture]:
    return [view for view in panel.views if isinstance(view, Picture)]


def _height(panel: Panel, width: float) -> float:
    if not (pictures := _pictures(panel)):
        return _CURVE
    shape = max(p.height for p in pictures) / sum(p.width for p in pictures)
    return min(_TALLEST, width * shape) + _CAPTION


def _show(axes: Axes, pictures: Sequence[Picture], wide: float, tall: float) -> None:
    """Side by side on black, above their captions, in axes of so many inches."""
    height, starts = max(p.height for p in pictures), np.cumsum([0, *(p.width for p in pictures)])
    strip = np.zeros((height, starts[-1], 3), np.uint8)
    write = partial(
        axes.annotate,
        color="white",
        fontsize=5.5,
        textcoords="offset points",
        annotation_clip=False,
    )
    for picture, left, right in zip(pictures, starts, starts[1:]):
        top = (height - picture.height) // 2
        strip[top : top + picture.height, left:right] = picture.pixels
        inset = 0.08 * picture.width  # or one view's R would read as the next one's
        write(picture.left, (left + inset, 0), (0, -1.5), va="top")
        write(picture.right, (right - inset, 0), (0, -1.5), va="top", ha="right")
        write(picture.place, ((left + right) / 2, height), (0, -1), va="top", ha="center")
    axes.imshow(strip, interpolation="none", aspect="auto", extent=(0, starts[-1], height, 0))
    per_inch = height / (tall - _CAPTION)
    spare = (wide * per_inch - starts[-1]) / 2
    axes.set(xlim=(-spare, starts[-1] + spare), ylim=(tall * per_inch, 0), xticks=[], yticks=[])
    axes.set_facecolor("black")


def _plot(axes: Axes, curve: Curve) -> None:
    for x, y in curve.lines:
        axes.plot(x, y, color="#1659a8", linewidth=0.6, marker="." if len(x) == 1 else "")
    axes.set(xlabel=curve.x_label, ylabel=curve.y_label)
    axes.spines[["top", "right"]].set_visible(False)


def _colour_bar(figure: Figure, axes: Axes, scale: Scale, unit: str, signed: bool) -> None:
    colours = ScalarMappable(
        Normalize(-scale.high, scale.high), ListedColormap(scale.colours()[0] / 255)
    )
    ticks = [-scale.high, scale.high]
    ticks += [-scale.low, scale.low] if 0.1 < scale.low / scale.high < 0.85 else []
    figure.colorbar(
        colours, axes, orientation="horizontal", label=unit, ticks=sorted(ticks), format="%.3g"
    )
    axes.set_xlim(-scale.high * signed, scale.high)
