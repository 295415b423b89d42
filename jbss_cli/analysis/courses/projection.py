"""Further runs of known subjects, through what was fitted for them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError, UsageError, some
from jbss_cli.io.held import UNLABELLED, is_held
from jbss_cli.io.maps import open_maps, read_maps
from jbss_cli.io.regions import Region
from jbss_cli.io.spaces import Columns
from jbss_cli.linalg import Array, standardise
from jbss_cli.plan.cleaning import OpenRun
from jbss_cli.plan.names import Name
from jbss_cli.plan.plan import Plan, Run
from jbss_cli.reduction.subject import cleaned_run
from jbss_cli.results.names import feature_names
from jbss_cli.results.read import Result

_SHIFTS = 999
_ENOUGH_FEATURES = 0.9


def owners(result: Result, labels: Sequence[str], given: Sequence[str]) -> list[str]:
    """Whose each new dataset is: as given, or as its name says."""
    if len(given) not in (0, 1, len(labels)):
        raise UsageError(
            f"Got {len(given)} --subjects for {len(labels)} scans. Give one each, or just one."
        )
    known = {label: Name.parse(label) for label in result.labels}
    people: dict[str, dict[str, Name]] = {}
    for label, name in known.items():
        people.setdefault(name.person, {})[label] = name
    if given:
        said = [result.label_for(name) for name in given] * (len(labels) // len(given))
        for label, owner in zip(labels, said):
            name = Name.parse(label)
            theirs = people.get(name.person)
            if name.marked is not None and theirs and owner not in theirs:
                raise UsageError(
                    f"--subjects gives {label} to {owner}. Reorder it, or rename the scan."
                )
        return said
    if labels[0].startswith(f"{UNLABELLED}-") and labels != result.labels:
        raise UsageError(
            "These scans have no names, and are not one for each subject. Give subjects."
        )
    found = [label if label in known else _namesake(Name.parse(label), people) for label in labels]
    if strangers := [label for label, owner in zip(labels, found) if owner is None]:
        raise UsageError(
            f"Cannot tell from their names whose these are: {some(strangers)}. List the result's "
            f"labels in --subjects, in the scans' order: {some(known)}. For new people, "
            "use jbss apply."
        )
    return [owner for owner in found if owner]


def from_elsewhere(old: Plan, new: Plan, whose: Sequence[str]) -> str | None:
    """Groups often number their people alike, each in a folder of its own."""
    folders = {each.label: Path(each.runs[0].source.path).parent for each in old.subjects}
    for subject, owner in zip(new.subjects, whose):
        theirs, ours = folders[owner], Path(subject.runs[0].source.path).parent
        if is_held(theirs) or is_held(ours):
            continue
        for was, now in zip(theirs.parts[::-1], ours.parts[::-1]):
            if Name.parse(was).person != Name.parse(now).person:
                return (
                    f"By their names, scans under {now} are taken for the people fitted under "
                    f"{was}. If they are other people, use jbss apply."
                )
    return None


def _namesake(name: Name, people: dict[str, dict[str, Name]]) -> str | None:
    theirs, session = people.get(name.person, {}), name.occasion.get("session")
    same = list(theirs)
    if len(same) > 1:
        same = [label for label in same if theirs[label].occasion.get("session") == session]
    return same[0] if len(same) == 1 else None


def project_run(
    result: Result, owner: str, opened: OpenRun, given: Region | None
) -> tuple[Run, Array, float]:
    """The run as it was found to be, its time courses, and its standard deviation."""
    if result.temporal:
        region, weights = _temporal_weights(result, owner, opened, given)
    else:
        region, weights = result.region, result.matrix(owner)
    run, data, usable = cleaned_run(opened, region, temporal=result.temporal)
    wanted = weights.any(axis=0)
    if (share := usable[wanted].mean()) < _ENOUGH_FEATURES:
        raise DataError(
            f"{opened.scan.name}: has only {share:.0%} of {owner}'s {region.space.unit}."
        )
    usable &= wanted
    data[:, ~usable] = 0
    deviation = float(np.sqrt(np.einsum("mt,mt->m", data, data).mean(dtype=float) / usable.sum()))
    if result.temporal:
        is_joined = len(result.plan.subjects[result.labels.index(owner)].runs) > 1
        return run, data @ weights.T / (deviation if is_joined else 1), deviation
    # Maps without their mean take each volume's mean off too.
    maps = (weights - weights[:, usable].mean(axis=1, keepdims=True)) * usable
    return run, np.linalg.solve((maps @ maps.T).astype(float), maps @ data.T).T, deviation


def _temporal_weights(
    result: Result, owner: str, opened: OpenRun, given: Region | None
) -> tuple[Region, Array]:
    """Each subject has features of their own, which their mixing maps show."""
    demixing, region = result.demixing[owner], given or Region.whole(opened.scan.space)
    if path := result.mixing_maps.get(owner):
        space = open_maps(path).space
        region = Region(space, np.abs(read_maps(path, space)).max(axis=0) > 0)
        demixing = demixing[:, result.mixing[owner].any(axis=1)]
    if result.has_array(saved := feature_names(owner)):
        names = [name.decode() for name in result.array(saved)]
        space, own = Columns.named(len(names), names), opened.scan.space
        if not space.matches(own):
            raise DataError(
                f"{opened.scan.name}: does not have the parcels that {owner} was fitted on."
                + space.name_unshared(own)
            )
        region = Region(space, region.mask)
    elsewhere = path and opened.scan.space.placed and not opened.scan.space.matches(region.space)
    if region.size != demixing.shape[1] or (elsewhere and not result.plan.reading.resample):
        raise DataError(
            f"{opened.scan.name}: does not have the features that {owner} was fitted on."
        )
    return region, demixing


def between_subjects(courses: Array, seed: int) -> tuple[Array, Array, Array]:
    """For K×M×N time courses: each subject's mean correlation with the others, K×N; and its mean
    over subjects, N, with that mean's values when each subject is shifted in time."""
    scores = standardise(courses.swapaxes(1, 2)).astype("f4")
    count, _, length = scores.shape
    each = (scores * (scores.sum(axis=0) - scores)).mean(axis=2) / (count - 1)
    twice, shifted = np.concatenate([scores, scores], axis=2), []
    for starts in np.random.default_rng(seed).integers(length, size=(_SHIFTS, count)):
        total = sum(own[:, start : start + length] for own, start in zip(twice, starts))
        shifted.append((np.square(total).mean(axis=1) - count) / (count * (count - 1)))
    return each, each.mean(axis=0), np.array(shifted)
