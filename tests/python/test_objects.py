"""The public functions: their signatures, and what they take in place of files."""

import inspect
import runpy
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.maskers import NiftiLabelsMasker, NiftiMasker, SurfaceMasker
from nilearn.surface import InMemoryMesh, SurfaceImage
from scans import agreement, image, make_cohort, read_rows, recovery, run, save

import jbss_cli
from jbss_cli import DataError, UsageError
from jbss_cli.linalg import correlate


@pytest.fixture
def images(cohort):
    return [image(each) for each in cohort.volumes]


def test_images_give_what_their_files_give(images, clean):
    result = run(images, report=True)
    assert agreement(jbss_cli.load_result("out"), clean) > 0.9999
    assert result.plan.runs[0].tr == 2
    assert jbss_cli.inspect(images)["n_scans"] == 4
    for _ in range(2):
        assert jbss_cli.compute_mask(images, overwrite=True) == clean.record.n_samples
    with pytest.raises(DataError, match="given in memory"):
        jbss_cli.stability("out")


def test_a_loaded_image_is_its_file_unless_it_was_changed(files):
    loaded = list(map(nib.load, files))
    assert run(loaded).plan == run(files).plan
    for each in loaded:
        each.header["pixdim"][4] = 3
    result = run(loaded)
    assert (result.labels[0], result.plan.runs[0].tr) == ("sub-1", 3)


def test_a_work_folder_knows_arrays_by_their_values(cohort):
    matrices = cohort.matrices
    assert jbss_cli.reduce(matrices, n_components=3, work_dir="work") == 4
    matrices[2][5, 5] += 1
    assert jbss_cli.reduce(matrices, n_components=3, work_dir="work") == 1


def test_a_matrix_on_its_side_is_known_by_the_mask(cohort):
    result = run([each.T for each in cohort.matrices], mask=image(cohort.mask))
    assert recovery(result.group_maps, cohort) > 0.95


def test_cifti_images_and_frames_are_scans(cohort):
    axes = nib.cifti2.SeriesAxis(0, 2, 40), nib.cifti2.BrainModelAxis.from_mask(
        np.ones(cohort.mask.sum()), "CortexLeft"
    )  # fmt: skip
    truth = cohort.networks[cohort.mask].T
    dense = run([nib.Cifti2Image(each, axes) for each in cohort.matrices])
    assert dense.group_maps.header.get_axis(1) == axes[1]
    frames = run([pd.DataFrame(each).add_prefix("p") for each in cohort.matrices], "frames")
    assert frames.region.space.names[:2] == ("p0", "p1")
    for result in (dense, frames):
        assert correlate(truth, result.group_matrix).max(axis=1).min() > 0.95


def test_surface_images_are_scans(cohort):
    truth, sides = cohort.networks[cohort.mask].T, {"left": slice(300), "right": slice(300, None)}
    faces = np.array([[0, 1, 2]])
    mesh = {k: InMemoryMesh(np.zeros((len(truth.T[s]), 3)), faces) for k, s in sides.items()}
    both = [SurfaceImage(mesh, {k: m.T[s] for k, s in sides.items()}) for m in cohort.matrices]
    one = [nib.GiftiImage(darrays=list(map(nib.gifti.GiftiDataArray, m))) for m in cohort.matrices]
    for scans, mask in ((both, SurfaceMasker().fit(both[0])), (one, None)):
        model = jbss_cli.JBSS(3, mask=mask).fit(scans)
        assert correlate(truth, model.components_).max(axis=1).min() > 0.95
        assert model.transform(scans[0])[0].shape == (40, 3)
        assert np.allclose(run(scans).group_matrix, model.components_, atol=1e-3)


def test_reference_and_templates_may_be_images(images, cohort):
    maps = image(cohort.networks.astype("f4"))
    result = run(images, reference=maps, templates=maps, template_labels=["a", "b", "c"])
    assert list(result.record.suggested_names.values()) == ["a", "b", "c"]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, lambda v: pd.Series(v[:, 0] > 0)])
