"""jbss hybrid, and the commands that score against its truth."""

import json
from dataclasses import replace
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pytest
from mixtures import simulated
from scans import read_rows, run, save

import jbss_cli
from jbss_cli import hybrid
from jbss_cli.linalg import correlate
from jbss_cli.workflows.experiment import EXPERIMENTS

SMALL = {"subjects": 3, "n_components": 3, "voxel_size": 10, "volumes": 30}


@pytest.mark.parametrize("model", ["paper", "gaussian", "bold"])
def test_the_same_seed_gives_the_same_data_in_either_format(model):
    first, second = (hybrid(f"d{jobs}", model=model, jobs=jobs, **SMALL) for jobs in (1, 2))
    data = nib.load(first[2]).get_fdata()
    np.testing.assert_allclose(data, nib.load(second[2]).get_fdata(), rtol=1e-5, atol=1e-4)
    assert not np.allclose(
        data, nib.load(hybrid("other", model=model, seed=1, **SMALL)[2]).get_fdata()
    )
    masked = data[nib.load("d1/mask.nii.gz").get_fdata() > 0].T
    with h5py.File(hybrid("h5", model=model, format="hdf5", **SMALL)[2]) as file:
        np.testing.assert_allclose(file["data"][()], masked, rtol=1e-5, atol=1e-4)
    with h5py.File("d1/truth.h5") as truth:
        mixing, sources = truth["mixing/sub-003"][()], truth["sources/sub-003"][()]
    np.testing.assert_allclose(sources.std(axis=1), 1, atol=1e-4)
    if model != "bold":
        np.testing.assert_allclose(mixing @ sources, masked, atol=1e-3)


def test_gaussian_scvs_have_the_stated_covariance():
    datasets, mixing = simulated(subjects=6, rank=1, gamma=0.3, samples=40_000)
    sources = np.linalg.solve(mixing, datasets)
    r = np.abs(correlate(sources[0], sources[1]))
    shares = np.array([0.8, 0.7, 0.6, 0.5])
    expected = np.sqrt(np.outer(shares, shares)) * (0.3 + 0.7 * np.eye(4))
    np.testing.assert_allclose(r, expected, atol=0.02)


@pytest.mark.parametrize(("beta", "is_repaired"), [(0.1, False), (0.4, True)])
def test_the_truth_says_whether_beta_gave_a_valid_covariance(beta, is_repaired, jbss):
    assert jbss("hybrid", "-o", "d", "-k", 1, "--voxel-size", 10, "--beta", beta).status == 0
    with h5py.File("d/truth.h5") as truth:
        record = json.loads(truth.attrs["simulation"])
    assert (record["beta"], record["covariance_repaired"]) == (beta, is_repaired)
    assert (record["smallest_eigenvalue"] < 0) == is_repaired


def test_beta_sets_the_correlation_between_scvs():
    def between(beta):
        datasets, mixing = simulated(
            model="paper", beta=beta, subjects=20, n_components=4, voxel_size=6, samples=None
        )
        sources = np.linalg.solve(mixing, datasets)
        return np.abs(correlate(sources, sources))[:, ~np.eye(4, dtype=bool)].mean()

    assert between(0) < 0.015
    assert between(0.4) == pytest.approx(2 * between(0.2), rel=0.1)


def test_beta_is_for_the_paper_model():
    with pytest.raises(jbss_cli.UsageError, match=r"--beta would do nothing.*paper"):
        hybrid("d", model="gaussian", beta=0.1)


