"""Open every header before any data is read, and check that the scans belong together."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jbss_cli.errors import UsageError
from jbss_cli.io.arrays import UNPLACED
from jbss_cli.io.bids import NATIVE_SPACES, entities
from jbss_cli.io.formats import open_scans
from jbss_cli.io.maps import open_maps, read_mask
from jbss_cli.io.regions import Region
from jbss_cli.io.scan import Hints, Scan
from jbss_cli.io.spaces import Columns, Space
from jbss_cli.options import PathLike, Reading
from jbss_cli.plan.plan import Exclusion


@dataclass(frozen=True)
class Request:
    """The files that a command is to work on."""

    paths: Sequence[Path]
    fmriprep: bool = False
    """They are labelled by their entities, and have their confounds and masks beside them."""
    separate_runs: bool = False
    absent: Sequence[Exclusion] = ()
    """Subjects who have no file."""

    @classmethod
    def of(cls, files: Iterable[PathLike] | PathLike) -> Request:
        paths = list(map(Path, [files] if isinstance(files, PathLike) else files))
        if not paths:
            raise UsageError("No input files. Name the scans, or give a list with --files-from.")
        return cls(paths)


def given_region(reading: Reading) -> Region | None:
    """The user's mask, in its own space."""
    if reading.mask is None:
        return None
    space = open_maps(reading.mask).space
    return Region(space, read_mask(reading.mask, space))


def open_file(path: Path, reading: Reading, given: Region | None) -> list[Scan]:
    counts = () if given is None else (given.size, given.space.size)
    scans = open_scans(
        path, Hints(reading.key, reading.time_axis, not reading.temporal, counts, reading.transform)
    )
    return [_placed(scan, reading, given) for scan in scans]


def _placed(scan: Scan, reading: Reading, given: Region | None) -> Scan:
    """Bare arrays take their geometry from the mask."""
    if not scan.space.placed:
        return replace(scan, order=reading.voxel_order or scan.order)
    own, masks = scan.space.grid, given and given.space.grid
    if own and masks and own.affine is UNPLACED and own.shape == masks.shape:
        return replace(scan, space=masks)
    return scan


def repeats(scans: Sequence[Scan]) -> Iterator[str]:
    """Of files. In memory, as for copies of a file, the values give a repeat away later."""
    seen: dict[tuple[int, int, str], Scan] = {}
    for scan in (scan for scan in scans if scan.files):
        status = scan.files[0].stat()
        first = seen.setdefault((status.st_dev, status.st_ino, scan.member), scan)
        if first is not scan:
            also = "" if first.name == scan.name else f", also as {first.name}"
            yield f"{scan.name}: given twice{also}. Name each scan once."


def usual_space(scans: Sequence[Scan]) -> Space:
    """The space, and the way of storing it, that most scans have; input order plays no part."""
    families: list[list[Space]] = []
    # One without names matches any, so it must not stand for those that have them.
    for scan in sorted(scans, key=lambda scan: (not _has_own_names(scan.space), scan.name)):
        family = next((each for each in families if each[0].matches(scan.space)), None)
        if family is None:
            families.append(family := [])
        family.append(scan.space)
    largest = max(families, key=len)
    layouts = [space.storage(largest[0]) for space in largest]
    return largest[layouts.index(Counter(layouts).most_common(1)[0][0])]


def _has_own_names(space: Space) -> bool:
    return isinstance(space, Columns) and bool(space.names) and not space.counted


def unsure_order(scans: Sequence[Scan], space: Space) -> str | None:
    """Features without names go by position, which means nothing if others' orders differ."""
    unnamed = [scan.name for scan in scans if not scan.space.names]
    if not any(space.by_position(scan.space) for scan in scans):
        return None
    first: dict[frozenset[str], Scan] = {}
    for scan in (scan for scan in scans if scan.space.names):
        other = first.setdefault(frozenset(scan.space.names), scan)
        if other.space.names != scan.space.names:
            lacking = unnamed[0] if unnamed else "the mask, the result or another input"
            return (
                f"{scan.name}: lists its columns in another order than {other.name}, and {lacking} "
                "has no names to match them by. Put all in one order."
            )
    return None


def shared_space(scans: Sequence[Scan], reading: Reading, given: Region | None) -> Space:
    """Where the maps will lie: with the scans, unless only the mask gives them a geometry."""
    placed = [scan for scan in scans if scan.space.placed]
    if given and (not placed or (reading.resample and given.space.grid)):
        return with_names_of(usual_space(scans), given.space) if not placed else given.space
    return usual_space(placed if given else scans)


def with_names_of(scans: Space, mask: Space) -> Space:
    """A bare vector as a mask must not cost the parcels their names."""
    is_bare = not (mask.placed or mask.names)
    return scans if is_bare and scans.names and scans.size == mask.size else mask


def template_of(path: PathLike) -> str | None:
    return entities(Path(path).name).get("space")


def usual_template(paths: Iterable[PathLike]) -> str | None:
    named = Counter(sorted(filter(None, map(template_of, paths))))
    return named.most_common(1)[0][0] if named else None


def in_native_spaces(scans: Sequence[Scan], fmriprep: bool) -> str | None:
    """fMRIPrep gives no `space-` to a scan in its own."""
    native = [s for s in scans if template_of(s.path) in (*NATIVE_SPACES, *[None] * fmriprep)]
    if len({entities(scan.path.name).get("sub") for scan in native}) < 2:
        return None
    return (
        f"{native[0].name}: is in its subject's native space, where voxels do not correspond "
        "between people. Use a template such as MNI152NLin2009cAsym."
    )


def misfit(
    scan: Scan, space: Space, template: str | None, reading: Reading, given: Region | None
) -> str | None:
    """Why a scan cannot be read onto the space of the others."""
    own, named = scan.space, template_of(scan.path)
    if named and template and named != template:
        return (
            f"{scan.name}: is in space {named}, but the others are in {template}. Resampling "
            "does not register one to the other; use scans in one space."
        )
    if given and not own.placed and (given.space.placed or reading.temporal):
        if own.size in (given.size, given.space.size):
            return None
        return (
            f"{scan.name}: has {own.size:,} features, but the mask has {given.size:,} inside and "
            f"{given.space.size:,} in all. Check --mask and --time-axis."
        )
    if own.matches(space) or (reading.resample and own.resamples_to(space)):
        return None
    advice = " If both are in one anatomical space, give --resample."
    return f"{scan.name}: has {own.describe()}, but the others have {space.describe()}." + (
        advice if own.resamples_to(space) else own.name_unshared(space)
    )