def test_confounds_in_memory_are_regressed(form, images):
    tables = [form(each) for each in np.random.default_rng(0).normal(size=(4, 40, 2))]
    for courses, table in zip(run(images, confounds=tables).time_courses.values(), tables):
        assert np.abs(correlate(courses.T, np.array(table, float).reshape(40, -1).T)).max() < 1e-3


def test_tables_are_matched_by_label_and_never_by_position():
    images = [image(each) for each in make_cohort(8).volumes]
    labels = [f"sub-{number:02d}" for number in (5, 3, 8, 1, 2, 7, 4, 6)]
    people = pd.DataFrame({"participant_id": sorted(labels), "age": np.arange(8) * 3.5 + 20})
    noise = np.random.default_rng(0).normal(size=(2, 8))
    features = pd.DataFrame(
        {"tied": people["age"].to_numpy() + noise[0], "free": noise[1]}, sorted(labels)
    )[::-1]
    asked = {"contrast": "age", "permutations": 200, "overwrite": True}
    run(dict(zip(labels, images)))
    for table in (people, people.set_index("participant_id")):
        found = jbss_cli.group_stats("out", participants=table, features=features, **asked)
        assert [row["feature"] for row in found["features"]] == ["tied"]
    assert len(read_rows("jbss_stats/features.tsv")) == 2
    run(images)
    for table in (people, people.assign(participant_id=range(1, 9))):
        with pytest.raises(DataError, match="dict"):
            jbss_cli.group_stats("out", participants=table, **asked)
    own = people.assign(participant_id=jbss_cli.load_result("out").labels)
    assert jbss_cli.group_stats("out", participants=own, **asked)["n_participants"] == 8


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"files": None}, "files takes a list"),
        ({"files": [1, 2]}, "scan-01 takes a path"),
        ({"files": [np.zeros((4, 4, 4))]}, r"shape \(4, 4, 4\)"),
        ({"files": {"../up": np.eye(3)}}, "cannot name"),
        ({"mask": NiftiMasker()}, "Fit it first"),
        ({"mask": NiftiLabelsMasker()}, "masker of voxels"),
        ({"confounds": [None] * 4}, "confounds-01 takes"),
        ({"output": 3}, "output takes a path"),
    ],
)
def test_a_wrong_object_is_named(options, phrase, images):
    with pytest.raises(UsageError, match=phrase):
        jbss_cli.run(**{"files": images} | options)


def test_a_result_is_a_result_or_a_folder():
    with pytest.raises(UsageError, match="result or its folder"):
        jbss_cli.figure(3, "maps.png")


def test_a_subject_is_found_by_part_of_their_label(cohort):
    names = ["sub-01_ses-a", "sub-02_ses-a", "sub-02_ses-b", "sub-010_ses-a"]
    result = run([save(Path(f"{n}.nii"), each) for n, each in zip(names, cohort.volumes)])
    assert result.maps["sub-01"].get_filename() == result.maps[names[0]].get_filename()
    assert np.array_equal(result.time_courses["ses-b"], result.time_courses[names[2]])
    assert "sub-03" not in result.maps
    with pytest.raises(KeyError, match="could be any of: sub-02_ses-a, sub-02_ses-b"):
        result.maps["sub-02"]


@pytest.mark.parametrize("name", [n for n in jbss_cli.__all__ if n.islower() and n[0] != "_"])
def test_a_function_shows_what_it_takes(name):
    function = getattr(jbss_cli, name)
    assert name in dir(jbss_cli)
    assert function.__doc__
    for each in inspect.signature(function).parameters.values():
        assert each.kind is not each.VAR_KEYWORD
        assert each.annotation is not each.empty


def test_the_signatures_for_editors_are_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs/make_signatures.py"))
    assert script["TARGET"].read_text("utf-8") == script["signatures"](), "run `make docs`"


def test_an_edit_through_nilearns_get_data_counts(files):
    from nilearn.image import get_data

    images = list(map(nib.load, files))
    get_data(images[0])[:] *= 2
    edited, saved = (run(scans).time_courses["sub-1"] for scans in (images, files))
    np.testing.assert_allclose(edited, 2 * saved, atol=0.05)
