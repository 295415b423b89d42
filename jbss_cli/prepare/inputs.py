"""Check every header before any data is read, and settle the space that the scans share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jbss_cli.errors import DataError, UsageError, attempt, refuse
from jbss_cli.io.arrays import UNPLACED
from jbss_cli.io.bids import entities
from jbss_cli.io.formats import open_scans
from jbss_cli.io.labels import absolute, label_scans
from jbss_cli.io.scan import Hints, Scan
from jbss_cli.io.spaces import Columns, Grid, Space
from jbss_cli.options import Cleaning, PathLike, Reading
from jbss_cli.prepare.clean import Cleaner
from jbss_cli.prepare.confounds import confound_files, plan_cleaning
from jbss_cli.prepare.load import Region
from jbss_cli.prepare.maps import open_maps, read_mask


@dataclass(frozen=True)
class Entry:
    """What the user asks to be one dataset: a file, or a subject's fMRIPrep runs."""

    paths: tuple[Path, ...]
    label: str | None = None
    """None for a plain file, which is named after its path."""
    brain_masks: tuple[Path, ...] = ()

    def absolute(self) -> "Entry":
        paths, masks = (tuple(map(absolute, each)) for each in (self.paths, self.brain_masks))
        return Entry(paths, self.label, masks)


def entries_for(files: Iterable[PathLike] | PathLike) -> list[Entry]:
    return [Entry((Path(file),)) for file in ([files] if isinstance(files, PathLike) else files)]


@dataclass(frozen=True)
class Run:
    scan: Scan
    cleaner: Cleaner


@dataclass(frozen=True)
class Subject:
    label: str
    runs: tuple[Run, ...]
    brain_masks: tuple[Path, ...] = ()

    @property
    def scan(self) -> Scan:
        return self.runs[0].scan

    @property
    def scans(self) -> list[Scan]:
        return [run.scan for run in self.runs]

    @property
    def n_kept(self) -> int:
        return sum(len(run.cleaner.kept) for run in self.runs)

    @property
    def tr(self) -> float | None:
        values = {run.cleaner.tr for run in self.runs}
        return values.pop() if len(values) == 1 else None


def given_region(reading: Reading) -> Region | None:
    """The user's mask, in its own space."""
    if reading.mask is None:
        return None
    space = open_maps(reading.mask).space
    return Region(space, read_mask(reading.mask, space))


def open_file(path: Path, reading: Reading, given: Region | None) -> list[Scan]:
    counts = () if given is None else (given.size, given.space.size)
    scans = open_scans(
        path, Hints(reading.key, reading.time_axis, reading.domain == "spatial", counts)
    )
    return [_placed(scan, reading, given) for scan in scans]


def _placed(scan: Scan, reading: Reading, given: Region | None) -> Scan:
    """Bare arrays take their geometry from the mask."""
    space = scan.space
    if isinstance(space, Columns):
        return replace(scan, order=reading.voxel_order or scan.order)
    bare = isinstance(space, Grid) and space.affine is UNPLACED
    if bare and given and getattr(given.space, "shape", None) == getattr(space, "shape", ()):
        return replace(scan, space=given.space)
    return scan


def open_subjects(
    entries: Sequence[Entry], reading: Reading, cleaning: Cleaning, given: Region | None
) -> list[Subject]:
    """Raises one error that lists every file that cannot be used."""
    if not entries:
        raise UsageError("No input files. Name the scans, or give a list with --files-from.")
    problems: list[object] = []
    groups: list[tuple[Entry, list[Scan]]] = []
    for entry in entries:
        opened = [attempt(open_file, path, reading, given) for path in entry.paths]
        problems += [outcome for outcome in opened if isinstance(outcome, DataError)]
        found = [scan for outcome in opened if isinstance(outcome, list) for scan in outcome]
        groups += [(entry, found)] if entry.label else [(entry, [scan]) for scan in found]
    scans = [scan for _, group in groups for scan in group]
    problems += repeats(scans)
    problems += [
        f"{scan.name}: a single 3D image, not a time series. Leave it out, or give it as --mask."
        for scan in scans
        if scan.n_volumes == 1
    ]
    series = [scan for scan in scans if scan.n_volumes > 1]
    problems += _misfits(series, reading, cleaning, given) if series else []
    if problems and cleaning.confounds:
        refuse(problems)  # tables are paired with scans by position, which is now unsure
    fmriprep = any(entry.label for entry in entries)
    cleaners = {
        id(scan): attempt(plan_cleaning, scan, file, cleaning, fmriprep)
        for scan, file in zip(series, confound_files(series, cleaning))
    }
    refuse(problems + [plan for plan in cleaners.values() if isinstance(plan, DataError)])
    labels = label_scans([group[0] for _, group in groups])
    return [
        Subject(
            entry.label or label,
            tuple(Run(scan, cleaners[id(scan)]) for scan in group),  # type: ignore[arg-type]
            entry.brain_masks,
        )
        for (entry, group), label in zip(groups, labels)
    ]


