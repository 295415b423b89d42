"""What the result folder holds, and that it is never lost."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scans import AFFINE, canonical, contents, image, read_rows, recovery, run, save_all

from jbss_cli.linalg import correlate, standardise


def test_exact_file_list_and_summary(files, jbss):
    outcome = jbss("run", *files, "-n", 3, "--json")
    summary = json.loads(outcome.out, parse_constant=pytest.fail)
    assert summary == json.loads(Path("jbss_out/summary.json").read_text())
    assert "\x1b" not in outcome.err
    own = [
        f"subjects/sub-{k}_{end}"
        for k in "1234"
        for end in ("components.nii.gz", "mixing.tsv", "times.tsv")
    ]
    assert set(contents("jbss_out")) == {
        ".jbss-manifest.json", "summary.json", "dataset_description.json", "decomposition.h5",
        "mask.nii.gz", "group_components.nii.gz", "components.tsv", "subject_fit.tsv",
        "connectivity.tsv", "quality.tsv", "labels.tsv", "report.html", *own,
    }  # fmt: skip
    assert [
        summary[key]
        for key in ("algorithm", "n_components", "n_datasets", "converged", "joint_isi")
    ] == ["accm", 3, 4, True, None]
    assert [s["source"] for s in summary["subjects"]] == list(map(str, files))
    assert summary["command"].startswith("jbss run")


def test_headers_are_fresh_but_keep_the_space(cohort, tmp_path):
    scans = [image(data) for data in cohort.volumes]
    for scan in scans:
        scan.set_sform(AFFINE, 4)
        scan.set_data_dtype(np.int16)
        scan.header["cal_max"] = 900
    result = run(save_all(tmp_path, scans))
    header = result.group_maps.header
    assert (header.get_data_dtype(), header["sform_code"], header["cal_max"]) == (np.float32, 4, 0)
    assert header.get_zooms() == (4, 4, 5, 1)
    np.testing.assert_array_equal(result.group_maps.affine, AFFINE)
    assert nib.load("out/mask.nii.gz").get_data_dtype() == np.uint8


def test_a_marked_voxel_comes_out_where_it_went_in(cohort, tmp_path):
    for index, data in enumerate(cohort.volumes):
        data[3, 9, 6] += 200 * np.sin(np.arange(40) * (index + 1))
    result = run(save_all(tmp_path, cohort.volumes), n_components=4)
    for maps in (result.group_maps, *result.maps.values()):
        values = canonical(maps)
        assert np.unravel_index(values.argmax(), values.shape)[:3] == (3, 9, 6)
    assert recovery(result.group_maps, cohort) > 0.95


@pytest.mark.parametrize("options", [{}, {"normalise": True}, {"algo": "iva-g"}, {"refine": False}])
def test_matrices_maps_and_time_courses_agree(options, cohort, files):
    result = run(files, **options)
    everyone = [maps.get_fdata()[cohort.mask].T for maps in result.maps.values()]
    for label, data, maps in zip(result.labels, cohort.matrices, everyone):
        data = data - data.mean(axis=0, dtype=float)
        data -= data.mean(axis=1, keepdims=True)
        courses = np.loadtxt(f"out/subjects/{label}_mixing.tsv", skiprows=1)
        np.testing.assert_allclose(result.demixing[label] @ data, maps, atol=1e-3)
        np.testing.assert_allclose(maps.std(axis=1), 1, atol=1e-4)
        np.testing.assert_allclose(courses, np.linalg.lstsq(maps.T, data.T)[0].T, atol=1e-3)
        assert 0.85 < (data - courses @ maps).std() < 1.0  # only the noise is left
    group = result.group_maps.get_fdata()[cohort.mask].T
    np.testing.assert_allclose(group, standardise(np.mean(everyone, axis=0)), atol=1e-3)


def test_input_order_and_jobs_do_not_matter(files, clean):
    result = run(files[::-1], jobs=2)
    assert result.labels == clean.labels[::-1]
    for label in clean.labels:
        assert correlate(result.matrix(label), clean.matrix(label)).diagonal().min() > 0.9999


def test_tables(clean):
    maps = np.array([clean.matrix(label) for label in clean.labels])
    r = np.corrcoef(maps[:, 1])
    row = read_rows(clean.folder / "components.tsv")[1]
    assert float(row["shared_variance"]) == pytest.approx(np.linalg.eigvalsh(r)[-1] / 4, abs=1e-4)
    assert float(row["mean_correlation"]) == pytest.approx((r.sum() - 4) / 12, abs=1e-4)
    assert float(row["kurtosis"]) == pytest.approx(
        (clean.group_matrix[1] ** 4).mean() - 3, rel=1e-3
    )
    assert 0.2 < float(row["low_frequency_share"]) < 0.55  # white, so 0.1 of 0.25 Hz
    fit = float(read_rows(clean.folder / "subject_fit.tsv")[1]["fit"])
    assert fit == pytest.approx(np.corrcoef(maps[0, 1], maps[1:, 1].mean(axis=0))[0, 1], abs=1e-4)
    amplitude = float(read_rows(clean.folder / "subject_fit.tsv")[1]["amplitude"])
    assert amplitude == pytest.approx(clean.mixing["sub-1"][:, 1].std(), rel=1e-4)
    pair = float(read_rows(clean.folder / "connectivity.tsv")[2]["component_01~component_03"])
    assert pair == pytest.approx(np.corrcoef(clean.mixing["sub-3"].T)[0, 2], abs=1e-4)
