"""What draws maps over one kind of space, for the page, its viewer and figures alike."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from isal import isal_zlib

from jbss_cli.io.regions import Region
from jbss_cli.linalg import Array
from jbss_cli.report.curves import Curve, curve, structures
from jbss_cli.report.pixels import Picture, Scale

type Views = Sequence[Picture] | Sequence[Curve]


def packed(values: Array) -> str:
    """For the viewer, which inflates it."""
    return base64.b64encode(isal_zlib.compress(np.ascontiguousarray(values).tobytes(), 2)).decode()


class Painter(ABC):
    backdrop: str | None = None
    """What the maps are drawn on; None for profiles."""

    @abstractmethod
    def main(self, values: Array, scale: Scale, centred_on: Array) -> Views:
        """A few views of a map, which show the peak of another."""

    def one(self, values: Array, scale: Scale, centred_on: Array) -> Views:
        """Fewer still."""
        return self.main(values, scale, centred_on)[-1:]

    def more(self, values: Array, scale: Scale) -> Sequence[Picture]:
        """What the main views leave out."""
        return []

    @abstractmethod
    def parts(self) -> list[dict[str, Any]]:
        """The geometry, for the viewer."""

    def thinned(self, maps: Array, step: int) -> Array:
        """The values that the viewer gets: of volumes, every `step`th along each axis."""
        return maps


@dataclass(frozen=True)
class ProfilePainter(Painter):
    """For samples with no known place."""

    region: Region
    unit: str

    def main(self, values: Array, scale: Scale, centred_on: Array) -> Views:
        x = np.flatnonzero(self.region.mask) + 1 if not self.region.space.placed else None
        return [
            curve(
                values,
                self.unit,
                "value" if scale.exact else "SD",
                x,
                sections=structures(self.region),
            )
        ]

    def parts(self) -> list[dict[str, Any]]:
        space, mask = self.region.space, self.region.mask
        numbered = [] if space.placed else (np.flatnonzero(mask) + 1).astype(str).tolist()
        names = np.array(space.names)[mask].tolist() if space.names else numbered
        return [{"kind": "profile", "unit": self.unit, "names": names}]
