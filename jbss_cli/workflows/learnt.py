"""What a fit has learnt, which is all that new scans need of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from jbss_cli.fit import Fit
from jbss_cli.io.regions import Region
from jbss_cli.linalg import Array
from jbss_cli.plan.resolve import FixedRegion
from jbss_cli.reduction.cohort import Cohort
from jbss_cli.results.read import Result


@dataclass(frozen=True, eq=False)
class Learnt:
    maps: Array
    """The group's, N×T."""
    samples: Region
    fixed: FixedRegion | None
    """None in the temporal domain."""
    normalised: bool
    converged: bool

    @classmethod
    def of_result(cls, result: Result) -> Learnt:
        record = result.record
        normalised = _most([subject.normalised for subject in record.subjects])
        return cls(
            result.group_matrix, result.region, result.fixed_region, normalised,
            record.converged,
        )  # fmt: skip

    @classmethod
    def of_fit(cls, cohort: Cohort, fit: Fit) -> Learnt:
        plan, samples = cohort.plan, cohort.samples
        fixed = FixedRegion(cohort.regions[0], samples.mask, plan.geometry.template)
        normalised = _most([each.weights is not None for each in cohort.reduced])
        return cls(
            fit.components.group_maps, samples, None if plan.reading.temporal else fixed,
            normalised, fit.solution.converged,
        )  # fmt: skip


def _most(votes: Sequence[bool]) -> bool:
    return 2 * sum(votes) > len(votes)
