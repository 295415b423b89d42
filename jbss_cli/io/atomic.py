"""Output folders that appear whole or not at all, and never cost a file that is not ours."""

import os
import shutil
import socket
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil

from jbss_cli.errors import JbssError, UsageError
from jbss_cli.io.manifest import MANIFEST, Manifest
from jbss_cli.options import PathLike
from jbss_cli.progress import Progress

OUTDATED = "outdated"
"""Takes what was made from a folder's earlier content."""

_PARTIAL = ".jbss-partial"
_REPLACED = ".jbss-replaced"
_BY_FILE_MANAGERS = ("thumbs.db", "desktop.ini")


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is removed afterwards, as are those that killed runs left here."""
    prefix = f"{_PARTIAL}-{socket.gethostname()}-"
    parent.mkdir(parents=True, exist_ok=True)
    for left in parent.glob(f"{prefix}*"):
        process = left.name.removeprefix(prefix).partition(".")[0]
        if process.isdigit() and not psutil.pid_exists(int(process)):
            shutil.rmtree(left, ignore_errors=True)
    folder = parent / f"{prefix}{os.getpid()}.{uuid.uuid4().hex[:8]}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def output_folder(
    target: Path,
    kind: str,
    overwrite: bool,
    *,
    inputs: Iterable[PathLike | None] = (),
    recognise: Callable[[Path], Manifest | None] = lambda _: None,
    outdated: Callable[[Path], list[Path]] = lambda _: [],
    progress: Progress | None = None,
) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of a `target` of the same kind.

    `recognise` lists the files of a folder that has lost its manifest, and `outdated` finds what
    must not stay beside new content.
    """
    folder = target.resolve()

    def own_files() -> frozenset[str]:
        """Of the earlier content, if that may be replaced."""
        if folder.exists() and not folder.is_dir():
            raise JbssError(f"{target} is a file. Choose another output folder with -o.")
        earlier = Manifest.read(folder) or recognise(folder)
        if earlier:
            _check_replaceable(target, earlier.kind, kind, overwrite)
        return earlier.files if earlier else frozenset()

    if ours := own_files():
        _spare(inputs, target, ours, outdated(folder))
    elif folder.exists() and not all(_is_clutter(folder, path) for path in _files(folder)):
        raise JbssError(
            f"{target} holds files that jbss did not write, so it is never replaced. "
            "Choose a new or empty output folder."
        )
    # A container's mounted output cannot be renamed, and a shell should not lose its folder.
    in_place = folder.exists() and (
        os.path.ismount(folder)
        or Path.cwd().is_relative_to(folder)
        or not os.access(folder.parent, os.W_OK)
    )
    with temporary_folder(folder if in_place else folder.parent) as staging:
        yield staging
        written = frozenset(path.relative_to(staging).as_posix() for path in _files(staging))
        Manifest(kind, written).write(staging)
        if not folder.exists():
            staging.rename(folder)
            return
        try:
            ours = own_files()
            aside = outdated(folder) if ours else []
            kept = _places(folder, ours, aside)
            _check_room(folder, staging, written, kept)
        except JbssError as error:
            rescued = _unused(staging.parent, f"{folder.name}_new")
            staging.rename(rescued)
            raise JbssError(f"{error} The finished {kind} is in {rescued}.") from error
        _replace(folder, staging, kept, ours, in_place)
    if aside:
        moved = ", ".join(path.relative_to(folder).as_posix() for path in aside)
        (progress or Progress()).notice(
            f"Moved {moved} into {target / OUTDATED}: made for the {kind} that was replaced."
        )


@contextmanager
def added_file(folder: Path, name: str, manifest: Manifest) -> Iterator[Path]:
    """Yield a path to write, which then becomes `name` in a folder of ours."""
    if name not in manifest.files and (folder / name).exists():
        raise JbssError(f"{folder / name} was not written by jbss. Move it away first.")
    with temporary_folder(folder) as staging:
        yield staging / name
        Manifest(manifest.kind, manifest.files | {name}).write(staging)
        for entry in (MANIFEST, name):
            (staging / entry).replace(folder / entry)


def _check_replaceable(target: Path, earlier: str, kind: str, overwrite: bool) -> None:
    if earlier != kind:
        raise JbssError(
            f"{target} holds {earlier} files, which {kind} files never replace. Choose another."
        )
    if not overwrite:
        raise JbssError(
            f"{target} holds earlier {kind} files. Give --overwrite, or another folder."
        )


def _spare(
    inputs: Iterable[PathLike | None], target: Path, ours: frozenset[str], aside: Sequence[Path]
) -> None:
    folder = target.resolve()
    for given in filter(None, inputs):
        if (path := Path(given).resolve()).is_relative_to(folder) and (
            path == folder
            or path.relative_to(folder).as_posix() in ours
            or any(map(path.is_relative_to, aside))
        ):
            raise UsageError(
                f"{given} is an input, and replacing {target} would destroy it. Choose another "
                "output folder."
            )


def _is_clutter(folder: Path, path: Path) -> bool:
    """Empty folders, and what file managers and workflow engines leave behind."""
    hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    return hidden or path.name.lower() in _BY_FILE_MANAGERS or _is_folder(path)


def _places(folder: Path, ours: frozenset[str], aside: Sequence[Path]) -> dict[Path, Path]:
    """For all that survives a replacement, where it is and where it goes, within the folder."""
    attic, places = _unused(folder / OUTDATED, "").relative_to(folder), {}
    for path in _files(folder):
        inside = path.relative_to(folder)
        if any(map(path.is_relative_to, aside)):
            places[inside] = attic / inside
        elif inside.as_posix() not in ours and inside != Path(MANIFEST):
            places[inside] = inside
    return places


def _check_room(
    folder: Path, staging: Path, written: frozenset[str], kept: dict[Path, Path]
) -> None:
    for path, place in kept.items():
        merges = _is_folder(folder / path) and (staging / place).is_dir()
        if ((staging / place).exists() and not merges) or any(
            above.as_posix() in written for above in place.parents
        ):
            raise JbssError(f"{folder / path} was not written by jbss, and is in the way.")


def _replace(
    folder: Path, staging: Path, kept: dict[Path, Path], ours: frozenset[str], in_place: bool
) -> None:
    # Not a temporary name: were we killed between the renames, the earlier content stays here.
    old = (folder if in_place else folder.parent) / f"{_REPLACED}-{uuid.uuid4().hex[:8]}"
    move = _move_entries if in_place else Path.rename
    try:
        move(folder, old)
        move(staging, folder)
    except BaseException:
        if not folder.exists():
            old.rename(folder)
        raise
    for path, place in kept.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        if not (folder / place).is_dir():
            (old / path).rename(folder / place)
    for path in _files(old):
        if path.relative_to(old).as_posix() in ours or path == old / MANIFEST:
            path.unlink()
    for root, _, _ in old.walk(top_down=False):
        with suppress(OSError):
            root.rmdir()


def _unused(parent: Path, stem: str) -> Path:
    return next(path for number in count(1) if not (path := parent / f"{stem}{number}").exists())


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _entries(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith((_PARTIAL, _REPLACED))]


def _files(folder: Path) -> list[Path]:
    """The files and empty folders below a folder; links are not followed."""
    return [
        file
        for entry in _entries(folder)
        for file in ((_is_folder(entry) and _files(entry)) or [entry])
    ]


def _move_entries(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    # The summary moves last, so a folder that has one is whole.
    for entry in sorted(_entries(source), key=lambda entry: entry.name == "summary.json"):
        entry.rename(target / entry.name)
