"""Reduce every subject of a Plan, and settle the samples and the number of components."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jbss_cli.algorithms.solve import subject_order
from jbss_cli.errors import DataError
from jbss_cli.io.regions import Region
from jbss_cli.linalg import Array
from jbss_cli.plan.plan import Plan
from jbss_cli.plan.resolve import FixedRegion, Inputs
from jbss_cli.progress import Progress
from jbss_cli.reduction.amend import amended, reasons_to_leave_out
from jbss_cli.reduction.cache import Scratch
from jbss_cli.reduction.coverage import (
    TOO_LITTLE,
    count_lacking,
    nearly_everyone_has,
    shares_covered,
)
from jbss_cli.reduction.order import check_ranks, choose_order
from jbss_cli.reduction.reader import Precedent, Reader, check_solving, open_reader, order_for_any
from jbss_cli.reduction.stacks import Stacks, assemble
from jbss_cli.reduction.subject import Reduced
from jbss_cli.runtime import Runtime


@dataclass(frozen=True)
class Cohort:
    """A Plan's subjects, read and reduced, with all that their data decided."""

    plan: Plan
    inputs: Inputs
    runtime: Runtime
    regions: Sequence[Region]
    """What was read of each subject; the same for all in the spatial domain."""
    coverage: Sequence[float]
    dropped: Array | None
    """Features that too many subjects lack; None in the temporal domain."""
    reduced: Sequence[Reduced]
    n_reused: int
    n_components: int
    free_bytes: int
    scratch: Scratch | None

    @property
    def samples(self) -> Region:
        if self.dropped is None:
            return Region.whole(self.inputs.space)
        return self.regions[0].narrowed(~np.isin(np.arange(self.regions[0].size), self.dropped))

    def stacks(self, order: int | None = None) -> Stacks:
        """With so many principal components of each subject; by default, as the plan's method."""
        plan, workers = self.plan, self.runtime.workers
        if order is None and plan.method:
            given = plan.reduction.subject_components
            order = subject_order(plan.method, len(plan.subjects), self.n_components, given)
        order = order or order_for_any(plan, self.n_components)
        stacks = assemble(
            self.reduced,
            self.dropped,
            order,
            workers,
            self.free_bytes,
            self.scratch,
            in_space=not plan.reading.temporal,
        )
        ranks = [each.whitened.shape[0] for each in stacks.reduced]
        check_ranks(plan, ranks, self.n_components)
        return stacks


@contextmanager
def reduce_cohort(
    plan: Plan, inputs: Inputs, runtime: Runtime, near: Path, precedent: Precedent | None = None
) -> Iterator[Cohort]:
    """Scratch files, if they are needed, live in or near `near` until the block ends."""
    progress, is_repeat = runtime.progress, bool(precedent and precedent.missing)
    with open_reader(plan, inputs, runtime, near, precedent) as reader:
        regions = [reach.region for _, reach, _ in reader.jobs]
        coverage = np.array([reach.coverage for _, reach, _ in reader.jobs])
        read = np.flatnonzero(coverage >= TOO_LITTLE).tolist()
        reader.read(read)
        if not plan.reading.temporal:
            lacks = [reader.reduced[index].dropped for index in read]
            coverage[read] = np.minimum(
                coverage[read], _shares(regions[0].size, lacks, inputs.fixed)
            )
        reasons = {} if is_repeat else reasons_to_leave_out(plan, reader.reduced, coverage)
        staying = [index for index in read if index not in reasons]
        plan = amended(plan, inputs, reader.reduced, reasons, coverage, progress)
        if not precedent:
            _normalise_all_or_none(reader, staying, progress)

        size = choose_order(plan, [reader.reduced[index] for index in staying], progress)
        if size > reader.n_components:
            check_solving(plan, runtime, size, order_for_any(plan, size))
            reader.read(staying, order=order_for_any(plan, size))
        reduced = [reader.reduced[index] for index in staying]
        n_reused = len(reader.reused.intersection(staying))
        _announce(plan, reduced, n_reused, runtime)

        dropped = None
        if inputs.fixed and is_repeat:
            dropped = inputs.fixed.dropped
        elif not plan.reading.temporal:
            dropped = _drop(plan, inputs, regions[0].size, reduced, coverage[staying], progress)
        yield Cohort(
            plan, replace(inputs, runs=[inputs.runs[index] for index in staying]), runtime,
            [regions[index] for index in staying], coverage[staying].tolist(), dropped, reduced,
            n_reused, size, reader.free_bytes, reader.scratch,
        )  # fmt: skip


def _shares(n_features: int, lacks: Sequence[Array], fixed: FixedRegion | None) -> Array:
    """Of what most have, or of an earlier result's samples."""
    if fixed is None:
        return shares_covered(n_features, lacks)
    dropped = fixed.dropped
    return 1 - np.array([len(np.setdiff1d(own, dropped)) for own in lacks]) / (
        n_features - len(dropped)
    )


def _normalise_all_or_none(reader: Reader, staying: Sequence[int], progress: Progress) -> None:
    """Subjects decide for themselves when read, so only those who are outvoted are read again."""
    votes = {index: reader.reduced[index].weights is not None for index in staying}
    decision = 2 * sum(votes.values()) > len(votes)
    if outvoted := [index for index, vote in votes.items() if vote != decision]:
        progress.notice(
            f"Noise differs between voxels in {sum(votes.values())} of {len(votes)} subjects, so "
            f"{'all are' if decision else 'none is'} normalised for the fit."
        )
        reader.read(outvoted, normalise=decision)


def _announce(plan: Plan, reduced: Sequence[Reduced], n_reused: int, runtime: Runtime) -> None:
    notice, highest = runtime.progress.notice, max(each.whitening.rank for each in reduced)
    if n_reused:
        notice(f"Reused {n_reused} of {len(reduced)} subjects from the work folder.")
    if any(each.kept_means for each in reduced):
        notice("The data is already reduced to its components, so it keeps voxel means.")
    if (plan.reduction.subject_components or 0) > highest:
        notice(f"--subject-components is above every subject's rank, so {highest} are used.")


def _drop(
    plan: Plan,
    inputs: Inputs,
    n_features: int,
    reduced: Sequence[Reduced],
    coverage: Array,
    progress: Progress,
) -> Array:
    """The features that too many lack. The rest are missing for those who lack them."""
    lacks, unit = [each.dropped for each in reduced], plan.geometry.unit
    kept = nearly_everyone_has(n_features, lacks, coverage)
    if count := np.count_nonzero(~kept):
        progress.notice(
            f"Dropped {count:,} {unit} that are constant or not finite in too many subjects."
        )
    if inputs.fixed:
        kept[inputs.fixed.dropped] = False
    if np.count_nonzero(kept) < 2:
        worst = plan.subjects[int(coverage.argmin())].name
        raise DataError(f"No {unit} vary in most subjects. Check {worst}, and the mask.")
    if count := np.count_nonzero(count_lacking(n_features, lacks)[kept]):
        progress.notice(
            f"{count:,} {unit} are missing in some subjects, whose maps are zero there."
        )
    return np.flatnonzero(~kept)
