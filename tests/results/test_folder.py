"""What the result folder holds, and that it is never lost."""

import errno
import json
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pytest
from scans import AFFINE, agreement, canonical, image, recovery, run, save_all

import jbss_cli
from jbss_cli.io.spaces import Grid
from jbss_cli.linalg import correlate, standardise
from jbss_cli.results.tables import read_rows


def contents(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()
    }


def test_exact_file_list_and_summary(files, jbss):
    outcome = jbss("run", *files, "-n", 3, "--json")
    summary = json.loads(outcome.out, parse_constant=pytest.fail)
    assert summary == json.loads(Path("jbss_out/summary.json").read_text())
    assert "\x1b" not in outcome.err
    own = [f"subjects/sub-{k}_{end}" for k in "1234" for end in ("components.nii.gz", "mixing.tsv")]
    assert set(contents("jbss_out")) == {
        ".jbss-manifest.json", "summary.json", "dataset_description.json", "decomposition.h5",
        "mask.nii.gz", "group_components.nii.gz", "components.tsv", "subject_fit.tsv",
        "connectivity.tsv", "report.html", *own,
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
    pair = float(read_rows(clean.folder / "connectivity.tsv")[2]["component_01~component_03"])
    assert pair == pytest.approx(np.corrcoef(clean.mixing["sub-3"].T)[0, 2], abs=1e-4)


def test_overwriting_spares_the_users_files(files, jbss):
    run(files)
    Path("out/subjects/notes.txt").write_text("mine")
    assert "--overwrite" in jbss("run", *files, "-o", "out").err
    assert jbss("run", *files[:3], "-o", "out", "--overwrite", "-n", 2).status == 0
    assert Path("out/subjects/notes.txt").read_text() == "mine"
    assert not list(Path("out").rglob("sub-4*"))
    assert sorted(path.name for path in Path().iterdir()) == ["out", "scans"]


def test_a_users_file_in_the_way_stops_the_replacement(files):
    run(files)
    Path("out/report.html").write_text("mine")
    before = contents("out")
    with pytest.raises(jbss_cli.JbssError, match=r"report\.html was not written by jbss"):
        run(files, report=True)
    assert contents("out") == before


def test_a_folder_that_is_not_ours_is_never_replaced(files):
    with pytest.raises(jbss_cli.JbssError, match="did not write"):
        run(files, files[0].parent)
    assert all(path.exists() for path in files)


def test_one_kind_of_folder_never_replaces_another(files, jbss):
    run(files, "demo/result")
    before = contents("demo")
    assert (
        "never replace"
        in jbss("export", "demo/result", "mat", "-o", "demo/result", "--overwrite").err
    )
    assert "not a demo" in jbss("demo", "-o", "demo").err
    assert "outside the output" in jbss("run", *files, "-o", "new", "--work-dir", "new/work").err
    assert contents("demo") == before


def test_the_current_folder_can_be_the_output(files, clean, monkeypatch):
    Path("here").mkdir()
    monkeypatch.chdir("here")
    for _ in range(2):
        assert agreement(run(files, "."), clean) > 0.9999
    assert set(contents(".")) == set(contents(clean.folder))


@pytest.mark.parametrize(
    ("failure", "status"),
    [(OSError(errno.ENOSPC, "No space left on device"), 1), (KeyboardInterrupt(), 130)],
)
def test_a_failure_leaves_the_earlier_result_whole(failure, status, files, jbss, monkeypatch):
    run(files)
    before = contents("out")

    def fail(*_):
        raise failure

    monkeypatch.setattr(Grid, "write_mask", fail)
    assert jbss("run", *files, "-o", "out", "--overwrite").status == status
    assert contents("out") == before
    assert sorted(path.name for path in Path().iterdir()) == ["out", "scans"]


def test_version_1_still_opens():
    """Written by release 0.1.0. A change of format must add a migration, not new fixtures."""
    folder = Path(__file__).parent / "version_1"
    result = jbss_cli.load_result(folder / "result")
    assert result.group_maps.shape[3] == 2
    assert [m.shape for m in result.mixing.values()] == [
        w.T.shape for w in result.demixing.values()
    ]
    scores = jbss_cli.score_result(result, folder / "truth.h5")
    for key in ("joint_isi", "map_correlation"):
        assert scores[key] == pytest.approx(result.summary[key])
    with h5py.File(folder / "result/decomposition.h5") as file:
        assert file.attrs["format_version"] == 1
