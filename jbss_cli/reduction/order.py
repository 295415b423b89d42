"""The number of components: as asked for, as the data allows, or estimated."""

from collections.abc import Sequence

import numpy as np

from jbss_cli.errors import refuse
from jbss_cli.options import DEFAULT_COMPONENTS
from jbss_cli.plan.plan import Plan
from jbss_cli.progress import Progress
from jbss_cli.reduction.subject import Reduced

_SEMICIRCLE_QUARTILE = 0.404
"""Distance from the centre to a quartile, in radii."""
_MARGIN = 1.4
_TOO_FEW_FOR_NOISE = 40
"""Data of so low a rank, that no filter explains, is taken to have no noise at all."""


def estimate_order(reduced: Reduced) -> int:
    """How many sources a dataset has, allowing for smoothness.

    Noise eigenvalues spread more widely the fewer independent samples there are. Criteria that
    count voxels take a smooth scan's wide spread for signal, and answer "nearly all". Here the
    spread is measured from the noise eigenvalues, whose square roots follow a semicircle law.
    Dimensions that cleaning has emptied do not count.
    """
    if reduced.kept_means:
        return reduced.whitening.rank
    rank = reduced.whitening.live_rank
    if rank <= _TOO_FEW_FOR_NOISE and 2 * rank < reduced.passed:
        return rank
    deviations, count = np.sqrt(reduced.whitening.variances[: min(rank, reduced.passed)]), 0
    for _ in range(10):
        lower, centre, upper = np.quantile(deviations[count:], [0.25, 0.5, 0.75])
        edge = centre + _MARGIN * (upper - lower) / (2 * _SEMICIRCLE_QUARTILE)
        count = int(np.count_nonzero(deviations > edge))
    return max(count, 1)


def choose_order(plan: Plan, reduced: Sequence[Reduced], progress: Progress) -> int:
    subjects, asked = plan.subjects, plan.reduction.n_components
    ranks = [each.whitening.rank for each in reduced]
    check_ranks(plan, ranks, asked if isinstance(asked, int) else 1)
    if isinstance(asked, int):
        return asked
    wanted = DEFAULT_COMPONENTS
    if asked == "auto":
        estimates = list(map(estimate_order, reduced))
        wanted = round(float(np.median(estimates)))
        progress.notice(
            f"Estimated {wanted} components: the median of the subjects' {min(estimates)} to "
            f"{max(estimates)}."
        )
    if min(ranks) < wanted:
        progress.notice(
            f"Using {min(ranks)} components instead of {wanted}: that is the rank of "
            f"{subjects[int(np.argmin(ranks))].label}."
        )
    plan.reduction.check_covers(min(wanted, *ranks))
    return min(wanted, *ranks)


def check_ranks(plan: Plan, ranks: Sequence[int], n_components: int) -> None:
    advice = "Lower -n, or leave this subject out."
    if plan.reference:
        advice = "The maps to follow fix that number: leave this subject out, or follow fewer maps."
    refuse(
        f"{subject.name}: its rank allows at most {rank} components, not {n_components}. {advice}"
        for subject, rank in zip(plan.subjects, ranks)
        if rank < n_components
    )
