"""Results that earlier releases wrote. A new format adds a migration, and never rewrites these."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from fmriprep import add_cifti, edit_tables, write_derivatives
from scans import contents, make_cohort, methods, save_all
from scipy.io import savemat

import jbss_cli
from jbss_cli.linalg import correlate

SAVED = Path(__file__).parent / "version_1"
COMMANDS = {
    "volumes": "run scans/*.nii.gz --dummy-scans 2 --high-pass 0.01 --tr 2 --motion full",
    "bids": "bids prep bids --space MNI152NLin2009cAsym --denoise motion,scrub --scrub 0.9",
    "cifti": "bids prep cifti --space fsLR --separate-runs --run 1",
    "temporal": "run cells.mat --domain temporal --time-axis 0 --dummy-scans 1",
}
"""Each ran with `-n 3` on what `write_inputs` makes, and had its paths made relative."""


def write_inputs():
    cohort = make_cohort()
    save_all(Path("scans"), cohort.volumes)
    add_cifti(write_derivatives())
    edit_tables("framewise_displacement", {15: 0.7, 59: 2})
    story, cells = cohort.courses[0], np.empty(4, object)
    for index, matrix in enumerate(cohort.matrices):
        cells[index] = story @ np.random.default_rng(index).random((3, 20)) + matrix[:, :20]
    savemat("cells.mat", {"cells": cells})


def test_scores_against_its_truth():
    result = jbss_cli.load_result(SAVED / "result")
    assert result.group_maps.shape[3] == 2
    scores = jbss_cli.score_result(result, SAVED / "truth.h5")
    for key in ("joint_isi", "map_correlation"):
        assert scores[key] == pytest.approx(result.summary[key])
    with h5py.File(SAVED / "result/decomposition.h5") as file:
        assert file.attrs["format_version"] == 1


@pytest.mark.parametrize("name", COMMANDS)
def test_opens_whole_and_serves_every_later_command(name, jbss):
    write_inputs()
    shutil.copytree(SAVED / name, "old")
    result, before = jbss_cli.load_result("old"), contents("old")
    assert result.summary == json.loads(Path("old/summary.json").read_text())
    for subject, volumes in zip(result.plan.subjects, result.of_all("volumes"), strict=True):
        np.testing.assert_array_equal(subject.volumes, volumes)
        assert len(result.times[subject.label]) == len(result.time_courses[subject.label])

    assert "jbss 0.1.0" in methods(result)
    assert jbss_cli.stability(result, splits=1)["median_reproducibility"] > 0.6
    rows = [f"{label}\t{age}" for label, age in zip(result.labels, [20.5, 31, 25, 40])]
    Path("people.tsv").write_text("\n".join(["participant_id\tage", *rows]))
    assert jbss("stats", "old", "--participants", "people.tsv", "--contrast", "age").status == 0
    assert jbss("export", "old", "mat").status == 0
    first = [run.source.path for run in result.plan.subjects[0].runs]
    applied, label = jbss_cli.apply(result, first), result.labels[0]
    np.testing.assert_array_equal(applied.array(f"volumes/{label}"), result.of_all("volumes")[0])
    assert correlate(applied.matrix(label), result.matrix(label)).diagonal().min() > 0.95
    after = contents("old")
    assert [file for file in before if before[file] != after[file]] == [".jbss-manifest.json"]


def test_format_2_of_release_0_2_serves_later_commands(jbss):
    write_inputs()
    shutil.copytree(SAVED.with_name("version_2") / "volumes", "old")
    result = jbss_cli.load_result("old")
    assert (result.record.above_chance, dict(result.personal)) == (None, {})
    assert "jbss 0.2.0" in methods(result)
    assert jbss_cli.stability(result, splits=1)["median_reproducibility"] > 0.6
    assert jbss("export", "old", "fsl").status == 0
    assert jbss_cli.apply(result, ["scans/sub-1.nii.gz"], personalise=True).record.above_chance


def test_format_3_without_all_pairs_serves_later_commands(jbss):
    """Written with the limit for all pairs lowered from 500 subjects to two."""
    write_inputs()
    shutil.copytree(SAVED.with_name("version_3") / "volumes", "old")
    result = jbss_cli.load_result("old")
    assert not result.has_array("scv_correlations")
    sums = np.sum(result.scv_correlations, axis=2)
    np.testing.assert_allclose(sums, result.array("scv_sums"), atol=1e-4)
    assert "jbss 0.3.0" in methods(result)
    assert result.personal["sub-1"].shape == result.group_maps.shape
    assert jbss_cli.stability(result, splits=1)["median_reproducibility"] > 0.6
    assert jbss("export", "old", "fsl").status == 0
    assert jbss_cli.apply(result, ["scans/sub-1.nii.gz"]).record.above_chance


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_correlations_have_the_same_access(version):
    result = jbss_cli.load_result(SAVED.with_name(f"version_{version}") / "volumes")
    maps = np.array([result.matrix(label)[1] for label in result.labels])
    np.testing.assert_allclose(result.scv_correlations[1], correlate(maps, maps), atol=1e-4)


def test_the_plan_is_what_ran_and_not_what_was_asked():
    plan = jbss_cli.load_result(SAVED / "bids").plan
    assert [(run.n_volumes, run.skipped, run.scrubbed) for run in plan.subjects[0].runs] == 2 * [
        (60, 2, (15, 30, 59))
    ]
    assert plan.cleaning.scrub == 0.5
    assert jbss_cli.load_result(SAVED / "volumes").plan.cleaning.motion is None


def test_old_notices_lose_their_folders():
    shutil.copytree(SAVED / "volumes", "old")
    summary = json.loads(Path("old/summary.json").read_text())
    summary["notices"] = [
        "/home/a lice/sub-1.nii covers only 50% of the group's mask.",
        "Using 3 components instead of 20: that is the rank of C:\\alice\\sub-2.nii.",
        "The mask /home/alice/mask.nii is on another grid, and was resampled.",
    ]
    Path("old/summary.json").write_text(json.dumps(summary))
    page = jbss_cli.rebuild_report("old").read_text()
    for kept in (">sub-1.nii covers", "rank of sub-2.nii", "The mask mask.nii is"):
        assert kept in page
