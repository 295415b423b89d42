"""Put sources that were found in each dataset alone into one order."""

import numpy as np

from jbss_cli.linalg import Array

_MOST_SWEEPS = 20


def match_sources(affinity: Array) -> Array:
    """K×P: the source that each dataset gives to each SCV, with the most coherent SCV first.

    `affinity` is K×P×K×P, symmetric, and zero within a dataset.
    """
    from scipy.optimize import linear_sum_assignment

    datasets = np.arange(len(affinity))[:, None]

    def assigned(scores: Array) -> Array:
        return linear_sum_assignment(scores, maximize=True)[1]

    def following(leader: int) -> Array:
        order = np.array([assigned(scores) for scores in affinity[leader].swapaxes(0, 1)])
        order[leader] = np.arange(order.shape[1])
        return order

    def coherence(order: Array) -> Array:
        return affinity[datasets[:, None], order[:, None], datasets, order].sum(axis=(0, 1))

    # Every dataset gets to lead, so that neither a poor one nor their order decides.
    order = max(map(following, range(len(affinity))), key=lambda order: coherence(order).sum())
    for _ in range(_MOST_SWEEPS):
        before = order.copy()
        for index in range(len(affinity)):
            order[index] = assigned(affinity[datasets, order, index].sum(axis=0))
        if np.array_equal(order, before):
            break
    return order[:, np.argsort(-coherence(order), kind="stable")]
