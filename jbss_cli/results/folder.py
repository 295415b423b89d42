"""A result folder's place on disk: what a new result may replace, and what it outdates."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jbss_cli.errors import DataError
from jbss_cli.io.atomic import OUTDATED, added_file, output_folder
from jbss_cli.io.manifest import Manifest
from jbss_cli.options import PathLike
from jbss_cli.progress import Progress
from jbss_cli.results import component_table, names
from jbss_cli.results.decisions import is_edited
from jbss_cli.results.read import Result, load_result

_KIND = "result"


@contextmanager
def result_folder(
    target: Path, overwrite: bool, inputs: Iterable[PathLike | None], progress: Progress
) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of `target`."""
    with output_folder(
        target, _KIND, overwrite, inputs=inputs, recognise=_recognise, outdated=_outdated,
        progress=progress,
    ) as folder:  # fmt: skip
        yield folder


@contextmanager
def added_to(result: Result, name: str) -> Iterator[Path]:
    """Yield a path to write, which then joins the result unless that was replaced meanwhile."""
    if result.stamp is None:
        yield result.folder / name  # the whole folder is still being staged
        return
    manifest = Manifest.read(result.folder) or _manifest_of(result)
    with added_file(result.folder, name, manifest) as path:
        yield path
        result.check_current()


def _recognise(folder: Path) -> Manifest | None:
    """Copies lose hidden files, but a result's summary names its files too."""
    with suppress(DataError):
        return _manifest_of(load_result(folder))
    return None


def _manifest_of(result: Result) -> Manifest:
    record = result.record
    suffix = record.group_components.removeprefix(names.group_maps(""))
    files = {*names.FIXED, record.group_components, names.mask(suffix)}
    for subject in record.subjects:
        files |= {subject.components, subject.mixing, subject.personal or subject.components}
        files.add(names.subject_times(subject.label))
        if result.temporal:
            files |= {names.subject_mixing(subject.label, ending) for ending in names.MAP_SUFFIXES}
    return Manifest(_KIND, frozenset(name for name in files if (result.folder / name).exists()))


def _outdated(folder: Path) -> list[Path]:
    """What was made from the result in a folder, or written about its components."""
    tables = [folder / name for name in (names.COMPONENT_TABLE, names.STABILITY_TABLE)]
    suggested: dict[str, str] = {}
    with suppress(DataError):
        suggested = load_result(folder).record.suggested_names
    found = [path for path in tables if component_table.is_annotated(path, suggested)]
    found += [path for path in [folder / names.LABELS] if is_edited(path, suggested)]
    for root, below, _ in os.walk(folder):
        inner = [Path(root, name) for name in sorted(below) if name[0] != "." and name != OUTDATED]
        found += filter(_is_derived, inner)
        below[:] = [path.name for path in inner if path not in found]
    return found


def _is_derived(folder: Path) -> bool:
    """By its files, since a copy may have no manifest."""
    if any((folder / name).exists() for name in names.OF_EXPORTS):
        return True
    with suppress(OSError, ValueError, AttributeError):
        summary = json.loads((folder / names.SUMMARY).read_bytes())
        return bool(
            summary.get("reference") if "format_version" in summary else summary.get("result")
        )
    return False
