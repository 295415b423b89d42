"""Scores that data with nothing in it cannot earn."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scans import make_cohort, read_rows, run, save_all
from scipy.ndimage import gaussian_filter

import jbss_cli
from jbss_cli.io.meshes import fsaverage5


def matrices(arrays, folder="."):
    Path(folder).mkdir(exist_ok=True)
    for index, array in enumerate(arrays):
        np.save(f"{folder}/sub-{index:02d}.npy", array)
    return sorted(Path(folder).glob("*.npy"))


def noise_scans(count, seed, sigma=0.0):
    noise = np.random.default_rng(seed).standard_normal((count, 12, 14, 10, 40))
    inside = make_cohort(1).mask[..., None]
    return list((1000 + gaussian_filter(noise, sigma, axes=(1, 2, 3))) * inside)


def story(rng, count=10, length=200):
    shared = gaussian_filter(rng.standard_normal((length, 4)), 1, axes=0)
    own = gaussian_filter(rng.standard_normal((count, length, 30)), 1, axes=1)
    return shared @ rng.standard_normal((count, 4, 30)) / 2 + own


def test_networks_are_above_chance_on_the_terminal_and_the_page(files, jbss):
    outcome = jbss("run", *files, "-n", 3)
    summary = jbss_cli.load_result("jbss_out").summary
    assert summary["above_chance"] is True
    assert summary["held_out_correlation"] > 0.3
    assert "Held-out correlation" in outcome.out
    assert "chance" not in outcome.err
    assert "Held-out correlation" in Path("jbss_out/report.html").read_text().partition("<h2")[0]


def test_the_score_is_the_correlation_that_was_planted():
    rng = np.random.default_rng(0)
    sources = 0.3**0.5 * rng.standard_normal((3, 4000)) + 0.7**0.5 * rng.normal(size=(60, 3, 4000))
    data = rng.standard_normal((60, 12, 3)) @ sources + 0.01 * rng.normal(size=(60, 12, 4000))
    found = run(matrices(data), time_axis=0).summary
    assert found["held_out_correlation"] == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("kind", ["parcels", "smooth", "time"])
def test_cohorts_that_share_nothing(kind):
    verdicts = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        if kind == "smooth":
            result = run(save_all(Path("s"), noise_scans(5, seed, sigma=1)), n_components=5)
        elif kind == "parcels":
            result = run(matrices(rng.standard_normal((6, 60, 100))), n_components=10, time_axis=0)
        else:
            drifting = rng.standard_normal((6, 50, 200)).cumsum(axis=1)
            result = run(matrices(drifting), n_components=5, time_axis=0, domain="temporal")
        assert result.array("shared_variance").mean() > 0.35
        verdicts.append(result.summary["above_chance"])
        assert ("Not above chance" in " ".join(result.summary["notices"])) != verdicts[-1]
    assert sum(verdicts) <= 1


def test_smooth_noise_on_a_mesh_whose_numbering_is_not_local():
    edges, rng, files = fsaverage5().edges, np.random.default_rng(0), []
    for k in range(6):
        data = rng.standard_normal((20, 10242))
        for row in data:
            for _ in range(12):
                row += np.bincount(edges[0], row[edges[1]]) / np.bincount(edges[0])
        files.append(f"sub-{k}.func.gii")
        nib.save(
            nib.GiftiImage(darrays=[*map(nib.gifti.GiftiDataArray, data.astype("f4"))]), files[-1]
        )
    assert run(files, n_components=5).summary["above_chance"] is False


def test_someone_who_shares_nothing_has_the_lowest_fit():
    rng = np.random.default_rng(0)
    people = story(rng)
    # As smooth as can be, which lets a fit bend it to anything.
    people[4] = gaussian_filter(rng.standard_normal((200, 30)), 2, axes=0)
    result = run(matrices(people), n_components=6, domain="temporal", time_axis=0)
    rows = read_rows("out/quality.tsv")
    assert min(rows, key=lambda row: float(row["fit"]))["subject"] == "sub-04"
    assert [row["subject"] for row in rows if row["above_chance"] == "no"] == ["sub-04"]
    assert "no more than by chance, so their components may be noise: sub-04" in " ".join(
        result.summary["notices"]
    )
    own = [row for row in read_rows("out/subject_fit.tsv") if row["subject"] == "sub-04"]
    assert np.mean([float(row["fit"]) for row in own]) < 0.1


@pytest.mark.parametrize("count", [1, 4])
def test_a_reference_is_not_found_in_noise(count, clean):
    noise = save_all(Path("noise"), noise_scans(count, 0, sigma=0.6))  # a seventh of the brain
    real = save_all(Path("real"), make_cohort(count, seed=5).volumes)
    maps = clean.folder / "group_components.nii.gz"
    for files, verdict in ((noise, False), (real, True)):
        applied = jbss_cli.apply(clean, files, "applied", report=False, overwrite=True)
        assert applied.summary["above_chance"] is verdict
        assert run(files, reference=maps).summary["above_chance"] is verdict


def test_applying_to_other_time_points_claims_nothing():
    people = story(np.random.default_rng(1), length=400)
    first = run(matrices(people[:, :200], "a"), n_components=4, domain="temporal", time_axis=0)
    assert first.summary["above_chance"]
    later = jbss_cli.apply(first, matrices(people[:, 200:], "b"), "later", report=False).summary
    assert later["above_chance"] is False
    assert abs(later["held_out_correlation"]) < 0.15


def test_voxels_that_subjects_lack_are_not_shared():
    scans = noise_scans(8, 0)
    scans[0][:, :4] = scans[1][:, -4:] = 0
    assert run(save_all(Path("s"), scans)).summary["above_chance"] is False


def test_order_does_not_matter_and_one_dataset_has_no_score(files):
    forward, backward = (run(each).summary for each in (files, files[::-1]))
    assert forward["held_out_correlation"] == pytest.approx(backward["held_out_correlation"], 1e-3)
    alone = run(files[:1], algo="jade").summary
    assert (alone["held_out_correlation"], alone["above_chance"]) == (None, None)


@pytest.mark.parametrize(("band", "size"), [((0.027, 0.073), 20), ((0.01, 0.027), 5)])
def test_a_filter_is_not_a_shared_stimulus(band, size):
    files = matrices(np.random.default_rng(0).standard_normal((12, 150, 300)))
    options = {"domain": "temporal", "time_axis": 0, "tr": 2, "n_components": size}
    found = run(files, high_pass=band[0], low_pass=band[1], **options).summary
    assert found["above_chance"] is False
    assert not any(subject["above_chance"] for subject in found["subjects"])


def test_unequal_noise_is_not_a_shared_map():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((30, 150, 100)) * np.exp(0.7 * rng.standard_normal(100))
    assert run(matrices(noise), n_components=5, time_axis=0).summary["above_chance"] is False


def test_apply_names_a_scan_that_is_partly_out_of_place():
    files = jbss_cli.hybrid("sim", model="bold", subjects=8, n_components=6, voxel_size=8)
    fitted, image = run(files[:6], n_components=6), nib.load(files[7])
    data = image.get_fdata()
    moved = np.roll(data - data.mean(axis=3, keepdims=True), 2, axis=1) + data.mean(
        axis=3, keepdims=True
    )
    nib.save(nib.Nifti1Image(moved + 0.1 * data, image.affine), files[7])
    notices = jbss_cli.apply(fitted, files[6:], report=False).summary["notices"]
    (named,) = [notice for notice in notices if notice.startswith("Far less like")]
    assert "sub-008" in named
    assert "sub-007" not in named
