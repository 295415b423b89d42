"""Text files and lists of files, in the encodings that people save them in."""

import sys
import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

from jbss_cli.errors import DataError
from jbss_cli.io.damage import damage_named
from jbss_cli.io.held import held, is_held

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    """`-` is standard input."""
    if is_held(path):
        return held(path)
    with damage_named(path):
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    text = from_bytes(content, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise DataError(f"{path}: this is not text in a usual encoding. Save it as UTF-8.")
    return str(text).strip("\ufeff\x1a")


def read_lines(path: Path) -> list[str]:
    """Those that are neither blank nor comments."""
    lines = map(str.strip, read_text(path).splitlines())
    return [line for line in lines if line.strip(',;"') and not line.startswith("#")]


def read_file_list(path: Path) -> list[Path]:
    """One path a line, relative to the current folder as on a command line."""
    names = [line.strip("\"'") for line in read_lines(path)]
    if not names:
        raise DataError(f"{path}: lists no files. Check how the list was made.")
    spellings = [[n, *(unicodedata.normalize(form, n) for form in ("NFC", "NFD"))] for n in names]
    return [next((p for p in map(Path, each) if p.exists()), Path(each[0])) for each in spellings]
