"""Choose the runs of an fMRIPrep or XCP-D folder, asking wherever there is more than one way."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from jbss_cli.errors import DataError, UsageError
from jbss_cli.io.bids import entities, is_cleaned, plain_value
from jbss_cli.io.folder import natural_key
from jbss_cli.plan.plan import Exclusion

type Wanted = Mapping[str, Sequence[str]]

_ENDINGS = ("_bold.nii.gz", "_bold.nii", "_bold.dtseries.nii", "_bold.func.gii")
_USUAL = ("preproc", "denoised", "denoisedSmoothed", "none")
_OPTIONS = {
    "sub": "--participant-label",
    "ses": "--session",
    "task": "--task",
    "run": "--run",
    "space": "--space",
    "res": "--res",
    "den": "--den",
}
_JOINED = ("sub", "ses", "run", "dir", "hemi")
_JOINED_IF_ASKED = ("task", "acq")
_SAME_FOR_EVERYONE = ("task", "space", "cohort", "res", "den", "desc")


def parse_selection(pairs: Sequence[str]) -> dict[str, list[str]]:
    """`echo=2` and `acq=a`, `b`, as a list that was split at its commas has them."""
    wanted: dict[str, list[str]] = defaultdict(list)
    key = None
    for pair in pairs:
        name, equals, value = pair.rpartition("=")
        if not (key := name if equals else key):
            raise UsageError(
                f"--select takes an entity and its value, such as echo=2, not '{pair}'."
            )
        wanted[key].append(value)
    return wanted


def find_runs(root: Path, wanted: Wanted, separate: bool) -> tuple[list[Path], list[Exclusion]]:
    """The runs whose entities have the wanted values, and the subjects who have none."""
    found, people = _preprocessed(root, wanted)
    for key in dict.fromkeys([*_OPTIONS, *wanted]):
        asked = {plain_value(key, value) for value in wanted.get(key, ())}
        present = {_value(path, key) for path in found}
        if missing := asked - {plain_value(key, value) for value in present}:
            raise DataError(
                f"{root}: no run has {_option(key)}{min(missing)}. The choices: {_listed(present)}."
            )
        found = [
            path for path in found if not asked or plain_value(key, _value(path, key)) in asked
        ]
    # Single echoes come beside their combination, and XCP-D's runs beside their concatenation.
    found = _without_twins(found, "echo", keep_with=False)
    if all(map(is_cleaned, found)):
        found = _without_twins(found, "run", keep_with=True)
    keys = dict.fromkeys(key for path in found for key in entities(path.name))
    for key in dict.fromkeys([*_SAME_FOR_EVERYONE, *keys, "extension"]):
        chosen = wanted.get(key) and (separate or key in _JOINED_IF_ASKED)
        if key not in _JOINED and not chosen:
            _check_one_choice(root, found, key)

    present = {_value(path, "sub") for path in found}
    asked = {plain_value("sub", label) for label in wanted.get("sub", ())}
    if absent := sorted(asked - present):
        raise DataError(f"{root}: no run of sub-{', sub-'.join(absent)} fits the other choices.")
    without = [] if asked else sorted(people - present, key=natural_key)
    return (
        sorted(found, key=lambda path: natural_key(path.name)),
        [Exclusion(f"sub-{label}", "no preprocessed scan fits the choices") for label in without],
    )


def _preprocessed(root: Path, wanted: Wanted) -> tuple[list[Path], set[str]]:
    if not root.is_dir():
        raise DataError(f"{root}: no such folder.")
    folders = (
        [root] if any(root.glob("sub-*")) else [root / "fmriprep", root / "derivatives/fmriprep"]
    )
    files = [
        path
        for folder in folders
        for pattern in ("sub-*/func/sub-*", "sub-*/ses-*/func/sub-*")
        for path in folder.glob(pattern)
    ]
    bold = [
        path
        for path in files
        if path.name.endswith(_ENDINGS)
        and (wanted.get("desc") or _value(path, "desc") in _USUAL)
        and {"desc", "space"} & entities(path.name).keys()
    ]
    if not bold and any("desc" in entities(path.name) for path in files):
        raise DataError(
            f"{root}: fMRIPrep wrote no preprocessed BOLD here, as after --level minimal or a bad "
            "run. Run it with --level full."
        )
    if not bold:
        raise DataError(
            f"{root}: found no sub-*/[ses-*/]func/*_desc-preproc_bold.nii.gz, CIFTI or GIFTI. Give "
            "fMRIPrep's or XCP-D's output folder, not the raw dataset."
        )
    # Surfaces are a by-product of most runs of fMRIPrep, and are used only when asked for.
    if not (wanted.get("space") or wanted.get("extension")):
        bold = [path for path in bold if path.suffix != ".gii"] or bold
    people = {
        p.name.removeprefix("sub-") for each in folders for p in each.glob("sub-*") if p.is_dir()
    }
    return bold, people


def _value(path: Path, key: str) -> str:
    return "".join(path.suffixes) if key == "extension" else entities(path.name).get(key, "none")


def _option(key: str) -> str:
    return f"{_OPTIONS[key]} " if key in _OPTIONS else f"--select {key}="


def _listed(values: set[str]) -> str:
    return ", ".join(sorted(values, key=natural_key))


def _without_twins(paths: list[Path], key: str, *, keep_with: bool) -> list[Path]:
    # Single echoes are not resampled, so only the names of the recording itself can be compared.
    ignored = {key, *_SAME_FOR_EVERYONE} - {"task"}

    def rest(path: Path) -> frozenset[tuple[str, str]]:
        return frozenset(pair for pair in entities(path.name).items() if pair[0] not in ignored)

    preferred = {rest(path) for path in paths if (key in entities(path.name)) == keep_with}
    return [p for p in paths if (key in entities(p.name)) == keep_with or rest(p) not in preferred]


def _check_one_choice(root: Path, paths: list[Path], key: str) -> None:
    values = defaultdict(set)
    is_shared = key in _SAME_FOR_EVERYONE or "phase" in {_value(path, key) for path in paths}
    for path in paths:
        values[None if is_shared else _value(path, "sub")].add(_value(path, key))
    if several := [own for own in values.values() if len(own) > 1]:
        option = _OPTIONS.get(key, f"--select {key}=VALUE")
        raise DataError(
            f"{root}: there is more than one {key}, and only runs, sessions and phase directions "
            f"are joined. Choose {option}: {_listed(set().union(*several))}."
        )
