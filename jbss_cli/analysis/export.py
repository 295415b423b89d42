"""A result in the layouts that FSL and MATLAB expect."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jbss_cli.analysis.measures import power_spectrum
from jbss_cli.analysis.naming.labels import Label, labels_of
from jbss_cli.analysis.units import comparable_units
from jbss_cli.errors import DataError, choose
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import output_folder
from jbss_cli.io.tsv import write_table
from jbss_cli.linalg import standardise
from jbss_cli.options import PathLike
from jbss_cli.progress import Progress
from jbss_cli.reduction.coverage import count_lacking
from jbss_cli.results import names
from jbss_cli.results.map_store import maps_by_component
from jbss_cli.results.read import Result, as_result
from jbss_cli.workers import Threads

DEFAULT_OUTPUTS = {"fsl": "jbss_fsl.ica", "mat": "jbss_mat"}


@public("overwrite")
def export(
    result: Result | PathLike,
    format: str,
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write a folder in the `fsl` or `mat` layout, and return it."""
    format = choose(format, DEFAULT_OUTPUTS, "format")
    result, target = as_result(result), Path(output or DEFAULT_OUTPUTS[format])
    labels = labels_of(result)
    with output_folder(target, f"{format} export", overwrite) as folder:
        (_write_fsl if format == "fsl" else _write_mat)(result, labels, folder)
    return target


def _write_fsl(result: Result, labels: Sequence[Label], folder: Path) -> None:
    space, mask = result.region.space, result.region.mask
    if not (grid := space.grid):
        raise DataError(
            f"{result.folder}: FSL needs volume maps, not {space.describe()}. Export mat."
        )
    grid.write(folder / "melodic_IC.nii.gz", result.group_matrix, mask)
    grid.write_volume(folder / "mean.nii.gz", result.array("mean_image"), mask)
    grid.write_mask(folder / "mask.nii.gz", mask)
    # Subjects end to end, as in a temporally concatenated group MELODIC.
    courses = np.vstack([standardise(mixing.T).T for mixing in result.of_all("mixing")])
    np.savetxt(folder / "melodic_mix", courses, fmt="%.8g")
    np.savetxt(folder / "melodic_FTmix", power_spectrum(courses, 1.0)[1], fmt="%.8g")
    _write_fsl_labels(folder / "labels.txt", labels)
    write_table(
        folder / names.LABELS,
        ["component", "name", "keep"],
        (
            (key, own.name, "yes" if own.keep else "no")
            for key, own in zip(result.component_names, labels)
        ),
    )

    (randomise := folder / "randomise").mkdir()
    units, named = comparable_units(result), result.component_names
    kept = [label.number - 1 for label in labels if label.keep]
    with maps_by_component(result, kept, units.amplitudes, Threads(), Progress(), folder) as maps:
        for index, own in zip(kept, maps):
            grid.write(randomise / f"{named[index]}.nii.gz", np.nan_to_num(own[:, :]), mask)
    complete = count_lacking(result.region.size, result.missing) == 0
    grid.write_mask(randomise / "mask.nii.gz", result.region.narrowed(complete).mask)
    (randomise / "units.txt").write_text(units.name + "\n")
    write_table(folder / names.RANDOMISE_ORDER, ["volume", "subject"], enumerate(result.labels))


def _write_fsl_labels(path: Path, labels: Sequence[Label]) -> None:
    """As FSLeyes and FIX read them. Only what the user does not keep is marked for removal."""
    lines = ["."]
    for label in labels:
        kind = {"network": "Signal", "dropped": "Unclassified noise"}.get(label.group, "Unknown")
        name = [" ".join(label.name.replace(",", " ").split())] if label.name else []
        lines.append(", ".join([str(label.number), kind, *name, str(not label.keep)]))
    lines.append(str([label.number for label in labels if not label.keep]))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _write_mat(result: Result, labels: Sequence[Label], folder: Path) -> None:
    from scipy.io import savemat

    demixing, mixing = result.of_all("demixing"), result.of_all("mixing")
    lengths = [len(each) for each in mixing]
    w = np.zeros((len(demixing[0]), max(lengths), len(lengths)))
    a = np.zeros_like(w).swapaxes(0, 1)
    for k, length in enumerate(lengths):
        w[:, :length, k], a[:length, :, k] = demixing[k], mixing[k]
    content = {
        "W": w,
        "A": a,
        "n_observations": lengths,
        "subjects": np.array(result.labels, object),
    }
    content["names"] = np.array([label.name or "" for label in labels], object)
    content["keep"] = np.array([label.keep for label in labels])
    savemat(folder / names.MATLAB_EXPORT, content)
