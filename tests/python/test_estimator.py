"""The scikit-learn transformer."""

import pickle
from dataclasses import fields
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import ConnectivityMeasure
from nilearn.maskers import NiftiMasker
from scans import DATA, image, make_cohort, needs_data, recovery, run, save_all
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import jbss_cli
from jbss_cli import JBSS, DataError, UsageError
from jbss_cli.linalg import correlate
from jbss_cli.options import DECLARED


@pytest.fixture
def images(cohort):
    return [image(each) for each in cohort.volumes]


def follows(courses, truth):
    return correlate(truth.T, courses.T).max(axis=1).min()


def test_it_finds_the_commands_maps_and_writes_nothing(images, cohort, clean, tmp_path):
    before = [each.copy() for each in cohort.volumes]
    model = JBSS(3).fit(images)
    assert np.allclose(model.components_img_.get_fdata(), clean.group_maps.get_fdata(), atol=1e-3)
    assert np.array_equal(model.components_img_.affine, clean.group_maps.affine)
    assert recovery(model.components_img_, cohort) > 0.95
    masker = NiftiMasker(model.mask_img_, standardize=None).fit()
    assert np.allclose(masker.transform(model.components_img_), model.components_)
    assert not list(tmp_path.iterdir())
    assert all(map(np.array_equal, before, cohort.volumes))


@pytest.mark.parametrize("options", [{}, {"normalise": True, "smooth": 5, "detrend": True}])
def test_new_subjects_get_what_apply_gives(options, images):
    new = make_cohort(2, length=50, seed=1)
    files = save_all(Path("new"), new.volumes)
    saving = JBSS(3, output="out", report=False, **options).fit(images)
    applied = jbss_cli.apply("out", files, report=False)
    for model in (saving, JBSS(3, **options).fit(images)):
        for found, saved, true in zip(
            model.transform(files), applied.time_courses.values(), new.courses, strict=True
        ):
            assert found.shape == (50, 3)
            assert np.allclose(found, saved, atol=1e-3)
            assert follows(found, true) > 0.85
    assert saving.result_.labels[0] == "scan-01"


def test_a_subject_does_not_depend_on_the_batch(images):
    model = JBSS(3).fit(images)
    new = make_cohort(3, seed=1).volumes
    new[1][:4] = new[2][:4] = 0  # most of the batch lacks the first network
    new = [image(each) for each in new]
    together = model.transform([*new, new[0]])
    for one, found in zip([*new, new[0]], together, strict=True):
        assert np.array_equal(model.transform(one)[0], found)


def test_clone_and_pickle_keep_a_fitted_maskers_mask(images, cohort):
    masker = NiftiMasker(mask_strategy="background").fit(images[0])
    model = clone(JBSS(3, mask=masker)).fit(images)
    assert np.array_equal(model.mask_img_.get_fdata(), masker.mask_img_.get_fdata())
    again = pickle.loads(pickle.dumps(model))
    assert np.array_equal(again.transform(images[:1])[0], model.transform(images[:1])[0])
    with pytest.raises(NotFittedError):
        clone(model).transform(images)


@pytest.mark.parametrize("masked", [False, True])
def test_matrices_keep_their_columns(masked, cohort):
    model = JBSS(3, mask=image(cohort.mask) if masked else None)
    courses = model.fit_transform(iter(cohort.matrices))
    assert follows(model.components_.T, cohort.networks[cohort.mask]) > 0.95
    assert min(map(follows, courses, cohort.courses)) > 0.95
    assert not masked or recovery(model.components_img_, cohort) > 0.95


def test_confounds_go_with_their_scans(images, cohort):
    tables = [pd.DataFrame({"drift": np.roll(np.arange(40.0), 7 * k)}) for k in range(4)]
    model = JBSS(3)
    for found, table in zip(model.fit_transform(images, confounds=tables), tables):
        assert np.abs(correlate(found.T, table.to_numpy().T)).max() < 1e-3
    with pytest.raises(UsageError, match="both fit and transform"):
        model.transform(images)
    with pytest.raises(UsageError, match="takes a pattern"):
        JBSS(3, confounds=tables).fit(images)

    files = save_all(Path("scans"), cohort.volumes)
    for file, table in zip(files, tables):
        table.to_csv(str(file).replace(".nii.gz", ".tsv"), index=False)
    (found,) = JBSS(3, confounds="{dir}/{name}.tsv").fit(files[:3]).transform(files[3:])
    assert np.abs(correlate(found.T, tables[3].to_numpy().T)).max() < 1e-3


def test_a_scan_that_cannot_be_transformed_is_an_error(images, cohort):
    model, cut = JBSS(3).fit(images), cohort.volumes[0].copy()
    cut[:9] = 0
    with pytest.raises(DataError, match="scan-02: covers only"):
        model.transform([images[0], image(cut)])
    with pytest.raises(DataError, match="others have"):
        model.transform(image(cut[1:]))


def test_too_low_a_rank_does_not_advise_an_option_that_is_refused(clean, cohort):
    short = save_all(Path("short"), [each[..., :3] for each in cohort.volumes])
    maps = clean.folder / "group_components.nii.gz"
    for call in (lambda: jbss_cli.apply(clean, short), lambda: run(short, reference=maps)):
        with pytest.raises(DataError, match="follow fewer maps") as error:
            call()
        assert " -n" not in str(error.value)


def test_its_defaults_are_the_commands():
    own = {each.name: each.default for each in fields(JBSS) if each.name != "output"}
    assert own == {name: DECLARED[name].default for name in own} | {"confounds": None}


@needs_data
def test_cross_validation_on_real_scans():
    loaded = map(nib.load, sorted((DATA / "rest20").glob("sub-*.nii.gz"))[:8])
    images = [nib.Nifti1Image(each.get_fdata(dtype="f4"), each.affine) for each in loaded]
    pipeline = make_pipeline(JBSS(8), ConnectivityMeasure(vectorize=True), RidgeClassifier())
    scores = cross_val_score(pipeline, images, [0, 1] * 4, cv=2, error_score="raise")
    assert np.isfinite(scores).all()
