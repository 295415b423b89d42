"""Undo blends among the strongest SCVs, and leave the weaker ones as they are; docs/methods.md."""

import numpy as np

from jbss_cli.algorithms.jade import AS_A_STEP, GroupComponents, rotation
from jbss_cli.algorithms.judge import Judge
from jbss_cli.linalg import Array, polar

_LEAST_UNSHARED = 1e-3
_EVERY_COUNT_UP_TO = 12
_LEAST_GAIN = 0.003
"""For each SCV of all N. Not a share of the score, which has no bound as subjects grow alike."""


def turn_strongest(demixing: Array, group: GroupComponents, judge: Judge) -> Array | None:
    """JADE on the SCVs that the datasets share most, or None if that scores no better.

    JADE's own start blends strong components with weak ones, and can lose for that alone.
    """
    count, size, _ = demixing.shape
    if size < 3:
        return None
    loadings = (demixing @ group.loadings.mT).swapaxes(0, 1)
    by_dataset, roots, by_map = np.linalg.svd(loadings, full_matrices=False)
    unshared = np.maximum(1 - roots[:, 0] ** 2 / count, _LEAST_UNSHARED)
    order = np.argsort(-roots[:, 0])  # not by `unshared`, whose floor makes ties
    aligned = np.copysign(1, by_dataset[:, :, :1]).swapaxes(0, 1) * demixing

    def turn(strong: Array) -> tuple[float, Array]:
        maps = polar(by_map[strong, 0]).astype(group.maps.dtype) @ group.maps
        turned = aligned.copy()
        turned[:, strong] = rotation(maps, AS_A_STEP).demixing @ aligned[:, strong]
        # Only these SCVs change, and so few may be trusted where all N may not.
        own = judge.for_blends_of(maps)
        gain = own.information(turned[:, strong]) - own.information(aligned[:, strong]) - own.chance
        return gain * len(strong) / size, turned

    # Those above the widest gap in shared information.
    counts = {2 + int(np.diff(np.log(unshared[order[1:]])).argmax())}
    if group.has_few_samples and not judge.in_space:
        # Drifts agree between subjects as well as responses do, so the gap may be elsewhere.
        counts.update(range(2, min(size, _EVERY_COUNT_UP_TO) + 1))
    gain, turned = max((turn(order[:each]) for each in sorted(counts)), key=lambda pair: pair[0])
    return turned if gain > _LEAST_GAIN else None