def repeats(scans: list[Scan]) -> Iterator[str]:
    seen: dict[tuple[int, int, str], Scan] = {}
    for scan in scans:
        status = scan.files[0].stat()
        first = seen.setdefault((status.st_dev, status.st_ino, scan.member), scan)
        if first is not scan:
            also = "" if first.name == scan.name else f", also as {first.name}"
            yield f"{scan.name}: given twice{also}. Name each scan once."


def usual_space(scans: Sequence[Scan]) -> Space:
    """The space, and the way of storing it, that most scans have; input order plays no part."""
    families: list[list[Space]] = []
    for scan in sorted(scans, key=lambda scan: scan.name):
        family = next((each for each in families if each[0].matches(scan.space)), None)
        if family is None:
            families.append(family := [])
        family.append(scan.space)
    largest = max(families, key=len)
    layouts = [_layout(space, largest[0]) for space in largest]
    return largest[layouts.index(Counter(layouts).most_common(1)[0][0])]


def _layout(space: Space, first: Space) -> bytes:
    both_grids = isinstance(space, Grid) and isinstance(first, Grid)
    return np.asarray(space.orientation_to(first)).tobytes() if both_grids else b""  # type: ignore[attr-defined]


def shared_space(scans: Sequence[Scan], reading: Reading, given: Region | None) -> Space:
    """Where the maps will lie: with the scans, unless only the mask gives them a geometry."""
    placed = [scan for scan in scans if not isinstance(scan.space, Columns)]
    if given and (
        given.fixed or not placed or (reading.resample and isinstance(given.space, Grid))
    ):
        return given.space
    return usual_space(placed if given else scans)


def _misfits(
    scans: list[Scan], reading: Reading, cleaning: Cleaning, given: Region | None
) -> Iterator[str]:
    for scan in scans:
        if cleaning.smooth and not isinstance(scan.space, Grid):
            yield f"{scan.name}: --smooth needs volume images, not {scan.space.describe()}."
    space = shared_space(scans, reading, given)
    named = Counter(entities(scan.path.name).get("space") for scan in scans)
    usual_name = named.most_common(1)[0][0]
    for scan in scans:
        own, name = scan.space, entities(scan.path.name).get("space")
        if given and isinstance(own, Columns):
            if own.size not in (given.size, given.space.size):
                yield (
                    f"{scan.name}: has {own.size:,} features, but the mask has {given.size:,} "
                    f"inside and {given.space.size:,} in all. Check --mask and --time-axis."
                )
        elif reading.domain == "temporal" or (
            reading.resample and type(own) is type(space) is Grid
        ):
            continue
        elif not own.matches(space):
            advice = " If both are in one anatomical space, give --resample."
            yield (
                f"{scan.name}: has {own.describe()}, but the others have {space.describe()}."
                + (advice if type(own) is type(space) is Grid else _unshared_names(own, space))
            )
        elif name and usual_name and name != usual_name:
            yield f"{scan.name}: is in space {name}, but the others are in {usual_name}."


def _unshared_names(one: Space, other: Space) -> str:
    names = set(getattr(one, "names", ())) ^ set(getattr(other, "names", ()))
    return f" Not in both: {', '.join(sorted(names)[:5])}." if names else ""
