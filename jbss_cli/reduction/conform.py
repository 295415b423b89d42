"""Bring a reduced subject onto the cohort's samples, of which they may lack some."""

from dataclasses import replace

import numpy as np

from jbss_cli.linalg import Array
from jbss_cli.reduction.pca import whiten
from jbss_cli.reduction.subject import Reduced


def restrict(reduced: Reduced, dropped: Array, order: int) -> Reduced:
    """Without the `dropped` features, and with zeros for those that only this subject lacks."""
    features = np.arange(reduced.whitened.shape[1] + len(reduced.dropped))
    stays = ~np.isin(np.delete(features, reduced.dropped), dropped)
    present = ~np.isin(np.delete(features, dropped), reduced.dropped)

    def moved(values: Array, filler: float) -> Array:
        full = np.full((len(values), len(present)), filler, values.dtype)
        full[:, present] = values.compress(stays, axis=1)
        return full

    rows = moved(reduced.whitened[:order, :], 0)
    rows -= rows.sum(axis=1, keepdims=True) / present.sum() * present
    weights = None if reduced.weights is None else reduced.weights[:, :]
    return replace(
        _whitened_again(reduced, rows),
        mean_image=moved(reduced.mean_image[:, :], np.nan),
        weights=None if weights is None else moved(weights, float(np.median(weights))),
        halves=None if reduced.halves is None else moved(reduced.halves[:, :], 0),
        total_variance=reduced.total_variance * float(present.mean()),
        missing=np.flatnonzero(~present),
    )


def complete(reduced: Reduced, group_maps: Array) -> Reduced:
    """With what the subject lacks predicted from the group's maps.

    Maps that are centred and uncorrelated over part of the brain differ everywhere from maps that
    are so over all of it, and a group that lacked the part would differ from one that did not.
    """
    rows = np.array(reduced.whitened[:, :])
    predictors = np.vstack([group_maps, np.ones_like(group_maps[0])]).astype(float)
    absent = predictors[:, reduced.missing]
    gram = predictors @ predictors.T - absent @ absent.T
    rows[:, reduced.missing] = 0
    rows[:, reduced.missing] = np.linalg.lstsq(gram, predictors @ rows.T, rcond=1e-4)[0].T @ absent
    share = 1 - len(reduced.missing) / rows.shape[1]
    return replace(_whitened_again(reduced, rows), total_variance=reduced.total_variance / share)


def _whitened_again(reduced: Reduced, rows: Array) -> Reduced:
    whitened, second = whiten(rows, len(rows))
    return replace(
        reduced,
        whitened=whitened,
        whitening=reduced.whitening.then(second),
        raw_forward=second.forward @ reduced.raw_forward[: len(rows)],
    )
