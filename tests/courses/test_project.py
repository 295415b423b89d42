"""jbss project: further runs through what was fitted."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scans import DATA, make_cohort, needs_data, run, save, save_all
from scipy.io import loadmat, savemat

import jbss_cli
from jbss_cli.linalg import correlate


def courses_of(label):
    return np.loadtxt(f"jbss_projected/subjects/{label}_timecourses.tsv", skiprows=1)


@pytest.mark.parametrize("domain", ["spatial", "temporal"])
def test_a_fitted_scan_gives_its_own_time_courses_and_is_not_held_out(files, domain):
    result = run(files, domain=domain, smooth=4, detrend=True, dummy_scans=2)
    found = jbss_cli.project(result, files[1:3])
    np.testing.assert_allclose(courses_of("sub-2"), result.time_courses["sub-2"], atol=2e-3)
    assert "not held out" in found["notices"][-1]
    assert found.get("above_chance") is None
    copies = [save(Path("copies", path.name), nib.load(path)) for path in files]
    found = jbss_cli.project(result, copies, dummy_scans=5, overwrite=True)
    assert "sub-1, sub-2, sub-3, sub-4, so they are not held out" in found["notices"][-1]


@pytest.mark.parametrize(
    ("folder", "is_told"), [("patients/ses-2", True), ("controls/ses-2", False)]
)
def test_namesakes_in_another_groups_folder_are_pointed_out(cohort, folder, is_told):
    result = run(save_all(Path("controls/ses-1"), cohort.volumes))
    found = jbss_cli.project(result, save_all(Path(folder), make_cohort(seed=1).volumes))
    assert any("under patients are taken for" in each for each in found["notices"]) == is_told
    assert sum("are taken for" in each for each in found["notices"]) == is_told


def test_a_later_run_finds_its_subject_and_its_true_courses(jbss):
    cohort = make_cohort(length=80)
    result = run(save_all(Path("first"), [each[..., :40] for each in cohort.volumes]))
    later = save(Path("sub-3_run-2.nii.gz"), cohort.volumes[2][..., 40:])
    assert jbss_cli.project(result, [later])["datasets"][0]["subject"] == "sub-3"
    assert correlate(courses_of("sub-3_run-2").T, cohort.courses[2][40:].T).max(axis=1).min() > 0.97
    with pytest.raises(jbss_cli.UsageError, match="gives sub-3_run-2 to sub-1"):
        jbss_cli.project(result, [later], subjects="sub-1", overwrite=True)
    stranger = later.rename("sub-9.nii.gz")
    assert "use jbss apply" in jbss("project", "out", stranger, "--overwrite").err
    assert jbss("project", "out", stranger, "--overwrite", "--subjects", "sub-3").status == 0


def halves(cells):
    for name, part in {"a": slice(150), "b": slice(150, None)}.items():
        Path(name).mkdir(exist_ok=True)
        for k, cell in enumerate(cells):
            np.save(f"{name}/s{k:02d}.npy", cell[part])
    return sorted(Path("a").iterdir()), sorted(Path("b").iterdir())


@pytest.mark.parametrize("strength", [0, 0.3])
def test_held_out_agreement_needs_something_shared(strength):
    """One null cohort in a hundred passes at p < 0.01, so a single one would show little."""
    passed = 0
    for rng in map(np.random.default_rng, range(12)):
        story = strength * rng.normal(size=(300, 3))
        first, second = halves(
            [story @ rng.normal(size=(3, 40)) + rng.normal(size=(300, 40)) for _ in range(8)]
        )
        found = jbss_cli.project(run(first, domain="temporal", time_axis=0), second, overwrite=True)
        assert (abs(found["held_out_correlation"]) < 0.03) is not bool(strength)
        passed += found["above_chance"]
    assert passed == 12 if strength else passed <= 1


@needs_data
def test_the_second_half_of_a_story():
    cells = loadmat(DATA / "story36/weights.mat")["weights"].ravel()
    first, second = halves(cells)
    result = run(first, domain="temporal", time_axis=0, n_components=10)
    found = jbss_cli.project(result, second)
    sources = np.stack([w @ cell[150:].T for w, cell in zip(result.demixing.values(), cells)], 1)
    by_hand = correlate(sources, sources)[:, *np.triu_indices(36, 1)].mean()
    assert found["held_out_correlation"] == pytest.approx(by_hand, abs=1e-4)
    assert found["above_chance"]


def test_cell_arrays_and_named_halves_find_their_subjects():
    data = np.random.default_rng(0).normal(size=(2, 3, 60, 20))
    for name, part, own in zip(["a", "b"], ["first", "second"], data):
        cells = np.empty(3, object)
        cells[:] = list(own)
        savemat(f"{name}.mat", {"cells": cells})
        for k in range(3):
            np.save(f"s{k}_{part}_half.npy", own[k])
    halves = [sorted(Path().glob(f"*{part}*")) for part in ("first", "second")]
    for first, second in ((["a.mat"], ["b.mat"]), halves):
        result = run(first, domain="temporal", time_axis=0)
        found = jbss_cli.project(result, second, overwrite=True)
        assert [row["subject"] for row in found["datasets"]] == result.labels