@pytest.mark.parametrize("kind", ["nifti", "hdf5"])
def test_iva_g_through_files_on_a_subset_in_any_order(kind, jbss):
    assert (
        jbss("hybrid", "-o", "d", "-k", 22, "-n", 8, "--voxel-size", 5, "--format", kind).status
        == 0
    )
    files = sorted(Path("d/subjects").iterdir())[:1:-1]
    outcome = jbss(
        "run", *files, "--algo", "IVA_G", "--truth", "d/truth.h5", "--json", "--no-report"
    )
    summary = json.loads(outcome.out)
    assert "keeps voxel means" in outcome.err
    assert (summary["n_components"], summary["n_datasets"]) == (8, 20)
    assert summary["joint_isi"] < 0.02
    assert summary["map_correlation"] > 0.99
    scores = json.loads(jbss("score", "jbss_out", "--truth", "d/truth.h5", "--json").out)
    assert scores["joint_isi"] == summary["joint_isi"]


@pytest.mark.parametrize("model", ["paper", "bold"])
def test_given_maps(model, cohort):
    maps = save(Path("maps.nii"), cohort.networks * cohort.mask[..., None])
    files = hybrid("d", model=model, sources=maps, subjects=10, n_components=3)
    assert nib.load(files[0]).shape[:3] == cohort.mask.shape
    assert run(files, truth="d/truth.h5").summary["map_correlation"] > 0.8
    with h5py.File("d/truth.h5") as truth:
        assert json.loads(truth.attrs["simulation"])["maps"] == "given"


def test_another_cohorts_truth_is_refused(files):
    hybrid("d", **SMALL)
    with pytest.raises(jbss_cli.DataError, match="no subject named sub-1"):
        run(files, truth="d/truth.h5")


def test_compare(jbss):
    files = hybrid("d", model="gaussian", subjects=8, rank=3, format="hdf5")
    outcome = jbss(
        "compare",
        *files,
        "--truth",
        "d/truth.h5",
        "--algos",
        "accm,accm-published,sumcorr,iva_g+accm",
    )
    rows = {row["algorithm"]: row for row in read_rows(Path("jbss_compare/comparison.tsv"))}
    assert list(rows) == ["accm", "accm-published", "sumcorr", "iva-g+accm"]
    assert all(name in outcome.out for name in rows)
    assert min(rows, key=lambda name: float(rows[name]["iva_g_cost"])) == "iva-g+accm"
    alone = run(files, n_components=4, algo="sumcorr", truth="d/truth.h5").summary["joint_isi"]
    assert float(rows["sumcorr"]["joint_isi"]) == pytest.approx(alone, rel=1e-3)


def test_experiment(jbss):
    assert jbss("experiment", "fig8", "--quick", "--repeats", 1, "-j", 1).status == 0
    rows = read_rows(Path("jbss_experiment/fig8.tsv"))
    scores = {
        r["value"]: float(r["joint_isi"])
        for r in rows
        if (r["algorithm"], r["panel"]) == ("accm", "γ = 0, R = 2")
    }
    assert scores["1"] < 0.02 < scores["0.2"]
    assert Path("jbss_experiment/fig8.png").read_bytes().startswith(b"\x89PNG")


def test_table_3_shows_each_beta(jbss, monkeypatch):
    plan = EXPERIMENTS["table3"]
    small = replace(plan.panels[0], quick_fixed={"subjects": 3, "voxel_size": 10})
    plan = replace(plan, panels=[small], rows=("accm-published", "maxvar"))
    monkeypatch.setitem(EXPERIMENTS, "table3", plan)
    outcome = jbss("experiment", "table3", "--quick", "--repeats", 1, "-j", 1)
    lines = [line.split() for line in outcome.out.splitlines()]
    assert ["beta", "algorithm"] in [line[:2] for line in lines]
    assert [line[0] for line in lines if "maxvar" in line] == ["0.1", "0.4"]
    rows = read_rows(Path("jbss_experiment/table3.tsv"))
    assert {(row["value"], row["repaired"]) for row in rows} == {("0.1", "0"), ("0.4", "1")}


def test_demo(jbss):
    outcome = jbss("demo")
    assert "Map correlation" in outcome.out
    assert "report.html" in outcome.out
    assert jbss_cli.load_result("jbss_demo/result").summary["map_correlation"] > 0.85
