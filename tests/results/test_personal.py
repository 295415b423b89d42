"""--personalise."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scans import canonical, contents, make_cohort, run, save, save_all

import jbss_cli
from jbss_cli.io.meshes import fsaverage5
from jbss_cli.linalg import correlate, standardise
from jbss_cli.simulate.truth import Truth


def against_truth(result, truth):
    """For the components and the personal maps: r with the truth, and of the own part."""
    order = [number - 1 for number in result.summary["true_components"].values()]
    true = np.array([truth.sources(label)[order] for label in result.labels])
    for images in (result.maps, result.personal):
        maps = np.array([each.get_fdata()[truth.mask].T for each in images.values()])
        own = standardise(maps - maps.mean(axis=0)) * standardise(true - true.mean(axis=0))
        yield np.array([(maps * true).mean(), own.mean()])


def test_noisy_maps_gain_and_so_does_their_own_part():
    options = {"subjects": 8, "n_components": 5, "voxel_size": 8, "noise": 6, "volumes": 60}
    files = jbss_cli.hybrid("sim", model="bold", **options)
    result = run(files, n_components=5, truth="sim/truth.h5", personalise=True)
    plain, personal = against_truth(result, Truth.read(Path("sim/truth.h5")))
    assert (personal > plain + 0.05).all()


def weights(result):
    return [subject["shrinkage"]["weight"] for subject in result.summary["subjects"]]


def test_less_data_is_shrunk_more():
    volumes = make_cohort(5, length=200, noise=15).volumes
    volumes[0] = volumes[0][..., :24]
    short, *long = weights(run(save_all(Path("s"), volumes), personalise=True))
    assert short < min(long) - 0.1


def test_people_who_do_not_differ_keep_the_groups_maps():
    rng, networks = np.random.default_rng(0), np.random.default_rng(1).laplace(size=(3, 2000))
    for k in range(20):
        np.save(
            f"{k}.npy", rng.standard_normal((60, 3)) @ networks + 4 * rng.normal(size=(60, 2000))
        )
    result = run(sorted(Path().glob("*.npy")), personalise=True, time_axis=0)
    assert max(weights(result)) < 0.3
    assert np.abs(correlate(networks, result.personal["0"])).max(axis=1).min() > 0.97


def test_everything_else_stays_as_it_is(files):
    plain, personal = run(files, "plain"), run(files, personalise=True)
    before, after = contents("plain"), contents("out")
    added = {subject["personal"] for subject in personal.summary["subjects"]}
    assert after.keys() - before.keys() == added
    assert "subjects/sub-1_personal.nii.gz" in added
    for name in before.keys() - {"summary.json", "decomposition.h5", ".jbss-manifest.json"}:
        assert before[name] == after[name], name
    assert not plain.personal
    assert jbss_cli.stability(personal, splits=1)["median_reproducibility"] > 0.8
    assert "Personal maps" in jbss_cli.rebuild_report(personal).read_text()


@pytest.mark.parametrize("normalise", [True, False])
def test_a_work_folder_and_a_scanners_gain_change_nothing(normalise, cohort, files):
    options = {"personalise": True, "normalise": normalise}
    first = run(files, "first", **options)
    save(files[0], cohort.volumes[0] * 300)
    for _ in range(2):
        second = run(files, work_dir="work", **options)
        for label in first.labels:
            np.testing.assert_allclose(
                *(canonical(r.personal[label]) for r in (first, second)), atol=0.02
            )
    assert second.summary["reused_subjects"] == 4


def test_apply_treats_each_person_alone(clean, cohort):
    files = save_all(Path("new"), make_cohort(2, seed=3, noise=10).volumes)
    both, one = (
        jbss_cli.apply(clean, each, str(len(each)), personalise=True, report=False)
        for each in (files, files[:1])
    )
    personal = canonical(one.personal["sub-1"])
    np.testing.assert_allclose(personal, canonical(both.personal["sub-1"]), atol=1e-3)
    group = canonical(clean.group_maps)[cohort.mask].T
    own = canonical(one.maps["sub-1"])[cohort.mask].T
    assert correlate(personal[cohort.mask].T, group).trace() > correlate(own, group).trace()


def test_bids_with_joined_runs(derivatives, jbss):
    assert jbss("bids", "prep", "out", "-n", 3, "--personalise", "--no-report").status == 0
    result = jbss_cli.load_result("out")
    for label in result.labels:
        assert correlate(result.best_matrix(label), result.matrix(label)).diagonal().min() > 0.8


def test_what_a_subject_lacks_stays_empty():
    volumes = make_cohort(8).volumes
    volumes[0][:, :, :2] = 0
    result = run(save_all(Path("s"), volumes), personalise=True)
    assert not canonical(result.personal["sub-1"])[:, :, :2].any()
    assert canonical(result.personal["sub-2"])[:, :, :2].any()


@pytest.mark.parametrize("known", [True, False])
def test_surfaces_are_smoothed_along_their_mesh(known):
    mesh, rng, files, truths = fsaverage5("sphere"), np.random.default_rng(0), [], []
    for k in range(5):
        centres = mesh.points[[100, 5000]] + rng.normal(scale=8, size=(2, 3))
        truths.append(np.exp(-np.square(mesh.points - centres[:, None]).sum(axis=2) / 1000))
        data = rng.standard_normal((40, 2)) @ truths[-1] + 0.6 * rng.standard_normal((40, 10242))
        files.append(f"sub-{k}_space-{'fsaverage5' if known else 'other'}_bold.func.gii")
        nib.save(
            nib.GiftiImage(darrays=[*map(nib.gifti.GiftiDataArray, data.astype("f4"))]), files[-1]
        )
    result = run(files, n_components=2, personalise=True)
    first = result.summary["subjects"][0]
    assert (first["shrinkage"]["smoothing"] > 0.5) == known
    assert ("give --mesh" in " ".join(result.summary["notices"])) != known
    if known:
        assert correlate(truths[0], result.best_matrix(first["label"])).max(axis=1).min() > 0.93


@pytest.mark.parametrize(
    ("count", "arguments", "message"),
    [
        (4, "--domain temporal", "needs --domain spatial"),
        (1, "--algo jade", "needs a group"),
        (4, "--dummy-scans 30", "at least 12"),
    ],
)
def test_refusals(count, arguments, message, files, jbss):
    outcome = jbss("run", *files[:count], "-n", 3, "--personalise", *arguments.split())
    assert outcome.status
    assert message in outcome.err
