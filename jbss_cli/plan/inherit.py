"""What of a saved Plan carries over to new scans, and what belongs to the old ones alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jbss_cli.errors import DataError, UsageError, attempt, refuse
from jbss_cli.io.formats import stem
from jbss_cli.io.regions import Region
from jbss_cli.options import Options, absolute, flag
from jbss_cli.plan.confounds import fill_pattern, is_pattern
from jbss_cli.plan.notices import same_tr
from jbss_cli.plan.plan import Plan
from jbss_cli.plan.sources import open_file
from jbss_cli.progress import Progress

_REPLACES = {
    "confounds": ("denoise", "motion"),
    "denoise": ("confounds", "confound_columns", "motion"),
}
_PER_FILE = (
    "confounds",
    "tr",
    "key",
    "time_axis",
    "voxel_order",
    "resample",
    "transform",
    "join_runs",
)
"""Options that describe the files, and so may differ without changing the preparation."""


def inherited_options(
    plan: Plan,
    given: Mapping[str, Any],
    scans: Sequence[Path],
    mask: Region | None,
    progress: Progress,
) -> Options:
    """The plan's reading, cleaning and reduction, under the options that were `given` now."""
    given = {name: value for name, value in given.items() if value is not None}
    saved = asdict(plan.reading) | asdict(plan.cleaning) | asdict(plan.reduction)
    del saved["personalise"]  # an output to ask for, and no part of preparing scans
    saved["smooth"] = plan.runs[0].smooth
    replaced = [name for option in given for name in _REPLACES.get(option, ())]
    saved["join_runs"] = plan.reading.join_runs or len(plan.runs) > len(plan.subjects) or None
    kept = (
        saved
        | asdict(plan.selection)
        | {"exclude": None}
        | dict.fromkeys([*replaced, "n_components"])
    )
    options = Options.among(kept | given, asked=given)
    values = options.keywords()
    changed = [
        flag(name)
        for name in saved
        if name not in ("n_components", *_PER_FILE) and values[name] != saved[name]
    ]
    if changed:
        progress.notice(f"The new scans are not prepared as the originals: {', '.join(changed)}.")

    if (tables := options.cleaning.confounds) and "confounds" not in given:
        if not is_pattern(tables):
            raise UsageError(
                "The original scans had confounds regressed. Give the new ones' --confounds."
            )
        refuse(_borrowed_tables(plan, tables[0], scans))
    if (tr := options.cleaning.tr) and "tr" not in given:
        stated = _stated_trs(scans, options, mask)
        known = {tr, *_stated_by_originals(plan, options, mask)}
        if all(own in known or any(same_tr(own, each) for each in known) for own in stated):
            progress.notice(f"The new scans are given the originals' --tr {tr:g}.")
        else:
            progress.notice(
                f"The originals' --tr {tr:g} is not used: the new scans' headers are unlike theirs."
            )
            return Options.among(kept | given | {"tr": None}, asked=given)
    return options


def _stated_trs(paths: Sequence[Path], options: Options, mask: Region | None) -> set[float | None]:
    opened = [attempt(open_file, path, options.reading, mask) for path in paths]
    return {scan.tr for each in opened if not isinstance(each, DataError) for scan in each}


def _stated_by_originals(plan: Plan, options: Options, mask: Region | None) -> set[float | None]:
    """Format 1 did not record what --tr overruled, so the headers are asked again."""
    recorded = {run.stated_tr for run in plan.runs}
    if recorded != {None}:
        return recorded
    return _stated_trs([Path(run.source.path) for run in plan.runs], options, mask) or recorded


def _ending(scan: Path) -> str:
    """What {prefix} leaves out, which may be all that tells two sessions apart."""
    return stem(scan).rpartition("_")[2] if "_" in stem(scan) else ""


def _borrowed_tables(plan: Plan, pattern: str, scans: Sequence[Path]) -> Iterator[str]:
    """Where the old pattern leads a new scan to the table of another session's."""
    owners = {run.table: run.source.path for run in plan.runs}
    folders = {Path(run.source.path).parent for run in plan.runs}
    # A folder that the pattern and all the originals lie in, such as ses-1, is theirs.
    theirs = set(Path(pattern).parts).intersection(*(folder.parts for folder in folders))
    endings = {_ending(Path(run.source.path)) for run in plan.runs}
    for given in scans:
        scan = Path(absolute(given))
        table = absolute(fill_pattern(pattern, scan))
        borrowed = owners.get(table, str(scan)) != str(scan)
        if "{prefix}" in pattern and "{name}" not in pattern:
            borrowed = borrowed or _ending(scan) not in endings
        if "{dir}" not in pattern and scan.parent not in folders:
            namesake = any((folder / scan.name).exists() for folder in folders)
            borrowed = borrowed or namesake or not theirs <= set(scan.parts)
        if borrowed:
            yield (
                f"{given}: the originals' pattern leads to {table}, which seems to be another "
                "scan's. Give the new scans' --confounds."
            )
