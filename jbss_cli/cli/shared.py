"""Options that several commands take, declared once."""

import inspect
import shlex
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jbss_cli import options

Files = Annotated[
    list[Path] | None,
    Argument(help="Scans, one for each subject.", show_default=False, readable=False),
]
FilesFrom = Annotated[Path | None, Option(help="One input a line; - is standard input.")]
SavedResult = Annotated[Path, Argument(help="A result folder.", show_default=False)]
Output = Annotated[Path, Option("-o", "--output", help="Folder to write.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]

METHOD = ("algo", "init", "refine", "max_iter", "tol", "lags", "seed")
PREPARATION = ("n_components", "subject_components", "normalise")
MATRICES = ("key", "time_axis", "voxel_order")
READING = ("mask", "domain", *MATRICES, "resample")
CLEANING = tuple(field.name for field in fields(options.Cleaning))
RESOURCES = ("jobs", "max_memory", "work_dir", "scheduler")
NAMING = ("templates", "template_labels")
RESULT = ("report", "overwrite", *NAMING)


def _option(kind: Any, text: str, *flags: str, **more: Any) -> Any:
    return Annotated[kind, Option(*flags, help=text, **more)]


_DECLARED = {
    "algo": _option(str, f"One of {', '.join(options.ALGORITHM_NAMES)}."),
    "init": _option(str | None, "Start of an iterative algorithm: another algorithm, or random."),
    "refine": _option(bool, "--no-refine is ACCM exactly as published, after plain PCA to N."),
    "max_iter": _option(int | None, "Most iterations.  [default: the algorithm's own]"),
    "tol": _option(float | None, "Convergence tolerance.  [default: the algorithm's own]"),
    "lags": _option(int, "For jbss-sos: also use covariances at lags 1 to this."),
    "seed": _option(int, "Seed of all randomness."),
    "n_components": _option(
        str | None, "A number, or auto.  [default: from --truth, else 20]", "-n", "--n-components"
    ),
    "subject_components": _option(int | None, "Principal components per subject.  [default: 2N]"),
    "normalise": _option(
        bool | None,
        "Give voxels equal variance for the fit.  [default: where their noise differs]",
        "--normalise/--no-normalise",
        show_default=False,
    ),
    "mask": _option(Path | None, "A mask image.  [default: computed from the data]"),
    "domain": _option(str, "spatial (samples are voxels) or temporal (samples are time points)."),
    "key": _option(str | None, "The dataset or variable inside an HDF5 or MAT file."),
    "time_axis": _option(int | None, "0 or 1: a matrix's time axis, as its program shows it."),
    "voxel_order": _option(
        str | None, "How a matrix lists the mask's voxels: C or F.  [default: F for MATLAB, else C]"
    ),
    "resample": _option(bool, "Resample scans to the mask's or the commonest grid.", "--resample"),
    "confounds": _option(
        list[str] | None,
        "Tables to regress: one for each scan, or a pattern with {dir}, {name}, {prefix}.",
    ),
    "confound_columns": _option(
        list[str] | None, "Columns to use, such as 'trans_*,rot_*'.  [default: all]"
    ),
    "denoise": _option(
        list[str] | None,
        f"fMRIPrep confounds to regress: none, or from {', '.join(options.STRATEGIES)}.",
    ),
    "motion": _option(str, "Motion terms for --denoise: basic, derivatives, power2 or full."),
    "detrend": _option(bool, "Remove a linear trend.", "--detrend"),
    "high_pass": _option(float | None, "Butterworth cut-off in hertz."),
    "low_pass": _option(float | None, "Butterworth cut-off in hertz."),
    "tr": _option(float | None, "Repetition time in seconds.  [default: sidecar, else header]"),
    "dummy_scans": _option(int | None, "Leading volumes to drop.  [default: those fMRIPrep flags]"),
    "scrub": _option(
        float | None, "Drop volumes whose framewise displacement is above this, in mm."
    ),
    "smooth": _option(
        float | None,
        "Gaussian smoothing, FWHM in mm.  [default: 6 for bids, else 0]",
        show_default=False,
    ),
    "jobs": _option(
        int | None, "Threads.  [default: the cores this process may use]", "-j", "--jobs"
    ),
    "max_memory": _option(str | None, "A bound such as 8GB.  [default: what is available]"),
    "work_dir": _option(Path | None, "Keep reduced subjects here, to resume or reuse them."),
    "scheduler": _option(str | None, "Address of a Dask scheduler to run on."),
    "truth": _option(Path | None, "truth.h5 from `jbss hybrid`, to score against."),
    "reference": _option(Path | None, "Find each subject's version of these maps, in their order."),
    "templates": _option(Path | None, "Maps to name components after."),
    "template_labels": _option(Path | None, "A table of the templates' index (from 1) and name."),
    "report": _option(bool, "Write report.html."),
    "overwrite": _option(bool, "Replace an earlier result.", "--overwrite"),
}
_DEFAULTS = options.Options.of().keywords() | {
    "report": True, "overwrite": False, "smooth": None, "confounds": None, "confound_columns": None,
    "denoise": None,
}  # fmt: skip


def takes(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add shared options to a command, which receives them as `**options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        kind = inspect.Parameter.KEYWORD_ONLY
        added = [
            inspect.Parameter(name, kind, default=_DEFAULTS.get(name), annotation=_DECLARED[name])
            for name in names
        ]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        return command

    return decorate


def given(keywords: dict[str, Any]) -> dict[str, Any]:
    """The options that have a value, leaving the rest to the library's defaults."""
    return {name: value for name, value in keywords.items() if value is not None}


def inputs(files: list[Path] | None, files_from: Path | None) -> list[Path]:
    from jbss_cli.io.table import read_file_list

    return [*(files or []), *(read_file_list(files_from) if files_from else [])]


def command_line() -> str:
    return shlex.join(["jbss", *sys.argv[1:]])
