"""Reduced subjects brought onto common samples, ready for an algorithm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from jbss_cli.algorithms.solve import with_covariance_for
from jbss_cli.algorithms.stack import Rows, Stack
from jbss_cli.linalg import Array, orthonormal_columns, unit_rows
from jbss_cli.options import Method
from jbss_cli.reduction.cache import Scratch, put_away
from jbss_cli.reduction.conform import complete, restrict
from jbss_cli.reduction.normalise import Weighted
from jbss_cli.reduction.subject import Reduced
from jbss_cli.workers import Threads, Workers

_MATTERS = 0.01
"""Of the variance of any blend of the group's maps."""


@dataclass(frozen=True)
class Stacks:
    reduced: Sequence[Reduced]
    maps: Stack
    """The datasets in their own units, from which maps are made."""
    fitted: Stack
    """What the algorithms see: the same stack, unless voxels are normalised."""
    scratch: Scratch | None

    @property
    def has_gaps(self) -> bool:
        return any(len(each.missing) for each in self.reduced)

    def subset(self, indices: Sequence[int]) -> Stacks:
        maps, fitted = self.maps.subset(indices), self.fitted.subset(indices)
        reduced = [self.reduced[index] for index in indices]
        return Stacks(reduced, maps, maps if self.fitted is self.maps else fitted, self.scratch)

    def ready_for(self, method: Method, n_components: int) -> Stacks:
        """With the covariance formed once, if the method will use it."""
        return self.changed(partial(with_covariance_for, method, n_components=n_components))

    def changed(self, change: Callable[[Stack], Stack]) -> Stacks:
        """With a change to what the algorithms see."""
        fitted = change(self.fitted)
        return replace(self, fitted=fitted, maps=fitted if self.fitted is self.maps else self.maps)

    def on_one_thread(self, memory: int) -> Stacks:
        alone = partial(replace, workers=Threads(1), memory=memory)
        changed = self.changed(alone)
        return changed if self.fitted is self.maps else replace(changed, maps=alone(self.maps))

    def completed(self, group_maps: Array) -> Stacks | None:
        """If anyone lacks enough of a component to matter: with that predicted for them."""
        basis = orthonormal_columns(group_maps.T)
        matters = [
            len(own.missing) and np.linalg.norm(basis[own.missing], 2) ** 2 > _MATTERS
            for own in self.reduced
        ]
        if not any(matters):
            return None
        stack = self.maps
        task = partial(_complete, group_maps, self.scratch)
        done = list(stack.workers.map(task, compress(self.reduced, matters)))[::-1]
        reduced = [done.pop() if does else own for own, does in zip(self.reduced, matters)]
        return assemble(
            reduced,
            None,
            stack.n_dims,
            stack.workers,
            stack.memory,
            self.scratch,
            in_space=stack.in_space,
        )

    def for_maps(self, demixing: Array) -> Array:
        """Demixing found on `fitted`, as the same filters on `maps`."""
        result = demixing.copy()
        for rows, dataset in zip(result, self.fitted.datasets):
            if isinstance(dataset, Weighted):
                height, width = dataset.matrix.shape
                rows[:, :width] = unit_rows(rows[:, :height] @ dataset.matrix)
        return result


def assemble(
    reduced: Sequence[Reduced],
    dropped: Array | None,
    order: int,
    workers: Workers,
    memory: int,
    scratch: Scratch | None,
    *,
    in_space: bool,
) -> Stacks:
    """Keep `order` components of each subject, without the `dropped` samples."""
    task = partial(_conform, dropped, order, scratch)
    settled = dropped is None or all(np.array_equal(each.dropped, dropped) for each in reduced)
    plain = settled and all(each.weights is None for each in reduced)
    reduced, fitted = zip(*(map(task, reduced) if plain else workers.map(task, reduced)))
    n_dims = min(order, max(each.whitened.shape[0] for each in reduced))
    maps = Stack([each.whitened for each in reduced], n_dims, workers, memory, in_space=in_space)
    weighted = any(each.weights is not None for each in reduced)
    return Stacks(reduced, maps, replace(maps, datasets=fitted) if weighted else maps, scratch)


def _complete(group_maps: Array, scratch: Scratch | None, reduced: Reduced) -> Reduced:
    return put_away(scratch, complete(reduced, group_maps))


def _conform(
    dropped: Array | None, order: int, scratch: Scratch | None, reduced: Reduced
) -> tuple[Reduced, Rows]:
    if dropped is not None and not np.array_equal(reduced.dropped, dropped):
        reduced = put_away(scratch, restrict(reduced, dropped, order))
    if reduced.weights is None:
        return reduced, reduced.whitened
    return reduced, Weighted.of(reduced.whitened, reduced.weights, order)
