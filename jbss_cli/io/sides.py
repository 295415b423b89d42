"""Which hemisphere a file's name or a structure's says."""

import re
from pathlib import Path

_SIDE = re.compile(
    r"(?<![^\W_])(?:hemi-|cortex)?(?:(lh|l|left)|(rh|r|right))(?![^\W_])", re.IGNORECASE
)
_TASK = re.compile(r"(?<![^\W_])(sub|task|acq|dir)-(l|r|left|right)$", re.IGNORECASE)


def _is_standard(mark: re.Match[str]) -> bool:
    """As BIDS, GIFTI or FreeSurfer write it."""
    is_freesurfer = not mark.start() and mark.string.startswith(("lh.", "rh."))
    return is_freesurfer or mark[0] != (mark[1] or mark[2])


def _mark(name: str) -> re.Match[str] | None:
    """The word that most surely names the side, since a task may be called left or right too."""

    def sureness(mark: re.Match[str]) -> tuple[bool, ...]:
        is_between_dots = name[mark.start() - 1 :][:1] == "." == name[mark.end() :][:1]
        return _is_standard(mark), is_between_dots, mark[0] in ("lh", "rh")

    marks = [mark for mark in _SIDE.finditer(name) if not _TASK.search(name[: mark.end()])]
    return max(marks[::-1], key=sureness, default=None)


def side_of(name: str) -> str | None:
    mark = _mark(name)
    return None if not mark else "left" if mark[1] else "right"


def side_of_file(path: Path) -> str | None:
    """By its name, or else a folder named for the side alone."""
    return side_of(path.name) or (
        side_of(path.parent.name) if _SIDE.fullmatch(path.parent.name) else None
    )


def without_side(path: Path) -> Path:
    """The name that both hemispheres share."""
    if not (mark := _mark(path.name)):
        return path.parent.parent / path.name if side_of_file(path) else path
    before, after = path.name[: mark.start()], path.name[mark.end() :]
    return path.with_name(before[:-1] + after if before else "both" + after)


def without_any_side(path: Path) -> Path | None:
    """None where the name leaves no doubt which of its words is the hemisphere."""
    if not (mark := _mark(path.name)) or _is_standard(mark):
        return None
    return path.parent.parent / _SIDE.sub("-", f"{path.parent.name}/{path.name}")
