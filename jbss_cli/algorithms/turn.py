"""Undo blends among the strongest SCVs, and leave the weaker ones as they are; docs/methods.md."""

import numpy as np

from jbss_cli.algorithms.jade import AS_A_STEP, GroupComponents, rotation
from jbss_cli.algorithms.judge import Judge
from jbss_cli.linalg import Array, polar

_LEAST_UNSHARED = 1e-3
_LEAST_GAIN = 0.003
"""For each SCV of all N. Not a share of the score, which has no bound as subjects grow alike."""


def turn_strongest(demixing: Array, group: GroupComponents, judge: Judge) -> Array | None:
    """JADE on the SCVs above the widest gap in shared information, if that scores better.

    JADE's own start blends strong components with weak ones, and can lose for that alone.
    """
    if demixing.shape[1] < 3:
        return None
    loadings = (demixing @ group.loadings.mT).swapaxes(0, 1)
    by_dataset, roots, by_map = np.linalg.svd(loadings, full_matrices=False)
    unshared = np.maximum(1 - roots[:, 0] ** 2 / len(demixing), _LEAST_UNSHARED)
    order = np.argsort(unshared)
    strong = order[: 2 + np.diff(np.log(unshared[order[1:]])).argmax()]
    maps = polar(by_map[strong, 0]).astype(group.maps.dtype) @ group.maps
    signs = np.copysign(1, by_dataset[strong, :, :1]).swapaxes(0, 1)
    before = signs * demixing[:, strong]
    after = rotation(maps, AS_A_STEP).demixing @ before

    # Only these SCVs change, and so few may be trusted where all N may not.
    score = judge.for_blends_of(maps).information
    if (score(after) - score(before)) * len(strong) <= _LEAST_GAIN * demixing.shape[1]:
        return None
    turned = demixing.copy()
    turned[:, strong] = after
    return turned
