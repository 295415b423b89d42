"""`jbss stats` from scans to files and the page."""

import json
import re
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pytest
from scans import make_cohort, read_rows, run, save, save_all
from scipy.stats import ttest_ind, ttest_rel

import jbss_cli
from jbss_cli import group_stats
from jbss_cli.io.meshes import fsaverage5
from jbss_cli.linalg import standardise
from jbss_cli.results import map_store


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    size = {"subjects": 20, "n_components": 3, "voxel_size": 10, "volumes": 60}
    files = jbss_cli.hybrid(folder / "data", model="bold", group_effect=6, **size)
    result = run(files, folder / "out", truth=folder / "data/truth.h5")
    return result, {"participants": folder / "data/participants.tsv", "contrast": "group"}


def read_maps(path, result):
    maps = nib.load(path).get_fdata()
    return maps.reshape(-1, maps.shape[3], order="F")[result.region.mask].T


def two_groups(count):
    rows = [f"sub-{k + 1}\t{'ab'[k % 2]}" for k in range(count)]
    Path("p.tsv").write_text("\n".join(["participant_id\tgroup", *rows]))
    return {"participants": "p.tsv", "contrast": "group", "permutations": 199, "overwrite": True}


def test_finds_a_planted_difference_and_shows_it(study, jbss):
    result, test = study
    outcome = jbss(
        "stats",
        result.folder,
        "--participants",
        test["participants"],
        "--contrast",
        "group",
        "--clusters",
    )
    for fact in ("group: patient minus control", "control: 10; patient: 10", "t(18)", "2 levels"):
        assert fact in outcome.out
    found = json.loads(Path("jbss_stats/summary.json").read_text())
    assert (found["n_participants"], found["degrees_of_freedom"]) == (20, 18)
    best = max(found["clusters"], key=lambda row: row["mass"])
    assert result.summary["true_components"][best["component"]] == 1
    assert (best["peak_t"] > 0, best["p_fwe"] < 0.01) == (True, True)
    with h5py.File(test["participants"].with_name("truth.h5")) as file:
        truth = json.loads(file.attrs["simulation"])
    assert np.linalg.norm([best[axis] for axis in "xyz"] - np.array(truth["effect_centre_mm"])) < 20
    page = Path("jbss_stats/report.html").read_text()
    for part in ("slice at z", "At the peak", 'class="pairs"', "1,000 permutations", "Winkler"):
        assert part in page
    assert result.folder.parent.name not in page


@pytest.mark.parametrize("unit_variance", [False, True])
def test_each_family_is_the_textbook_t_in_percent(unit_variance, study):
    result, test = study
    group_stats(result, **test, unit_variance=unit_variance, permutations=20)
    baselines = np.array([each["by_run"][0]["baseline"] for each in result.summary["subjects"]])
    percent = (
        100 * np.array([rows.std(axis=0) for rows in result.mixing.values()]) / baselines[:, None]
    )
    maps = np.array([result.matrix(label) for label in result.labels])
    others = standardise(maps.sum(axis=0) - maps)
    slopes = percent * (maps * others).mean(axis=2)
    maps = maps if unit_variance else maps * percent[:, :, None]
    expected = ttest_ind(maps[1::2], maps[::2]).statistic
    np.testing.assert_allclose(read_maps("jbss_stats/t.nii.gz", result), expected, atol=1e-4)
    effect = maps[1::2].mean(axis=0) - maps[::2].mean(axis=0)
    np.testing.assert_allclose(read_maps("jbss_stats/effect.nii.gz", result), effect, atol=1e-5)
    z = np.arctanh([np.corrcoef(each.T)[np.triu_indices(3, 1)] for each in result.mixing.values()])
    for name, values in (("connectivity", z), ("amplitudes", slopes)):
        found = [float(row["t"]) for row in read_rows(f"jbss_stats/{name}.tsv")]
        np.testing.assert_allclose(found, ttest_ind(values[1::2], values[::2]).statistic, atol=1e-4)


