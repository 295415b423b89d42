"""Axes, voxel order, transforms and surfaces: read right, or asked about."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scans import AFFINE, DATA, agreement, image, needs_data, run, save
from scipy.io import savemat

import jbss_cli
from jbss_cli import DataError
from jbss_cli.io.formats import open_scans
from jbss_cli.io.scan import Hints
from jbss_cli.linalg import correlate


def parcels(count=4, length=60, width=80):
    rng = np.random.default_rng(0)
    patterns = rng.laplace(size=(3, width))
    return [
        rng.normal(size=(length, 3)) @ patterns + rng.normal(0, 0.3, (length, width))
        for _ in range(count)
    ], patterns


def write_tables(matrices, **options):
    for k, matrix in enumerate(matrices):
        pd.DataFrame(matrix).to_csv(f"s{k}.csv", **({"index": False, "header": False} | options))
    return [f"s{k}.csv" for k in range(len(matrices))]


def found(result, patterns):
    """How well the maps span each pattern; so few samples do not identify a rotation."""
    return np.linalg.norm(correlate(patterns, result.group_matrix), axis=1).min()


@pytest.mark.parametrize("suffix", [".npy", ".mat"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_either_voxel_order_in_either_format(suffix, order, cohort, clean):
    files = [f"sub-{k}{suffix}" for k in "1234"]
    for path, data in zip(files, cohort.volumes):
        matrix = data.reshape(-1, 40, order=order)[cohort.mask.ravel(order)]
        np.save(path, matrix) if suffix == ".npy" else savemat(path, {"x": matrix})
    result = run(files, mask=save(Path("mask.nii"), cohort.mask))
    assert agreement(result, clean) > 0.9999
    assert f"{order} order" in " ".join(result.summary["notices"])
    assert jbss_cli.stability(result, splits=1)["median_reproducibility"] > 0.8


def test_voxel_order_is_asked_for_where_nothing_is_smooth(cohort):
    for k, matrix in enumerate(parcels(width=cohort.mask.sum())[0]):
        np.save(f"{k}.npy", matrix)
    with pytest.raises(DataError, match="--voxel-order C"):
        run([f"{k}.npy" for k in range(4)], mask=save(Path("mask.nii"), cohort.mask))


@pytest.mark.parametrize("saved", [{}, {"index": True, "header": True}])
@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_time_along_either_axis_of_a_table(axis, saved):
    matrices, patterns = parcels()
    result = run(
        write_tables([each.T if axis == "columns" else each for each in matrices], **saved)
    )
    assert found(result, patterns) > 0.98


def test_a_single_table_is_settled_by_smoothness_or_asked_about():
    (matrix,), patterns = parcels(1, 200)
    smooth = matrix[2:] + matrix[1:-1] + matrix[:-2]
    result = run(write_tables([smooth.T]), algo="jade")
    assert found(result, patterns) > 0.98
    assert "along the tables' columns" in " ".join(result.summary["notices"])
    with pytest.raises(DataError, match="--time-axis 0"):
        run(write_tables([np.random.default_rng(0).standard_normal((60, 80))]), algo="jade")


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("mark", ["", "#"])
def test_a_header_of_labels_is_no_volume_and_matches_parcels(mark, whole):
    (matrices, patterns), labels = parcels(), np.random.default_rng(1).permutation(80) + 17
    for k, matrix in enumerate(matrices):
        order = np.roll(np.arange(80), k)
        values = (5000 + 30 * matrix).round().astype(int) if whole else matrix
        frame = pd.DataFrame(values[:, order], columns=[f"{mark}{n}" for n in labels[order]])
        frame.to_csv(f"s{k}.1D", sep="\t", index=False)
    result = run([f"s{k}.1D" for k in range(4)])
    assert result.summary["subjects"][0]["volumes"] == 60
    assert found(result, patterns) > 0.98


@pytest.mark.parametrize("spelling", ["", "nan", "n/a"])
def test_rows_of_nothing_are_censored_time_points(spelling):
    matrices, patterns = parcels()
    matrices[1][[0, 20, 21]] = np.nan
    result = run(write_tables(matrices, na_rep=spelling, header=[f"p{n}" for n in range(80)]))
    assert np.setdiff1d(range(60), result.array("volumes/s1")).tolist() == [0, 20, 21]
    assert found(result, patterns) > 0.98


def with_column(matrix, first, header=None):
    frame = pd.DataFrame(matrix)
    frame.insert(0, "first", first)
    return frame.to_csv(index=False, header=header or False)


LABELS = np.random.default_rng(1).permutation(80) + 17
NAMES = [f"p{n}" for n in LABELS]
TABLES = {
    "a label row of floats": lambda m: pd.DataFrame(np.vstack([LABELS, m])).to_csv(
        index=False, header=False, float_format="%.18e"
    ),
    "numbered parcels in rows": lambda m: with_column(m.T, LABELS),
    "named parcels in rows": lambda m: with_column(m.T, NAMES),
    "R's headings over time": lambda m: with_column(
        m.T, NAMES, ["", *(f"V{t + 1}" for t in range(60))]
    ),
    "an index": lambda m: with_column(m, range(60)),
    "a clock": lambda m: with_column(m, 0.72 * np.arange(60), ["Time (s)", *NAMES]),
}


@pytest.mark.parametrize("form", TABLES)
def test_labels_and_counters_are_no_data(form):
    matrices, patterns = parcels()
    for k, matrix in enumerate(matrices):
        Path(f"{k}.csv").write_text(TABLES[form](matrix))
    result = run([f"{k}.csv" for k in range(4)])
    assert (result.summary["subjects"][0]["volumes"], result.summary["n_samples"]) == (60, 80)
    assert found(result, patterns) > 0.98


def test_an_empty_column_is_a_missing_parcel():
    matrices, _ = parcels(6)
    for k, matrix in enumerate(matrices):
        matrix[:, 5 + 9 * k] = np.nan
    assert [own.tolist() for own in run(write_tables(matrices)).missing] == [
        [5 + 9 * k] for k in range(6)
    ]


def test_transforms_that_mirror_each_other(cohort, files, clean):
    torn = image(cohort.volumes[1])
    torn.set_qform(AFFINE, 1)
    torn.set_sform(np.diag([-1, 1, 1, 1]) @ AFFINE, 1)
    nib.save(torn, files[1])
    with pytest.raises(DataError, match=r"sub-2.*--transform qform"):
        run(files)
    assert agreement(run(files, transform="qform"), clean) > 0.9999


def test_a_row_of_voxels_is_a_surface():
    matrices, patterns = parcels(width=642)
    levels = np.geomspace(10, 1000, 642)
    files = [
        save(Path(f"{k}.lh.mgz"), nib.MGHImage((m + levels).T[:, None, None].astype("f4"), None))
        for k, m in enumerate(matrices)
    ]
    result = run(files)
    assert (result.summary["n_samples"], result.summary["group_components"][-9:]) == (
        642,
        ".func.gii",
    )
    assert found(result, patterns) > 0.98
    with pytest.raises(DataError, match="--smooth needs volume images"):
        run(files, smooth=4)


@needs_data
def test_a_real_surface_keeps_its_vertices():
    result = run([DATA / "surface/rest.fsaverage5.lh.mgz"], algo="jade")
    assert result.summary["n_samples"] == 9354


def test_a_gifti_node_index_places_the_vertices():
    (matrices, patterns), nodes = (
        parcels(width=630),
        np.random.default_rng(0).permutation(642)[:630],
    )
    for k, matrix in enumerate(matrices):
        arrays = [nib.gifti.GiftiDataArray(nodes.astype("i4"), intent="NIFTI_INTENT_NODE_INDEX")]
        arrays += map(nib.gifti.GiftiDataArray, matrix.astype("f4"))
        nib.save(nib.GiftiImage(darrays=arrays), f"{k}.gii")
    result = run([f"{k}.gii" for k in range(4)])
    assert (result.summary["subjects"][0]["volumes"], result.region.space.size) == (60, 642)
    assert found(result, patterns[:, nodes.argsort()]) > 0.98


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize("above", ["", "Région\n\n# a comment\ngauche,droit,arrière\n"])
@pytest.mark.parametrize(("between", "below"), [("", ""), ("\n", ""), ("", "\n,,\n# the end\n")])
def test_a_tables_values_are_its_rows_and_nothing_else(encoding, newline, above, between, below):
    values = np.random.default_rng(0).normal(size=(12, 3)).round(3)
    rows = [",".join(map(str, row)) + "\n" for row in values]
    text = "".join([above, *rows[:5], between, *rows[5:], below])
    Path("s.csv").write_text(text, encoding, newline=newline)
    [scan] = open_scans(Path("s.csv"), Hints(time_axis=0))
    np.testing.assert_allclose(scan.whole(), values, rtol=1e-6)
