"""From files to labelled datasets: opened, paired, laid out, joined, and without those excluded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from jbss_cli.errors import DataError, attempt, refuse, successes
from jbss_cli.io.formats import stem
from jbss_cli.io.hemispheres import both_hemispheres
from jbss_cli.io.processes import for_tables
from jbss_cli.io.regions import Region
from jbss_cli.io.scan import Scan
from jbss_cli.options import Options, Reading, absolute
from jbss_cli.plan.confounds import is_pattern, paired_tables
from jbss_cli.plan.exclusion import BY_NAME, check_all_named, is_named
from jbss_cli.plan.grouping import group_scans, is_hcp_layout, join_hemispheres
from jbss_cli.plan.layout import settle_layouts
from jbss_cli.plan.plan import Exclusion, Source, file_name
from jbss_cli.plan.sources import Request, open_file, repeats
from jbss_cli.workers import Threads


@dataclass(frozen=True)
class Datasets:
    groups: dict[str, list[Scan]]
    tables: list[Path | None]
    """The confounds that were given for each of `scans`."""
    excluded: list[Exclusion]
    problems: list[object]
    regrouped: bool

    @property
    def scans(self) -> list[Scan]:
        return [scan for group in self.groups.values() for scan in group]


def open_datasets(request: Request, options: Options, mask: Region | None) -> Datasets:
    reading, patterns = options.reading, options.selection.exclude
    used: set[str] = set()

    def is_excluded(path: Path, member: str = "", label: str = "") -> bool:
        used.update(found := [each for each in patterns if is_named(each, path, member, label)])
        return bool(found)

    scans: list[Scan] = []
    problems: list[object] = []
    excluded = []
    for path, found in _opened(request.paths, options, mask):
        if isinstance(found, list):
            scans += found
        elif is_excluded(path):
            excluded.append(Exclusion(stem(path), BY_NAME, path.name))
        else:
            problems.append(found)
    twice = list(repeats(scans))
    problems += twice
    listed = options.cleaning.confounds and not is_pattern(options.cleaning.confounds)
    if not scans or twice or listed:
        refuse(problems)  # labels, and the pairing of listed tables with scans, are now unsure
    scans = join_hemispheres(scans)
    tables = paired_tables([scan.path for scan in scans], options.cleaning.confounds)
    join = not request.separate_runs if request.fmriprep else reading.join_runs
    join = is_hcp_layout(scans) if join is None else join
    groups = group_scans(scans, join=join, by_entities=request.fmriprep)

    kept: dict[int, str] = {}
    for label, indices in groups.items():
        for index in indices:
            if is_excluded((scan := scans[index]).path, scan.member, label):
                excluded.append(Exclusion(label, BY_NAME, file_name(scan.name)))
            else:
                kept[index] = label
    used.update(p for p in patterns for each in request.absent if is_named(p, Path(each.label)))
    if not kept:
        refuse(problems or ["--exclude leaves no scans."])
    check_all_named(patterns, used, list(groups))

    def transposed(scan: Scan) -> Scan:
        return open_file(scan.path, replace(reading, time_axis=1), mask)[0]

    datasets: dict[str, list[Scan]] = {}
    laid_out = settle_layouts([scans[index] for index in kept], reading, mask, transposed)
    for label, scan in zip(kept.values(), laid_out):
        datasets.setdefault(label, []).append(scan)
    regrouped = list(kept) != sorted(kept) and not request.fmriprep
    return Datasets(datasets, [tables[index] for index in kept], excluded, problems, regrouped)


def open_sources(sources: Sequence[Source], reading: Reading, mask: Region | None) -> list[Scan]:
    """As a saved Plan had them."""

    @cache
    def members(path: str, time_axis: int | None) -> list[Scan]:
        axis = reading.time_axis if time_axis is None else time_axis
        return open_file(Path(path), replace(reading, time_axis=axis), mask)

    def scan_of(source: Source) -> Scan:
        found = members(source.path, source.time_axis)
        scan = next((scan for scan in found if scan.member == source.member), found[0])
        if source.partner:
            scan = both_hemispheres(scan, members(source.partner, None)[0])
        return replace(scan, order=source.voxel_order or scan.order)

    return successes(attempt(scan_of, source) for source in sources)


def _opened(
    paths: Sequence[Path], options: Options, mask: Region | None
) -> Iterator[tuple[Path, list[Scan] | DataError]]:
    """Headers take no time, but a text table has to be read whole."""
    resources, opening = options.resources, partial(attempt, _time_series, options.reading, mask)
    if resources.scheduler:  # whose workers have another current folder
        paths = [Path(absolute(path)) for path in paths]
    workers = for_tables(paths, Threads(resources.jobs), resources.memory_bound()) or Threads(1)
    return zip(paths, list(workers.map(opening, paths)))


def _time_series(reading: Reading, mask: Region | None, path: Path) -> list[Scan]:
    scans = open_file(path, reading, mask)
    if single := [scan.name for scan in scans if scan.n_volumes == 1]:
        raise DataError(
            f"{single[0]}: a single 3D image, not a time series. Leave it out, or use it as --mask."
        )
    return scans