def test_maps_on_disk_give_the_same_answer(study, monkeypatch):
    result, test = study
    held = group_stats(result, "held", **test, components=[1, 3], permutations=50)
    monkeypatch.setattr(map_store, "_MOST_HELD_BYTES", 0)
    assert group_stats(result, "disk", **test, components=[1, 3], permutations=50) == held
    assert not list(Path().rglob(".jbss-partial*"))


@pytest.mark.parametrize("baseline", [True, False])
def test_gain_is_not_tested(baseline, tmp_path):
    volumes = [v - (not baseline) * v.mean(axis=-1, keepdims=True) for v in make_cohort(8).volumes]
    found = []
    for gains in (np.ones(8), [1, 2, 0.01, 2, 1, 10, 1, 300]):
        result = run(save_all(tmp_path, [v * np.float32(gain) for v, gain in zip(volumes, gains)]))
        units = group_stats(result, **two_groups(8))["units"]
        exported = jbss_cli.export(result, "fsl", overwrite=True) / "randomise/component_01.nii.gz"
        tables = [
            row["t"]
            for n in ("amplitudes", "connectivity")
            for row in read_rows(f"jbss_stats/{n}.tsv")
        ]
        maps = [read_maps(path, result).ravel() for path in ("jbss_stats/t.nii.gz", exported)]
        found.append(np.concatenate([*maps, np.array(tables, float)]))
    assert ("percent" in units) == baseline
    np.testing.assert_allclose(*found, atol=0.01)


def test_motion_that_goes_with_the_groups_is_told(tmp_path, jbss):
    cohort, rng, tables = make_cohort(14), np.random.default_rng(0), []
    for k in range(14):
        tables += ["--confounds", f"{k}.tsv"]
        moved = rng.uniform(0.05, 0.3) + 0.25 * (k % 2) + 0.01 * rng.random((40, 1))
        np.savetxt(f"{k}.tsv", moved, header="framewise_displacement", comments="")
    assert (
        jbss("run", *save_all(tmp_path, cohort.volumes), *tables, "-n", 3, "--no-report").status
        == 0
    )
    two_groups(14)
    test = ("stats", "jbss_out", "--participants", "p.tsv", "--contrast", "group", "--overwrite")
    advice = "add mean_fd to --covariates"
    assert advice in jbss(*test).err
    assert advice in Path("jbss_stats/report.html").read_text()
    adjusted = jbss(*test, "--covariates", "mean_fd")
    assert (adjusted.status, "goes with" in adjusted.err) == (0, False)


def test_shorter_noisier_scans_are_told(tmp_path):
    usual, poor = make_cohort(12), make_cohort(12, 25, noise=3)
    volumes = [(poor if k % 2 else usual).volumes[k] for k in range(12)]
    found = group_stats(run(save_all(tmp_path, volumes)), **two_groups(12))
    assert {c["covariate"] for c in found["confounds"] if c["differs"]} >= {"volumes", "noise"}


def test_a_table_of_features_with_sessions_from_the_labels(jbss):
    labels = [f"sub-{k}_ses-{name}" for k in range(8) for name in ("a", "b")]
    run([save(Path(f"{label}.nii"), data) for label, data in zip(labels, make_cohort(16).volumes)])
    values = np.random.default_rng(0).standard_normal((16, 2)) + np.tile([[0, 0], [4, 0]], (8, 1))
    rows = [f"{label},{a},{b},7" for label, (a, b) in zip(labels, values)][::-1]
    Path("f.csv").write_text("\n".join(["subject,<b>x,=y,flat", *rows]))
    assert jbss("stats", "out", "--features", "f.csv", "--contrast", "session").status == 0
    first, second, flat = read_rows("jbss_stats/features.tsv")
    expected = ttest_rel(values[1::2], values[::2]).statistic
    np.testing.assert_allclose([float(first["t"]), float(second["t"])], expected, atol=1e-4)
    assert float(first["p_fwe"]) < 0.05 < float(second["p_fdr"])
    assert (second["feature"], "t" in flat, flat["p_fwe"]) == ("'=y", False, "1")
    assert "<b>" not in Path("jbss_stats/report.html").read_text()


