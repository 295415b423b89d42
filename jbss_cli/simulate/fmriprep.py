"""A simulated BOLD cohort, laid out as fMRIPrep's derivatives.

The scans are those of the other formats. Motion and tissue signals are made up apart from them, so
that every kind of cleaning can be tried and the truth still holds.
"""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np

from jbss_cli.io.spaces import MNI_CODE, Grid
from jbss_cli.io.tsv import write_table
from jbss_cli.linalg import Array, standardise
from jbss_cli.options import Simulation
from jbss_cli.simulate.model import Model
from jbss_cli.version import __version__

_CUT_OFF_SECONDS = 128.0
_HEAD_RADIUS_MM = 50.0
_STEP_MM = 0.025
_COMPCOR = [f"a_comp_cor_{number:02d}" for number in range(5)]


def scan_path(name: str, grid: Grid, options: Simulation) -> Path:
    """Within the folder. A given image's header can say MNI152, but not which version."""
    if options.sources or options.mask:
        space = "MNI152" if grid.sform_code == MNI_CODE else "simulated"
    else:
        space = "MNI152NLin2009aSym"
    return Path(name, "func", f"{name}_task-rest_space-{space}_desc-preproc_bold.nii.gz")


def write_description(folder: Path) -> None:
    description = {
        "Name": "Simulated scans in fMRIPrep's layout",
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "jbss", "Version": __version__}],
    }
    _write_json(folder / "dataset_description.json", description)


def write_companions(
    scan: Path, data: Array, model: Model, options: Simulation, index: int
) -> None:
    """The sidecar, brain mask and confounds of the scan that holds this M×T data."""
    image, run = scan.name.partition("_desc-")[0], scan.name.partition("_space-")[0]
    _write_json(scan.with_name(f"{image}_desc-preproc_bold.json"), {"RepetitionTime": options.tr})
    model.grid.write_mask(scan.with_name(f"{image}_desc-brain_mask.nii.gz"), model.mask)
    table = scan.with_name(f"{run}_desc-confounds_timeseries.tsv")
    columns = _confounds(data, options.tr, np.random.default_rng([options.seed, index + 1, 1]))
    write_table(table, list(columns), zip(*columns.values()))
    origin = {"Method": "aCompCor", "Mask": "combined", "Retained": True}
    _write_json(table.with_suffix(".json"), dict.fromkeys(_COMPCOR, origin))


def _confounds(data: Array, tr: float, rng: np.random.Generator) -> dict[str, Array]:
    length = len(data)
    # Some heads move more than others. Rotations are drawn as millimetres at the scalp.
    steps = rng.normal(0, _STEP_MM * rng.lognormal(0, 0.3), (6, length))
    motion = steps.cumsum(axis=1)
    motion[3:] /= _HEAD_RADIUS_MM
    columns = dict(zip((f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"), motion))
    columns["global_signal"] = data.mean(axis=1, dtype=float)
    for tissue in ("csf", "white_matter"):
        columns[tissue] = rng.normal(columns["global_signal"].mean(), 1, length)
    for name, values in list(columns.items()):
        change = np.r_[np.nan, np.diff(values)]
        columns[f"{name}_derivative1"] = change
        columns[f"{name}_power2"] = values**2
        columns[f"{name}_derivative1_power2"] = change**2

    dvars = np.array([np.sqrt(np.square(b - a).mean()) for a, b in pairwise(data)])
    columns["dvars"] = np.r_[np.nan, dvars]
    columns["std_dvars"] = np.r_[np.nan, dvars / (np.median(dvars) or 1)]
    columns["framewise_displacement"] = np.r_[np.nan, np.abs(steps[:, 1:]).sum(axis=0)]
    columns |= dict(zip(_COMPCOR, standardise(rng.standard_normal((len(_COMPCOR), length)))))
    phases = np.pi * (np.arange(length) + 0.5) / length
    for order in range(1, min(length, int(2 * length * tr / _CUT_OFF_SECONDS))):
        columns[f"cosine{order - 1:02d}"] = np.sqrt(2 / length) * np.cos(order * phases)
    return columns


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")
