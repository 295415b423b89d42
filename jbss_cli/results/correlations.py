"""Correlations between subjects' maps, in a study too large for them to be saved."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from jbss_cli.linalg import Array, spans
from jbss_cli.progress import Progress
from jbss_cli.results.map_store import maps_by_component
from jbss_cli.workers import Threads

if TYPE_CHECKING:
    from jbss_cli.results.read import Result

_BLOCK_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class ScvCorrelations(NDArrayOperatorsMixin):
    """Stands for an N×K×K array, which in a large study would dwarf the maps it comes from."""

    result: Result
    ndim = 3
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, int, int]:
        record = self.result.record
        return record.n_components, record.n_datasets, record.n_datasets

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        whole = self[:]
        whole.flags.writeable = True
        return np.asarray(whole, dtype)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **keywords: Any) -> Any:
        if any(each is self for each in keywords.get("out", ())):
            raise ValueError("These correlations are read-only. Change numpy.asarray of them.")
        return getattr(ufunc, method)(*map(np.asarray, inputs), **keywords)

    def __getattr__(self, name: str) -> Any:
        """An array's methods, such as `mean`, take all of it."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self[:], name)

    def __iter__(self) -> Any:
        return (self[component] for component in range(len(self)))

    def __getitem__(self, key: Any) -> Array:
        # NumPy works out what any kind of index means, on views that take no memory.
        grids = np.broadcast_arrays(*np.indices(self.shape, sparse=True))
        wanted = [_compact(np.asarray(grid[key])) for grid in grids]
        components = np.unique(wanted[0])
        subjects = np.union1d(*wanted[1:])
        if not grids[0][key].size:
            return np.zeros(grids[0][key].shape, np.float32)
        places = map(np.searchsorted, (components, subjects, subjects), wanted)
        found = self._among(components, subjects)[tuple(places)]
        # Where an array would give a view, a change would be expected to last.
        if np.may_share_memory(grids[0][key], grids[0]) and found.ndim:
            found.flags.writeable = False
        return found

    def _among(self, components: Array, subjects: Array) -> Array:
        found = np.zeros((len(components), len(subjects), len(subjects)), np.float32)
        with maps_by_component(
            self.result, components.tolist(), None, Threads(), Progress(),
            Path(tempfile.gettempdir()), subjects.tolist(),
        ) as stores:  # fmt: skip
            for matrix, maps in zip(found, stores):
                # Each pair is taken over the samples that both have.
                energies = np.zeros_like(matrix)
                for span in spans(maps.shape[1], _BLOCK_VALUES // len(subjects)):
                    stored = maps[:, span]
                    block, gaps = np.nan_to_num(stored), np.isnan(stored)
                    lacked = gaps.any(axis=0)
                    matrix += block @ block.T
                    energies += np.einsum("kt,kt->k", block, block)[:, None]
                    energies -= np.square(block[:, lacked]) @ gaps[:, lacked].T
                lengths = np.sqrt(energies, out=energies)
                matrix /= lengths
                matrix /= lengths.T
        return found


def _compact(indices: Array) -> Array:
    """Without the repeats that broadcasting made."""
    return np.asarray(indices[tuple(slice(None if step else 1) for step in indices.strides)])