def test_several_groups_give_an_f_map(study):
    result, _ = study
    rows = [f"{label},{'abc'[k % 3]}" for k, label in enumerate(result.labels)]
    Path("p.csv").write_text("\n".join(["participant_id,site", *rows]))
    found = group_stats(
        result, participants="p.csv", contrast="site", clusters=True, permutations=50
    )
    assert found["degrees_of_freedom"] == [2, 17]
    assert 0.9 < read_maps("jbss_stats/f.nii.gz", result).mean() < 1.4  # 17/15 under the null


@pytest.mark.parametrize("kind", ["gifti", "cifti"])
def test_clusters_follow_the_mesh(kind):
    edges, rng = fsaverage5().edges, np.random.default_rng(0)
    patch = np.arange(10242) == 5000
    for _ in range(5):
        patch[edges[1, patch[edges[0]]]] = True
    networks, files = rng.laplace(size=(2, 10242)), []
    for k in range(12):
        own = networks + [[1.5 * (k % 2)], [0]] * patch + 0.6 * rng.standard_normal(networks.shape)
        courses = np.linalg.qr(rng.standard_normal((25, 2)))[0] * 5
        data = (100 + courses @ own + 0.3 * rng.standard_normal((25, 10242))).astype("f4")
        if kind == "gifti":
            image = nib.GiftiImage(darrays=list(map(nib.gifti.GiftiDataArray, data)))
        else:
            kept = np.arange(10242) % 50 > 0
            axes = (
                nib.cifti2.SeriesAxis(0, 2, 25),
                nib.cifti2.BrainModelAxis.from_mask(kept, "CortexLeft"),
            )
            image = nib.Cifti2Image(data[:, kept], axes)
        files.append(f"sub-{k + 1}" + (".func.gii" if kind == "gifti" else ".dtseries.nii"))
        nib.save(image, files[-1])
    found = group_stats(run(files, n_components=2), **two_groups(12), clusters=True)
    best = max(found["clusters"], key=lambda row: row["mass"])
    assert best["size"] > 10
    assert patch[best.get("vertex", best["peak_index"])]


def test_the_temporal_domain_has_no_connectivity(files):
    result = run(files, domain="temporal", report=True)
    Path("p.tsv").write_text("id\tage\n1\t20\n2\t31\n3\t25\n4\t40")
    found = group_stats(result, participants="p.tsv", contrast="age")
    assert "connections" not in found
    assert not list(Path().rglob("connectivity.tsv"))
    with pytest.raises(jbss_cli.DataError, match="--clusters needs volumes or a surface"):
        group_stats(result, "other", participants="p.tsv", contrast="age", clusters=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--contrast a --permutations 1000000000", "at most 100,000"),
        ("--covariates age", "--covariates needs --contrast"),
        ("--contrast a --cluster-threshold 0.01", "--cluster-threshold needs --clusters"),
        ("--contrast a --features f.tsv --clusters", "--clusters is for maps"),
        ("--components 4", "from 1 to 3"),
    ],
)
def test_wrong_usage(arguments, message, clean, jbss):
    outcome = jbss("stats", clean.folder, *arguments.split())
    assert (outcome.status, bool(re.search(message, outcome.err))) == (2, True)


def test_without_a_contrast_there_is_only_a_mean(clean):
    group_stats(clean, "mean", components=[2])
    assert {path.name for path in Path("mean").glob("[a-z]*")} == {"mean.nii.gz", "summary.json"}
    percent = [
        clean.matrix(label)[1] * clean.mixing[label][:, 1].std() / 10 for label in clean.labels
    ]
    np.testing.assert_allclose(
        read_maps("mean/mean.nii.gz", clean)[0], np.mean(percent, 0), atol=5e-3
    )
