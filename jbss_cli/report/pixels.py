"""Arrays as colours, and as images that a page can embed."""

import base64
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image

from jbss_cli.linalg import Array

THRESHOLD = 2.0
"""Maps have unit variance, and fade in around this many standard deviations."""

_POSITIVE = np.array([(200, 20, 10), (255, 130, 0), (255, 255, 110)])
_NEGATIVE = np.array([(20, 60, 220), (0, 160, 255), (170, 255, 255)])
_DIVERGING = np.array(
    [(33, 102, 172), (146, 197, 222), (247, 247, 247), (244, 165, 130), (178, 24, 43)]
)
_HEATMAP_CELLS = 150


def _ramp(stops: Array) -> Array:
    steps, places = np.linspace(0, 1, 256), np.linspace(0, 1, len(stops))
    return np.column_stack([np.interp(steps, places, channel) for channel in stops.T]).astype("f4")


OVERLAY = np.vstack([_ramp(_POSITIVE), _ramp(_NEGATIVE)])
HEAT = _ramp(_DIVERGING).astype(np.uint8)


@dataclass(frozen=True)
class Scale:
    """The sizes at which an overlay's colours begin and end."""

    low: float
    high: float
    exact: bool = False
    """Show just the voxels that are not zero, with sharp edges, as significance needs."""

    @classmethod
    def of_maps(cls, maps: Array, threshold: float = THRESHOLD) -> Scale:
        peak = np.percentile(np.abs(maps[..., :: max(1, maps.shape[-1] // 20_000) | 1]), 99.9)
        return cls(threshold, max(threshold + 2, float(np.round(peak))))

    @classmethod
    def of_findings(cls, values: Array) -> Scale:
        sizes = np.abs(values[values != 0]) if values.any() else np.array([1, 2])
        return cls(float(sizes.min()), float(max(sizes.max(), 1.01 * sizes.min())), exact=True)

    def colours(self) -> Array:
        """1×256×3, from −high to high."""
        values = np.linspace(-self.high, self.high, 256)[None]
        return overlay(values * (np.abs(values) >= self.low * self.exact), 0 * values + 90, self)


@dataclass(frozen=True)
class Picture:
    pixels: Array
    place: str
    left: str
    right: str

    @property
    def width(self) -> int:
        return self.pixels.shape[1]

    @property
    def height(self) -> int:
        return len(self.pixels)

    @property
    def image(self) -> str:
        return _embed(Image.fromarray(self.pixels), "jpeg", quality=82, subsampling=0)


def colour_bar(scale: Scale | None = None) -> str:
    """Of an overlay, or else of a heat map. An image, since printers drop backgrounds."""
    return _embed(Image.fromarray(scale.colours() if scale else HEAT[None]), "png")


def enlarge(values: Array, width: int, height: int, *, blocky: bool = False) -> Array:
    image = Image.fromarray(np.ascontiguousarray(values, np.float32))
    how = Image.Resampling.NEAREST if blocky else Image.Resampling.BILINEAR
    return np.asarray(image.resize((width, height), how))


def overlay(values: Array, anatomy: Array, scale: Scale) -> Array:
    """A thresholded map over grey levels from 0 to 255, as RGB."""
    pixels = np.dstack([anatomy.astype(np.uint8, copy=False)] * 3)
    shown = values != 0 if scale.exact else np.abs(values) > max(scale.low - 0.25, 0)
    signed = values[shown]
    excess = np.abs(signed) - scale.low
    index = (np.clip(excess / (scale.high - scale.low), 0, 1) * 255).astype(int)
    opacity = 1 if scale.exact else np.clip(2 * excess + 0.5, 0, 1)[:, None]
    pixels[shown] = opacity * OVERLAY[index + 256 * (signed < 0)] + (1 - opacity) * pixels[shown]
    return pixels


def diverging(value: float) -> str:
    """The heat map's colour for a value from −1 to 1."""
    return "#" + HEAT[int(min(max(value, -1), 1) * 127.5 + 127.5)].tobytes().hex()


def heatmap(correlations: Array) -> str:
    """Blue at −1, white at 0 and red at 1; a large matrix is averaged down."""
    image = Image.fromarray(np.ascontiguousarray(correlations, np.float32))
    if len(correlations) > _HEATMAP_CELLS:
        image = image.resize((_HEATMAP_CELLS,) * 2, Image.Resampling.BOX)
    indexed = Image.fromarray((np.clip(np.asarray(image), -1, 1) * 127.5 + 127.5).astype(np.uint8))
    indexed.putpalette(HEAT.tobytes())
    return _embed(indexed, "png")


def _embed(image: Image.Image, kind: str, **options: int) -> str:
    buffer = BytesIO()
    image.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
