"""The table of formats, and opening a file by its name."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from jbss_cli.errors import DataError
from jbss_cli.io import folder, gifti, hdf5, matlab, npy, parcels, volumes
from jbss_cli.io.bids import sidecar_number
from jbss_cli.io.damage import damage_named
from jbss_cli.io.held import held, is_held
from jbss_cli.io.objects import open_object
from jbss_cli.io.scan import Hints, Scan, plausible_tr

type Opener = Callable[[Path, Hints], list[Scan]]

FORMATS: dict[tuple[str, ...], Opener] = {
    volumes.SUFFIXES: volumes.open_volumes,
    gifti.SUFFIXES: gifti.open_gifti,
    hdf5.SUFFIXES: hdf5.open_hdf5,
    matlab.SUFFIXES: matlab.open_matlab,
    npy.SUFFIXES: npy.open_npy,
    parcels.SUFFIXES: parcels.open_parcels,
}
SUFFIXES = tuple(suffix for suffixes in FORMATS for suffix in suffixes)
_KINDS = (".dtseries", ".ptseries", ".dscalar", ".func")


def open_scans(path: Path, hints: Hints) -> list[Scan]:
    """Read a file's header. Only a MATLAB cell array gives more than one scan."""
    with damage_named(path):
        if is_held(path):
            return [open_object(path, held(path), hints)]
        if path.is_dir():
            return folder.open_folder(path, hints)
        if path.stat().st_size == 0:
            raise DataError(f"{path}: the file is empty. Copy or export it again.")
        for suffixes, opener in FORMATS.items():
            if path.name.lower().endswith(suffixes):
                scans = opener(path, hints)
                stated = (
                    sidecar_number(path, stem(path), "RepetitionTime")
                    if scans[0].n_volumes > 1
                    else None
                )
                tr = stated if stated == 1 else stated and plausible_tr(stated)
                return [replace(scan, tr=tr or scan.tr) for scan in scans]
    raise DataError(f"{path}: unknown format. jbss reads {', '.join(SUFFIXES)}.")


def stem(path: Path) -> str:
    """A file's name without its format's endings."""
    name = path.name
    for endings in (SUFFIXES, _KINDS):
        name = next((name[: -len(end)] for end in endings if name.lower().endswith(end)), name)
    return name or path.name
