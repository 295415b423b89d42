"""What a set of files holds, and what a run on them will need, from headers alone."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from jbss_cli.errors import DataError, attempt
from jbss_cli.interface.public import public
from jbss_cli.io.scan import Scan
from jbss_cli.options import COMMANDS, Options, PathLike, flag
from jbss_cli.plan.notices import idle_for_files
from jbss_cli.plan.sources import Request, given_region, open_file, repeats, usual_space
from jbss_cli.progress import Progress
from jbss_cli.reduction.budget import process_bytes, reading_bytes, solving_bytes
from jbss_cli.workers import usable_cores

_BRAIN_SHARE = 0.35
"""Of a typical field of view."""


@public(*COMMANDS["inspect"])
def inspect(files: Iterable[PathLike], **keywords: Any) -> dict[str, Any]:
    """Groups of like scans, the odd ones out, unreadable files and memory in bytes."""
    options = Options.of("inspect", keywords)
    given = given_region(options.reading)
    opened = [attempt(open_file, path, options.reading, given) for path in Request.of(files).paths]
    scans = [scan for outcome in opened if isinstance(outcome, list) for scan in outcome]
    problems = [str(outcome) for outcome in opened if isinstance(outcome, DataError)]
    summary: dict[str, Any] = {"n_scans": len(scans), "groups": [], "odd": [], "memory": None}
    summary["problems"] = [*problems, *repeats(scans)]
    if not scans:
        return summary
    for name, cause in idle_for_files(scans, given).items():
        if name in options.asked:
            Progress().no_effect(flag(name), cause)
    space = usual_space(scans)
    fitting = [scan.space.matches(space) for scan in scans]
    kinds = Counter(
        ((space if fits else scan.space).describe(), scan.n_volumes, scan.tr)
        for scan, fits in zip(scans, fitting)
    )
    summary["groups"] = [
        {"scans": count, "space": described, "volumes": length, "tr": tr}
        for (described, length, tr), count in kinds.most_common()
    ]
    length, tr = (
        Counter(getattr(s, key) for s in scans).most_common(1)[0][0] for key in ("n_volumes", "tr")
    )
    for scan, fits in zip(scans, fitting):
        reasons = {
            f"has {scan.space.describe()}": not fits,
            "is a single 3D image": scan.n_volumes == 1,
            f"has {scan.n_volumes} volumes, not {length}": scan.n_volumes not in (1, length),
            f"has TR {scan.tr or 'unknown'}, not {tr or 'unknown'}": scan.tr != tr
            and scan.n_volumes > 1,
        }
        if found := [reason for reason, holds in reasons.items() if holds]:
            summary["odd"].append({"file": scan.name, "reasons": found})
    guess = int(space.size * (_BRAIN_SHARE if space.grid else 1))
    summary["memory"] = _memory(scans, given.size if given else guess, options)
    return summary


def _memory(scans: list[Scan], n_features: int, options: Options) -> dict[str, int]:
    size = options.reduction.expected
    order = min(2 * size, max(scan.n_volumes for scan in scans))
    reading = max(reading_bytes([scan], n_features, order) for scan in scans)
    solving = solving_bytes(options.method, len(scans), size, order)
    jobs = min(options.resources.jobs or usable_cores(), len(scans))
    reduced = 4 * len(scans) * order * n_features
    return {
        "features": n_features,
        "least": process_bytes(max(reading, solving)),
        "all_in_memory": process_bytes(reduced + max(jobs * reading, solving)),
        "available": options.resources.memory_bound(),
    }
