"""Each dataset's own version of given reference maps."""

from jbss_cli.algorithms.problem import Solution
from jbss_cli.algorithms.spectrum import as_demixing
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import Array, polar, standardise


def follow_reference(stack: Stack, maps: Array) -> Solution:
    """The uncorrelated sources that correlate best with the N×T maps, in their order and sign.

    Each dataset is solved alone, so its result does not depend on who else is in the cohort.
    """
    loadings = stack.correlate(standardise(maps)).astype(float)
    return Solution(polar(as_demixing(loadings, stack.n_datasets)))
