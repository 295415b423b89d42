"""jbss figure, and charts that show what is in the data."""

import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from scans import make_cohort, run, save_all

import jbss_cli
from jbss_cli.io.meshes import fsaverage5
from jbss_cli.io.spaces import Grid
from jbss_cli.plan.plan import Run, Source, Subject
from jbss_cli.report.curves import curve, time_course
from jbss_cli.report.pixels import Scale
from jbss_cli.report.slices import Slicer


def texts(path):
    return re.findall(r">([^<>]+)</text>", Path(path).read_text())


def warm_columns(path):
    pixels = np.asarray(Image.open(path).convert("RGB")).astype(int)[:-200]
    return np.nonzero(pixels[..., 0] - pixels[..., 2] > 80)[1] / pixels.shape[1]


def test_formats_and_what_is_written_in_the_image(clean, jbss):
    for name in ("a.png", "a.pdf", "a.SVG"):
        assert jbss("figure", clean.folder, "-o", name).status == 0
    with Image.open("a.png") as saved:
        assert saved.info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    written = texts("a.SVG")
    assert {"L", "R", "group map (SD)", "2", "-2"} <= set(written)
    assert sum(text.startswith("z = ") for text in written) == 3
    assert "exists" in jbss("figure", clean.folder, "-o", "a.png").err
    assert ".png, .pdf, .svg" in jbss("figure", clean.folder, "-o", "a.jpg").err


def test_a_left_network_is_on_the_left_of_a_single_slice(cohort):
    result = run(save_all(Path("s"), [data[:, :, 4:5] for data in cohort.volumes]))
    left = int(result.group_maps.get_fdata()[2, 6, 0].argmax()) + 1
    assert warm_columns(jbss_cli.figure(result, "a.png", components=left)).mean() < 0.45
    assert not len(warm_columns(jbss_cli.figure(result, "b.png", components=left, threshold=50)))


def test_a_subject_a_name_and_connectivity(files):
    run(files)
    Path("out/labels.tsv").write_text("component\tname\tkeep\n3\tcost $a$\tyes\n1\t\tno\n")
    one = texts(jbss_cli.figure("out", "a.svg", components="cost", subject="sub-2"))
    assert {"3 cost $a$: group", "3 cost $a$: sub-2", "Time course of sub-2", "seconds"} <= set(one)
    matrix = texts(jbss_cli.figure("out", "b.svg", connectivity=True))
    assert matrix[:2] == ["3 cost $a$", "2"]
    with pytest.raises(jbss_cli.UsageError, match="is no subject"):
        jbss_cli.figure("out", "c.svg", subject="sub-9")


def test_letters_that_the_font_lacks_are_named_once(files, caplog):
    run(files)
    Path("out/labels.tsv").write_text("component\tname\n1\t視覚\n2\tcórtex\n", encoding="utf-8")
    assert "1 視覚" in texts(jbss_cli.figure("out", "a.svg"))
    assert "font lacks" not in caplog.text
    jbss_cli.figure("out", "b.png")
    jbss_cli.figure("out", "c.pdf", connectivity=True)
    assert caplog.text.count("font lacks 視覚. Save it as .svg") == 2


def test_a_personal_map_is_called_so(files):
    result = run(files, personalise=True)
    one = texts(jbss_cli.figure(result, "a.svg", components=1, subject="sub-2"))
    assert "1: sub-2, personal map" in one


def test_statistics_show_only_what_is_significant():
    files = jbss_cli.hybrid(
        "sim", model="bold", subjects=20, n_components=3, voxel_size=8, volumes=40, group_effect=6
    )
    found = jbss_cli.group_stats(run(files), participants="sim/participants.tsv", contrast="group")
    written = texts(jbss_cli.figure("jbss_stats", "a.svg"))
    assert "t for group: patient minus control; p ≤ 0.05, corrected; the weakest" in "".join(
        written
    )
    (hit,) = [row for row in found["components"] if row["significant"]]
    level = float(next(text for text in written if text.startswith("z = "))[4:])
    assert abs(level - hit["z"]) <= 16
    assert any(
        "not corrected" in text
        for text in texts(jbss_cli.figure("jbss_stats", "b.svg", threshold=2))
    )
    assert "2" not in texts(jbss_cli.figure("jbss_stats", "none.svg", threshold=99))  # no bar
    Path("out/labels.tsv").write_text(f"component\tname\n{hit['component']}\tV1\n")
    assert any(text.endswith(" V1") for text in texts(jbss_cli.figure("jbss_stats", "c.svg")))
    run(files, n_components=2)
    with pytest.raises(jbss_cli.DataError, match="Run jbss stats again"):
        jbss_cli.figure("jbss_stats", "d.svg")


def test_a_tilted_slice_is_labelled_at_the_peak():
    turn = nib.affines.from_matvec(3 * nib.eulerangles.euler2mat(x=0.4))
    values = np.exp(-np.square(np.indices((20, 20, 20)).T - [4, 16, 5]).sum(axis=3) / 4).ravel()
    slicer = Slicer(Grid((20, 20, 20), turn), np.arange(8000), None, False, 100)
    _, y, z = nib.affines.apply_affine(turn, [4, 16, 5])
    places = [each.place for each in slicer.main(values, Scale(0.5, 1), values)]
    assert places == ["x = 12", f"y = {y:.0f}, tilted", f"z = {z:.0f}, tilted"]


def test_a_mesh_of_the_users_own():
    mesh, matrices = fsaverage5("white", "right"), make_cohort().matrices
    for k, matrix in enumerate(matrices):
        arrays = [*map(nib.gifti.GiftiDataArray, np.resize(matrix.T, (10242, 40)).T.copy())]
        nib.save(nib.GiftiImage(darrays=arrays), f"sub-{k}_hemi-R_space-ours_bold.func.gii")
    nib.freesurfer.write_geometry("rh.white", mesh.points, mesh.faces)
    result = run(sorted(Path().glob("*.gii")), report=True)
    assert "--mesh L.surf.gii" in Path("out/report.html").read_text()
    assert "right, lateral" in texts(jbss_cli.figure(result, "a.svg", mesh="rh.white"))
    assert "right, medial" in jbss_cli.rebuild_report(result, mesh="rh.white").read_text()
    nib.freesurfer.write_geometry("rh.small", mesh.points[:3], np.array([[0, 1, 2]]))
    with pytest.raises(jbss_cli.DataError, match="10,242 vertices"):
        jbss_cli.rebuild_report(result, mesh="rh.small")


def test_a_long_curve_has_only_points_of_the_data_and_keeps_its_peak():
    values = -np.linspace(0, 1, 5000)
    ((x, y),) = curve(values, "", "").lines
    assert (np.diff(y) < 0).all()
    values[1234] = 7
    ((x, y),) = curve(values, "", "").lines
    np.testing.assert_array_equal(values[x - 1], y)
    assert 7 in y
    assert len(x) <= 1002


def test_a_time_axis_shows_skipped_and_scrubbed_volumes():
    subject = Subject("a", (Run(Source("a"), 50, 5, tuple(range(20, 30)), tr=2.0),))
    chart = time_course(np.arange(35.0), subject, "")
    assert [(x[0], x[-1]) for x, _ in chart.lines] == [(10, 38), (60, 98)]
    assert chart.x_ticks[0] == (pytest.approx(100 * 10 / 88, abs=0.01), "20")
