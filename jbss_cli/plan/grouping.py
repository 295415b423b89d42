"""Which scans are one run, and which runs are one dataset."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from jbss_cli.errors import DataError, some
from jbss_cli.io.bids import entities, join_entities
from jbss_cli.io.formats import stem
from jbss_cli.io.hemispheres import both_hemispheres
from jbss_cli.io.labels import label_scans
from jbss_cli.io.scan import Scan
from jbss_cli.io.sides import without_any_side, without_side
from jbss_cli.options import absolute
from jbss_cli.plan.names import Name

_HCP = re.compile(r"/([^/]+)/MNINonLinear/Results/([rt]fMRI_[A-Za-z]+)[^/]*/[^/]+$")


def join_hemispheres(scans: Sequence[Scan]) -> list[Scan]:
    """Left and right surfaces whose names differ in nothing else become one scan."""
    sides: dict[object, dict[str, Scan]] = defaultdict(dict)
    for scan in scans:
        shared = absolute(without_side(scan.path)) if scan.space.hemisphere else id(scan)
        if (first := sides[shared].setdefault(scan.space.hemisphere or "", scan)) is not scan:
            raise DataError(f"{first.name} and {scan.name} are the same hemisphere. Give one.")
    _check_sides_clear([scan for scan in scans if scan.space.hemisphere])
    paired = any(len(own) == 2 for own in sides.values())
    if lone := [
        s.name
        for own in sides.values()
        for side, s in own.items()
        if side and len(own) == 1 and paired
    ]:
        raise DataError(f"{', '.join(lone)}: the other hemisphere is not among the files.")
    return [
        both_hemispheres(own["left"], own["right"]) if len(own) == 2 else next(iter(own.values()))
        for own in sides.values()
    ]


def _check_sides_clear(scans: Sequence[Scan]) -> None:
    """Or s1_L_tap_right and s1_R_tap_right would be two people's right hemispheres."""
    seen: dict[tuple[Path, str | None], Scan] = {}
    for scan in scans:
        bare = without_any_side(Path(absolute(scan.path)))
        if bare and (first := seen.setdefault((bare, scan.space.hemisphere), scan)) is not scan:
            raise DataError(
                f"{first.name} and {scan.name}: cannot tell which word names the hemisphere. "
                "Rename them with hemi-L and hemi-R."
            )


def is_hcp_layout(scans: Sequence[Scan]) -> bool:
    """Of several people, all at one task."""
    found = [_HCP.search(Path(absolute(scan.path)).as_posix()) for scan in scans]
    people, tasks = ({match[part] for match in found if match} for part in (1, 2))
    return all(found) and len(people) > 1 and len(tasks) == 1


def group_scans(scans: Sequence[Scan], *, join: bool, by_entities: bool) -> dict[str, list[int]]:
    """Each dataset's label, and its scans."""
    labels = label_scans(scans)
    if not (join or by_entities):
        return {label: [index] for index, label in enumerate(labels)}
    groups = defaultdict(list)
    for index, (scan, label) in enumerate(zip(scans, labels)):
        groups[_person(scan, label, by_entities) if join else index].append(index)
    named: dict[str, list[int]] = {}
    for person, indices in groups.items():
        label = (
            _shared_entities([scans[index] for index in indices]) if by_entities else str(person)
        )
        if not by_entities:
            _check_are_runs([scans[index] for index in indices])
        if named.setdefault(label, indices) is not indices:
            raise DataError(
                f"{scans[indices[0]].name}: another scan has the same entities. Rename one."
            )
    return named


def _check_are_runs(scans: Sequence[Scan]) -> None:
    """Echoes, tasks and cleaned copies are not further runs."""
    versions = {}
    for scan in scans:
        # REST1 is an occasion only beside a subject, whom HCP names in a folder.
        is_hcp = bool(_HCP.search(Path(absolute(scan.path)).as_posix()))
        name = Name.parse("sub-0_" * is_hcp + stem(scan.whole_path))
        others = {
            k: v for k, v in name.occasion.items() if k not in ("session", "run", "rest", "dir")
        }
        versions[name.words, tuple(others.items())] = scan.path.name
    if len(versions) > 1:
        raise DataError(
            f"{scans[0].path.parent}: {some(versions.values())} differ in more than their run, so "
            "they are not joined. Name one kind of file, or give --no-join-runs."
        )


def _person(scan: Scan, label: str, by_entities: bool) -> str:
    if by_entities:
        return entities(scan.path.name).get("sub", label)
    if found := _HCP.search(Path(absolute(scan.path)).as_posix()):
        return found[1]
    return Name.parse(label).title


def _shared_entities(scans: Sequence[Scan]) -> str:
    found = [entities(scan.whole_path.name) for scan in scans]
    shared = {
        k: v for k, v in found[0].items() if k != "desc" and all(e.get(k) == v for e in found)
    }
    return join_entities(shared) or stem(scans[0].whole_path)
