"""Clusters of neighbouring features, for many shuffles at once, as one sparse graph."""

from dataclasses import dataclass

import numpy as np

from jbss_cli.io.regions import edges_inside
from jbss_cli.linalg import Array


@dataclass(frozen=True, eq=False)
class Neighbours:
    table: Array
    """For each sample, its later neighbours, padded with −1."""

    @classmethod
    def of(cls, edges: Array, mask: Array) -> Neighbours:
        """From 2×E pairs of a space's features."""
        size = int(mask.sum())
        inside = np.sort(edges_inside(edges, mask), axis=0)
        first, second = np.divmod(np.unique(inside[0] * size + inside[1]), size)
        place = np.arange(len(first)) - np.searchsorted(first, first)
        table = np.full((size, place.max(initial=0) + 1), -1)
        table[first, place] = second
        return cls(table)

    def label(self, layers: Array, samples: Array) -> Array:
        """A cluster's number for each sample. Only those of one layer can join."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        keys = layers.astype(np.int64) * len(self.table) + samples
        order = np.argsort(keys)
        keys, samples, pairs = keys[order], samples[order], []
        for later in self.table[samples].T:
            wanted = keys - samples + later
            found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            linked = np.flatnonzero((later >= 0) & (keys[found] == wanted))
            pairs.append(np.array([linked, found[linked]]))
        edges = np.hstack(pairs)
        graph = coo_array((np.ones(edges.shape[1], bool), tuple(edges)), shape=(len(keys),) * 2)
        labels = np.empty(len(keys), int)
        labels[order] = connected_components(graph, directed=False)[1]
        return labels


@dataclass(frozen=True, eq=False)
class Cluster:
    samples: Array
    mass: float
    """The statistic's excess over the threshold, summed."""


def group_samples(labels: Array, samples: Array) -> list[Array]:
    order = np.argsort(labels, kind="stable")
    return np.split(samples[order], np.flatnonzero(np.diff(labels[order])) + 1)[: len(samples)]
