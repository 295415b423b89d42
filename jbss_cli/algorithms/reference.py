"""Each dataset's own version of given reference maps."""

import numpy as np

from jbss_cli.algorithms.problem import Solution
from jbss_cli.algorithms.spectrum import as_demixing
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, polar, standardise, symmetric_power, unit_rows


def follow_reference(stack: Stack, maps: Array) -> Solution:
    """The sources that correlate best with the N×T maps, among those that overlap as the maps do.

    Without that constraint, each source would borrow from the others. Each dataset is solved
    alone, so its result does not depend on who else is in the cohort.
    """
    maps = standardise(maps)
    overlap = (maps @ maps.T).astype(float) / stack.n_samples
    root = symmetric_power(overlap + 1e-5 * np.eye(len(maps)), 0.5)
    loadings = as_demixing(stack.correlate(maps), stack.n_datasets)
    return Solution(unit_rows(root @ polar(root @ loadings)))
