"""The data for the page's viewer: the group's maps, and as many subjects' as there is room for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jbss_cli.linalg import Array
from jbss_cli.report.painter import packed
from jbss_cli.report.pixels import OVERLAY, THRESHOLD, Scale
from jbss_cli.report.scene import Scene
from jbss_cli.report.slices import Slicer
from jbss_cli.workers import Workers

_FOR_THE_GROUP, _FOR_ALL = 2_000_000, 6_000_000
"""Bytes, for 20 components."""
_LEAST_THRESHOLD = 1.5
_GROUP_STEP, _SUBJECT_STEP = 0.125, 0.5
_MOST_SUBJECTS = 500


def viewer_data(
    scene: Scene,
    labels: Sequence[str],
    wanted: Sequence[str],
    known: dict[str, Array],
    workers: Workers,
) -> dict[str, Any]:
    """`wanted` lists every subject, those who matter most first; `known` has some of their maps."""
    painter, room = scene.painter, max(1, len(scene.group) / 20)
    is_profile = painter.backdrop is None

    def encoded(maps: Array, step: float, thinning: int, floor: float) -> dict[str, Any]:
        maps = painter.thinned(maps, thinning)
        finest = float(max(maps.max(), -maps.min())) / 127
        step, floor = (finest or 1, 0) if is_profile else (max(step, finest), floor)
        levels = np.clip(maps * np.float32(1 / step), -127, 127).astype(np.int8)
        levels *= np.abs(levels) >= int(floor / step)
        return {"step": step, "thinning": thinning, "levels": packed(levels)}

    def subject(label: str, thinning: int) -> dict[str, Any]:
        maps = known[label] if label in known else scene.of_subject(label)
        return encoded(maps, _SUBJECT_STEP, thinning, _LEAST_THRESHOLD)

    for thinning in range(1, 6):
        group = encoded(scene.group, _GROUP_STEP, thinning, 1)
        if len(group["levels"]) <= room * _FOR_THE_GROUP:
            break
    left = room * _FOR_ALL - len(group["levels"])
    # Coarser maps of everyone are worth more than fine ones of a few, but only so far.
    for coarser in (thinning, 2 * thinning):
        first = subject(wanted[0], coarser)
        count = int(np.clip(left // len(first["levels"]), 0, _MOST_SUBJECTS))
        if (
            count >= len(wanted)
            or not isinstance(painter, Slicer)
            or painter.zooms.max() * coarser > 4
        ):
            break
    rest = workers.map(lambda label: subject(label, coarser), wanted[1:count])
    subjects = {}
    for label, own in zip(wanted, [first, *rest]):
        if (left := left - len(own["levels"])) >= 0:
            subjects[label] = own
    return {
        "parts": painter.parts(),
        "group": group,
        "subjects": [[label, subjects.get(label)] for label in labels],
        "peaks": [Scale.of_maps(each).high for each in scene.group],
        "threshold": THRESHOLD,
        "leastThreshold": _LEAST_THRESHOLD,
        "colours": packed(OVERLAY.astype(np.uint8)),
    }
