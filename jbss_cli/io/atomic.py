"""Output folders that appear whole or not at all, and never cost a file that is not ours."""

import json
import os
import shutil
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from jbss_cli.errors import JbssError
from jbss_cli.io.scan import damage_named

MANIFEST = ".jbss-manifest.json"
"""Lists the files that jbss wrote; only those may ever be deleted."""

_PARTIAL = ".jbss-partial"


def _check_output(folder: Path, kind: str, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise JbssError(f"{folder} is a file. Choose another output folder with -o.")
    if not folder.exists() or not _entries(folder):
        return
    if not (folder / MANIFEST).is_file():
        raise JbssError(
            f"{folder} holds files that jbss did not write, so it is never replaced. "
            "Choose a new or empty output folder."
        )
    if (earlier := _manifest(folder)["kind"]) != kind:
        raise JbssError(
            f"{folder} holds {earlier} files, which {kind} files never replace. Choose another."
        )
    if not overwrite:
        raise JbssError(
            f"{folder} holds earlier {kind} files. Give --overwrite, or another folder."
        )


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
def output_folder(target: Path, kind: str, overwrite: bool) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of a `target` of the same kind."""
    _check_output(target, kind, overwrite)
    folder = target.resolve()
    # A container's mounted output cannot be renamed, and a shell should not lose its folder.
    in_place = folder.exists() and (
        folder.is_mount()
        or Path.cwd().is_relative_to(folder)
        or not os.access(folder.parent, os.W_OK)
    )
    with temporary_folder(folder if in_place else folder.parent) as staging:
        yield staging
        written = {path.relative_to(staging).as_posix() for path in _files(staging)}
        (staging / MANIFEST).write_text(json.dumps({"kind": kind, "files": sorted(written)}))
        _check_output(target, kind, overwrite)
        if folder.exists() and _entries(folder):
            _replace(folder, staging, written, in_place)
        elif in_place:
            _move_entries(staging, folder)
        else:
            staging.rename(folder)


@contextmanager
def added_file(folder: Path, name: str) -> Iterator[Path]:
    """Yield a path to write, which then becomes `name` in a folder of ours."""
    if folder.name.startswith(_PARTIAL):
        yield folder / name  # the whole folder is still being staged
        return
    manifest = _manifest(folder)
    if name not in manifest["files"] and (folder / name).exists():
        raise JbssError(f"{folder / name} was not written by jbss. Move it away first.")
    with temporary_folder(folder) as staging:
        yield staging / name
        manifest["files"] = sorted({*manifest["files"], name})
        (staging / MANIFEST).write_text(json.dumps(manifest))
        for entry in (MANIFEST, name):
            (staging / entry).replace(folder / entry)


def _replace(folder: Path, staging: Path, written: set[str], in_place: bool) -> None:
    ours = {*_manifest(folder)["files"], MANIFEST}
    foreign = [p.relative_to(folder) for p in _files(folder)]
    foreign = [path for path in foreign if path.as_posix() not in ours]
    for path in foreign:
        if (staging / path).exists() or any(up.as_posix() in written for up in path.parents):
            raise JbssError(f"{folder / path} was not written by jbss, and is in the way. Move it.")
    # Not a temporary name: were we killed between the renames, the earlier result stays here.
    old = (folder if in_place else folder.parent) / f".jbss-replaced-{uuid.uuid4().hex[:8]}"
    move = _move_entries if in_place else Path.rename
    try:
        move(folder, old)
        move(staging, folder)
    except BaseException:
        if not folder.exists():
            old.rename(folder)
        raise
    for path in foreign:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (old / path).rename(folder / path)
    for path in _files(old):
        if path.relative_to(old).as_posix() in ours:
            path.unlink()
    for root, _, _ in os.walk(old, topdown=False):
        with suppress(OSError):
            Path(root).rmdir()


def _manifest(folder: Path) -> dict[str, Any]:
    """A copy of a folder may have lost its hidden file; then nothing in it counts as ours."""
    path = folder / MANIFEST
    with damage_named(path):
        return json.loads(path.read_text()) if path.exists() else {"kind": "result", "files": []}


def _entries(folder: Path) -> list[Path]:
    return [p for p in folder.iterdir() if not p.name.startswith((_PARTIAL, ".jbss-replaced"))]


def _files(folder: Path) -> list[Path]:
    """Everything below a folder but folders themselves; links are not followed."""
    return [
        file
        for entry in _entries(folder)
        for file in (_files(entry) if entry.is_dir() and not entry.is_symlink() else [entry])
    ]


def _move_entries(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    # The summary moves last, so a folder that has one is whole.
    for entry in sorted(_entries(source), key=lambda entry: entry.name == "summary.json"):
        entry.rename(target / entry.name)
