"""What only reading shows: volumes censored beforehand, poor coverage, and copies of a scan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from jbss_cli.errors import some
from jbss_cli.linalg import Array
from jbss_cli.plan.describe import exclusions
from jbss_cli.plan.exclusion import mean_displacement, too_little_left
from jbss_cli.plan.plan import Exclusion, Plan, Subject
from jbss_cli.plan.resolve import Inputs, check_enough_left
from jbss_cli.progress import Progress
from jbss_cli.reduction.coverage import POOR, TOO_LITTLE
from jbss_cli.reduction.subject import Reduced

_SAME = 0.999
_NEIGHBOURS = 50
_NAMED = 5


def reasons_to_leave_out(
    plan: Plan, reduced: Mapping[int, Reduced], coverage: Array
) -> dict[int, str]:
    """By subject. Those with far too little coverage may not have been read."""
    reasons = {}
    for index, subject in enumerate(plan.subjects):
        if coverage[index] < TOO_LITTLE:
            reasons[index] = _covers(plan, coverage[index])
        elif reduced[index].blank.any():
            runs, size = (
                _without_blanks(subject, reduced[index]).runs,
                plan.reduction.expected,
            )
            if reason := too_little_left(runs, reduced[index].max_rank, plan.selection, size):
                reasons[index] = reason
    return reasons


def _covers(plan: Plan, share: float) -> str:
    return f"covers only {share:.0%} of the group's {plan.geometry.unit}"


def _without_blanks(subject: Subject, reduced: Reduced) -> Subject:
    blank = np.split(reduced.blank, np.cumsum([run.n_volumes for run in subject.runs])[:-1])
    runs = (run.without_blanks(np.flatnonzero(own)) for run, own in zip(subject.runs, blank))
    return replace(subject, runs=tuple(runs))


def amended(
    plan: Plan,
    inputs: Inputs,
    reduced: Mapping[int, Reduced],
    reasons: Mapping[int, str],
    coverage: Array,
    progress: Progress,
) -> Plan:
    """The Plan as it is carried out."""
    subjects, excluded, poor = [], [], []
    for index, (subject, share) in enumerate(zip(plan.subjects, coverage.tolist())):
        if index in reduced:
            subject = _without_blanks(subject, reduced[index])
        if index in reasons:
            excluded += [
                Exclusion(
                    subject.label,
                    reasons[index],
                    run.source.file,
                    run,
                    mean_displacement(own),
                    share,
                )
                for run, own in zip(subject.runs, inputs.runs[index])
            ]
            continue
        if share < POOR:
            poor.append((share, subject.label))
        subjects.append(subject)
    for share, label in sorted(poor)[:_NAMED]:
        progress.notice(f"{label} {_covers(plan, share)}. Check its registration.")
    if len(poor) > _NAMED:
        progress.notice(f"In all, {len(poor):,} subjects cover under {POOR:.0%}; see quality.tsv.")
    check_enough_left(subjects, excluded, plan.method)
    if excluded:
        progress.notice(f"Left out: {some(exclusions(excluded, []))}.")
    if count := sum(run.n_blank for subject in subjects for run in subject.runs):
        progress.notice(f"Removed {count:,} volumes of nothing but zeros or NaN, as censored.")
    return replace(plan, subjects=tuple(subjects), excluded=plan.excluded + tuple(excluded))


def copies(plan: Plan, reduced: Sequence[Reduced]) -> list[str | None]:
    """For each run, the earlier one that holds the same data."""
    prints = np.vstack([each.fingerprints for each in reduced])
    names = [
        subject.label if len(subject.runs) == 1 else run.source.file
        for subject in plan.subjects
        for run in subject.runs
    ]
    # Copies lie close together in any sorting, which spares comparing all pairs.
    order, first = np.argsort(prints.sum(axis=1)), np.arange(len(prints))
    for step in range(1, _NEIGHBOURS + 1):
        pairs = np.sort([order[:-step], order[step:]], axis=0)
        same = np.einsum("kf,kf->k", prints[pairs[0]], prints[pairs[1]]) > _SAME
        np.minimum.at(first, pairs[1, same], pairs[0, same])
    return [None if earlier == index else names[earlier] for index, earlier in enumerate(first)]
