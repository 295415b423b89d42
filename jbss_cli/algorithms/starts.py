"""Try default ACCM's starts, and choose one; docs/methods.md."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jbss_cli.algorithms.accm_published import independent_eigenvectors
from jbss_cli.algorithms.jade import AS_A_STEP, GroupComponents, group_jade
from jbss_cli.algorithms.judge import Judge
from jbss_cli.algorithms.problem import Problem, Solution, Stopping
from jbss_cli.algorithms.spectrum import as_demixing
from jbss_cli.algorithms.turn import turn_strongest
from jbss_cli.catalogue import ALGORITHMS
from jbss_cli.linalg import Array, polar

TRIAL_SWEEPS = 20
WORTHWHILE = 0.003
"""A smaller share of information is gained by fitting noise as well."""

_SEARCHES = 4
_ROUNDING = 1e-5

type Refine = Callable[[Array, Stopping], Solution]


def try_starts(
    problem: Problem, vectors: Array, group: GroupComponents, judge: Judge, refine: Refine
) -> tuple[Solution, list[Solution]]:
    """The best trial, with its `start` and each one's `information` as details, and all trials."""
    stack, size = problem.stack, problem.n_components
    trials: dict[str, Solution] = {}
    scores: dict[str, float] = {}

    def enter(name: str, trial: Solution) -> None:
        trials[name], scores[name] = trial, judge.information(trial.demixing)

    def swept(start: Array) -> Solution:
        return refine(start, problem.stopping.at_most(TRIAL_SWEEPS))

    blocks = vectors.reshape(stack.n_datasets, stack.n_dims, -1)
    seeds = np.arange(min(_SEARCHES, vectors.shape[1]))
    picks = independent_eigenvectors(blocks, size, seeds, relative=True)
    enter("accm", swept(polar(as_demixing(vectors[:, picks], stack.n_datasets))))
    leading = polar(as_demixing(vectors[:, :size], stack.n_datasets))
    if max(picks) >= size:
        enter("leading", swept(leading))
    scores.setdefault("leading", scores["accm"])
    # Among few samples noise has strong eigenvectors, and the sweeps can spoil a good start.
    to_beat = max(scores.values()) * (1 + WORTHWHILE)
    if group.has_few_samples and judge.information(leading) > to_beat:
        enter("leading", Solution(leading))
    # Starts that end at one point differ by rounding, which must not decide between them.
    winner = "leading" if scores["leading"] > scores["accm"] + _ROUNDING else "accm"

    if 1 < size <= (ALGORITHMS["jade"].most_components or size):
        enter("jade", Solution(group_jade(group, AS_A_STEP).demixing))
        if scores["jade"] <= scores[winner]:
            enter("jade", swept(trials["jade"].demixing))
        to_beat = scores[winner] * (1 + WORTHWHILE)
        if group.has_few_samples and scores["jade"] > to_beat:
            # JADE then lets weak components into the strong ones, which a turn would not.
            turned = turn_strongest(trials[winner].demixing, group, judge)
            to_beat = to_beat if turned is None else judge.information(turned)
        winner = "jade" if scores["jade"] > to_beat else winner
    details = {"start": winner, "information": scores}
    return replace(trials[winner], details=details), list(trials.values())
