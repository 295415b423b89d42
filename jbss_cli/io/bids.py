"""BIDS names, and the files that belong to a scan by their entities."""

import json
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import chain, product
from pathlib import Path

from jbss_cli.errors import DataError

NATIVE_SPACES = (
    "T1w", "T2w", "anat", "fsnative", "func", "run", "boldref", "sbref", "individual", "native",
    "orig", "scanner", "ACPC",
)  # fmt: skip

_OF_THE_OUTPUT = ("space", "cohort", "res", "den", "hemi", "desc", "echo", "part")
"""Entities that an image has but its run's confounds need not."""


def entities(name: str) -> dict[str, str]:
    parts = (part.partition("-") for part in name.partition(".")[0].split("_"))
    return {key: value for key, dash, value in parts if dash}


def join_entities(pairs: Mapping[str, str]) -> str:
    return "_".join(f"{key}-{value}" for key, value in pairs.items())


def plain_value(key: str, value: str) -> str:
    """Indices are numbers, so run-01 is run-1."""
    value = value.removeprefix(f"{key}-")
    return str(int(value)) if key in ("run", "res", "echo") and value.isdecimal() else value


def is_cleaned(bold: Path) -> bool:
    """Whether XCP-D wrote it."""
    return entities(bold.name).get("desc", "").startswith("denoised")


def confounds_name(bold: Path) -> str:
    run = join_entities({k: v for k, v in entities(bold.name).items() if k not in _OF_THE_OUTPUT})
    return f"{run}_desc-confounds_timeseries.tsv"


def confounds_beside(bold: Path) -> Path | None:
    """fMRIPrep named these `regressors` until version 20.2."""
    endings = ("desc-confounds_timeseries.tsv", "desc-confounds_regressors.tsv")
    return _beside(bold, endings, _OF_THE_OUTPUT)


def motion_beside(bold: Path) -> Path | None:
    """XCP-D's table, which has a row for censored volumes too."""
    return _beside(bold, ("motion.tsv", "desc-filtered_motion.tsv"), _OF_THE_OUTPUT)


def brain_mask_beside(bold: Path) -> Path | None:
    return _beside(bold, ("desc-brain_mask.nii.gz", "desc-brain_mask.nii"), ("echo", "part", "res"))


def events_for(bold: Path, root: Path | None) -> Path | None:
    """By BIDS inheritance, within a raw dataset or else the scan's own."""
    pairs = {k: v for k, v in entities(bold.name).items() if k not in _OF_THE_OUTPUT}
    below = Path(*(f"{key}-{pairs[key]}" for key in ("sub", "ses") if key in pairs), "func")
    places = [below, *below.parents]
    folders = [root / each for each in places] if root else bold.parents[: len(places)]
    found = (
        _companions(folder, pairs, ["events.tsv"], set(pairs) - {"task"}) for folder in folders
    )
    return next(chain.from_iterable(found), None) if "task" in pairs else None


def sidecar_number(scan: Path, stem: str, key: str) -> float | None:
    """From the scan's own JSON file, or else the nearest that it inherits."""
    for sidecar in _sidecars(scan, stem):
        try:
            if value := json.loads(sidecar.read_bytes()).get(key):
                return float(value)
        except (ValueError, TypeError, AttributeError) as error:
            raise DataError(f"{sidecar}: not a valid JSON sidecar ({error}).") from error
    return None


def _sidecars(scan: Path, stem: str) -> Iterator[Path]:
    if (own := scan.with_name(f"{stem}.json")).is_file():
        yield own
    folders = scan.absolute().parents[:4]
    if "sub" in (pairs := entities(scan.name)) and stem.endswith("_bold"):
        # Up to the dataset's root, which holds the subject's folder.
        depth = next((i + 1 for i, each in enumerate(folders) if each.name.startswith("sub-")), 0)
        for folder in folders[: depth + 1]:
            yield from _companions(folder, pairs, ["bold.json"], may_lack=pairs)


def _companions(
    folder: Path, pairs: Mapping[str, str], endings: Sequence[str], may_lack: Container[str]
) -> Iterator[Path]:
    """Files with these entities, but for some that they may lack; the most specific first.

    Names are tried, since listing a folder for each of its thousands of scans is slow. Links count
    even if they lead nowhere, so that reading one can say why.
    """
    choices = []
    for key, value in pairs.items():
        plain = plain_value(key, value)
        spellings = [value, plain, plain.zfill(2)] if key == "run" else [value]
        choices.append(
            [f"{key}-{each}_" for each in dict.fromkeys(spellings)] + [""] * (key in may_lack)
        )
    for parts in sorted(product(*choices), key=lambda parts: parts.count("")) if pairs else ():
        for ending in endings:
            if os.path.lexists(name := os.path.join(folder, "".join(parts) + ending)):  # noqa: PTH118
                yield Path(name)


def _beside(bold: Path, endings: Sequence[str], may_lack: Container[str]) -> Path | None:
    pairs = {key: value for key, value in entities(bold.name).items() if key != "desc"}
    return next(_companions(bold.parent, pairs, endings, may_lack), None)
