"""What a file's name or a table's identifier says about who was scanned, and when."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from jbss_cli.io.numerals import without_zeros

_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_BIDS_PAIR = re.compile(
    rf"{_START}(ses|run|task|acq|ce|rec|dir|echo|part|space|cohort|res|den|hemi|desc)-([^\W_]+)"
)
_NUMBERED = re.compile(
    rf"(?<![^\W\d_])(session|sess|ses|visit|timepoint|wave|run)[-_ ]?(\d+){_END}"
)
_NAMED = re.compile(rf"{_START}()(pre|post|baseline|follow-?up|before|after|test|retest){_END}")
_DIRECTION = re.compile(rf"(?<=[-_])()(lr|rl|ap|pa){_END}")
_IF_NOT_ALONE = re.compile(rf"{_START}(time|tp|day|week|month|rest)[-_]?(\d+){_END}")
"""These number occasions beside another number, and people otherwise."""
_SUBJECT = re.compile(rf"{_START}(?:sub-(?=[^\W_])|(?:subject|subj|sub|participant)[-_ ]?(?=\d))")
_PART = re.compile(r"first|second|train|test|(half|part)\d?")
_MARK = "\0"


@dataclass(frozen=True)
class Name:
    words: tuple[str, ...]
    """Without those about the occasion, and without `sub-`."""
    occasion: dict[str, str]
    """By `session`, `run`, `task` and so on."""
    marked: int | None
    """The word that the name itself calls the subject."""

    @classmethod
    def parse(cls, text: str) -> Name:
        occasion: dict[str, str] = {}

        def take(found: re.Match[str]) -> str:
            kind = "dir" if found.re is _DIRECTION else "session"
            if found[1] in ("run", "rest") or (found.re is _BIDS_PAIR and found[1] != "ses"):
                kind = found[1]
            occasion.setdefault(kind, key([found[2]]))
            return "_"

        text = fold(text)
        subject = _SUBJECT.search(text)
        text = _SUBJECT.sub(_MARK + "x", text, count=1)  # so that sub-t1 is no occasion
        for pattern in (_BIDS_PAIR, _NUMBERED):
            text = pattern.sub(take, text)
        for pattern in (_NAMED, _DIRECTION, _IF_NOT_ALONE):
            if subject or re.search(r"\d", pattern.sub("", text)):
                text = pattern.sub(take, text)
        words = re.findall(rf"{_MARK}?[^\W_]+", text)
        marked = next((index for index, word in enumerate(words) if word[0] == _MARK), None)
        plain = tuple(word.removeprefix(_MARK + "x") for word in words)
        return cls(plain, occasion, marked)

    @property
    def title(self) -> str:
        words = enumerate(self.words)
        return "_".join("sub-" * (index == self.marked) + word for index, word in words)

    @property
    def person(self) -> str:
        """Equal for all of one person's scans, and for parts of them."""
        if self.marked is not None:
            return key([self.words[self.marked]])
        return key([word for word in self.words if not _PART.fullmatch(word)])


def fold(text: str) -> str:
    return without_zeros(unicodedata.normalize("NFC", text).strip().casefold())


def key(words: Sequence[str]) -> str:
    """Blind to separators and leading zeros, which tables and file names seldom agree on."""
    joined = re.sub(r"(?<!\d)_|_(?!\d)", "", "_".join(words))
    return re.sub(r"(?<!\d)0+(?=\d)", "", joined)
