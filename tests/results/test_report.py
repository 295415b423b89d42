import base64
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scans import AFFINE, image, read_rows, run, save, save_all

import jbss_cli

SLICE = re.compile(r'base64,([^"]+)"[^>]*alt="slice at [yz][^>]*>\s*<span class="left">(.)')


@pytest.mark.parametrize("flip", [1, -1])
def test_a_left_blob_is_drawn_on_the_side_marked_left(flip, cohort, tmp_path):
    turn = np.array([[0, flip], [1, 1], [2, 1]])
    result = run(save_all(tmp_path, [image(data).as_reoriented(turn) for data in cohort.volumes]))
    maps = save(tmp_path / "maps.nii", cohort.networks[..., :1])
    (tmp_path / "names.txt").write_text("leftward\n")
    page = jbss_cli.rebuild_report(result, templates=maps, template_labels="names.txt").read_text()
    section = page.partition(": leftward</h3>")[2].partition("</section>")[0]
    for encoded, mark in [SLICE.findall(section)[index] for index in (0, 1, -1)]:
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded)))).astype(int)
        columns = np.nonzero(pixels[..., 0] - pixels[..., 2] > 80)[1]
        assert mark == "L"
        assert columns.mean() < 0.4 * pixels.shape[1]


def test_subjects_are_shown_with_the_component_in_question(clean):
    page = jbss_cli.rebuild_report(shutil.copytree(clean.folder, "out")).read_text()
    for section in page.split('<section class="component"')[1:]:
        encoded = [image for image, _ in SLICE.findall(section.partition("</section>")[0])]
        group, subject = (
            np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded[index])))).astype(int)
            for index in (1, -1)
        )
        red = [(pixels[..., 0] - pixels[..., 2]).ravel() for pixels in (group, subject)]
        assert np.corrcoef(red)[0, 1] > 0.9


def test_templates_name_only_what_they_match(cohort, files, tmp_path):
    maps = save(tmp_path / "maps.nii", cohort.networks[..., [2, 0]])
    (tmp_path / "names.csv").write_text("index,name\n2,left\n")
    result = run(files, templates=maps, template_labels="names.csv")
    rows = read_rows(result.folder / "components.tsv")
    assert sorted((row.get("template", ""), row.get("name", "")) for row in rows) == [
        ("", ""),
        ("1", ""),
        ("2", "left"),
    ]
    left = next(index for index, row in enumerate(rows) if "name" in row)
    assert result.group_maps.get_fdata()[2, 6, 4].argmax() == left


def test_templates_that_cannot_fit_are_refused_before_reading(cohort, files, tmp_path):
    maps, progress = save(tmp_path / "maps.nii", cohort.networks), jbss_cli.Progress()
    with pytest.raises(jbss_cli.DataError, match="not 40 columns"):
        run(files, domain="temporal", templates=maps, progress=progress)
    assert "read" not in progress.seconds


def test_a_sorted_and_annotated_table_keeps_its_meaning(cohort, files, tmp_path):
    result, table = run(files), Path("out/components.tsv")
    header, *rows = table.read_text().splitlines()
    notes = ['"a\tb"', "-3", "é"]
    lines = [f"{row}\tmine {row[11]}\t{note}" for row, note in zip(rows[::-1], notes)]
    table.write_text("\r\n".join([f"{header}\tname\tnote", *lines]), encoding="utf-8-sig")
    page = jbss_cli.rebuild_report(result).read_text()
    assert re.findall(r"Component (.): mine (.)", page) == [("1", "1"), ("2", "2"), ("3", "3")]

    maps = save(tmp_path / "maps.nii", result.group_maps.get_fdata()[..., :1])
    Path("names.txt").write_text("first\n")
    jbss_cli.rebuild_report(result, templates=maps, template_labels="names.txt")
    assert [(r["note"], r["name"], r.get("previous_name")) for r in read_rows(table)] == [
        ("a\tb", "mine 3", None),
        ("-3", "mine 2", None),
        ("é", "first", "mine 1"),
    ]


def test_a_page_names_no_folder(cohort, tmp_path, jbss):
    cohort.volumes[0][:5] = 0
    scans = save_all(tmp_path / "alice", cohort.volumes)
    np.savetxt("alice/motion.txt", np.eye(40, 2))
    mask = save(tmp_path / "alice/mask.nii", cohort.mask[1:], AFFINE + 4 * np.eye(4, k=3))
    tables = ["--confounds", tmp_path / "alice/motion.txt"] * 4
    first = jbss("run", *scans, "--mask", mask, *tables, "-o", "alice/out", "--work-dir", "alice/w")
    assert "covers only" in first.err
    maps = tmp_path / "alice/out/group_components.nii.gz"
    assert jbss("run", *scans[1:], "--reference", maps, "-o", "followed").status == 0
    assert jbss("apply", "alice/out", scans[1], *tables[:2], "-o", "applied").status == 0
    for folder in ("alice/out", "followed", "applied"):
        page = re.sub(r'base64,[^"]+', "", Path(folder, "report.html").read_text())
        assert "alice" not in page
        assert tmp_path.name not in page


def test_an_outlying_subject_is_named(cohort, tmp_path):
    paths = save_all(tmp_path, [*cohort.volumes, cohort.volumes[0][::-1, ::-1]])
    page = (run(paths, report=True).folder / "report.html").read_text()
    assert re.search(r"Outlying subjects:</strong>\s*sub-5 \(fit", page)


@pytest.mark.parametrize("count", [1, 2])
def test_a_single_slice_and_few_subjects(count, cohort, tmp_path):
    paths = save_all(tmp_path, [data[:, :, 4:5] for data in cohort.volumes[:count]])
    page = (run(paths, algo="jade", report=True).folder / "report.html").read_text()
    assert set(re.findall(r"slice at (.)", page)) == {"z"}
    assert "nan" not in re.sub(r'base64,[^"]+', "", page).split()
