"""Past 500 subjects nothing is formed for all pairs, and the answers must not change."""

import pickle

import h5py
import numpy as np
import pytest
from mixtures import simulated, sources_of
from scans import agreement, read_rows, run, save_all

import jbss_cli
from jbss_cli.algorithms import align, refine, spectrum
from jbss_cli.algorithms.problem import Stopping
from jbss_cli.algorithms.stack import Stack
from jbss_cli.linalg import correlate, polar
from jbss_cli.workers import Threads


@pytest.fixture
def both(files, monkeypatch):
    """One cohort, taken for a small study and for a large one."""
    small = run(files, "small")
    monkeypatch.setattr(align, "ALL_PAIRS_UP_TO", 2)
    monkeypatch.setattr(align, "_SAMPLED", 2)
    return small, run(files, "large", report=True)


def test_the_result_is_the_same_without_all_pairs(both):
    small, large = both
    with h5py.File("large/decomposition.h5") as file:
        assert "scv_correlations" not in file
        assert file["scv_sample"].shape == (3, 2, 2)
    assert agreement(small, large) > 0.9999
    for table, column in [
        ("subject_fit", "fit"),
        ("components", "mean_correlation"),
        ("components", "shared_variance"),
    ]:
        values = [[float(r[column]) for r in read_rows(e.folder / f"{table}.tsv")] for e in both]
        np.testing.assert_allclose(*values, atol=1e-4)
    assert "evenly spaced" in (large.folder / "report.html").read_text()


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:], np.s_[1], np.s_[-1, 0, 3], np.s_[..., 2], np.s_[::-1, 1:3, :2], np.s_[:, :0],
        np.s_[0, [3, 1], [0, 0]], np.s_[:, np.eye(4, dtype=bool)], np.ix_([2], [3, 0], [1, 2]),
    ],
)  # fmt: skip
def test_correlations_index_like_the_saved_array(key, both):
    with h5py.File("small/decomposition.h5") as file:
        expected = file["scv_correlations"][()][key]
    for result in both:
        assert np.shape(result.scv_correlations[key]) == np.shape(expected)
        np.testing.assert_allclose(result.scv_correlations[key], expected, atol=1e-4)


def test_correlations_convert_to_an_array(both):
    small, large = both
    for whole in (np.asarray(large.scv_correlations), large.array("scv_correlations")):
        np.testing.assert_allclose(whole, small.array("scv_correlations"), atol=1e-4)
    stand_in, saved = large.scv_correlations, small.scv_correlations
    np.testing.assert_allclose(stand_in.mean(axis=0), saved.mean(axis=0), atol=1e-4)
    np.testing.assert_array_equal(stand_in > 0.9999, saved > 0.9999)
    assert (stand_in == 0).shape == stand_in.shape == saved.shape
    with pytest.raises(IndexError):
        large.scv_correlations[3]


def test_a_change_that_would_not_last_is_refused(both):
    stand_in = both[1].scv_correlations
    with pytest.raises(ValueError, match="read-only"):
        np.fill_diagonal(stand_in[0], 0)
    with pytest.raises(ValueError, match="read-only"):
        stand_in *= 0
    with pytest.raises(ValueError, match="read-only"):
        stand_in.fill(0)
    assert np.asarray(stand_in).flags.writeable
    assert stand_in[[0, 1]].flags.writeable


def test_few_samples_have_exact_eigenpairs_in_any_memory(monkeypatch):
    monkeypatch.setattr(spectrum, "_RUN_ENTRIES", 50_000)
    data = np.random.default_rng(0).standard_normal((150, 8, 100), np.float32)
    stack, rows = Stack(data, 8, Threads(1), 1_000_000), data.reshape(-1, 100).astype(float)
    values, vectors = spectrum.leading_eigenpairs(stack, 4, 16, np.random.default_rng(0))
    np.testing.assert_allclose(values, np.linalg.svdvals(rows)[:16] ** 2 / 100, rtol=1e-4)
    np.testing.assert_allclose(rows @ (rows.T @ vectors) / 100, vectors * values, atol=1e-4)


def test_features_that_some_lack_do_not_lower_their_correlations(monkeypatch):
    rng = np.random.default_rng(0)
    maps = rng.laplace(size=(3, 150))
    scans = [rng.normal(size=(40, 3)) @ maps + rng.normal(size=(40, 150)) for _ in range(24)]
    for scan in scans[::3]:
        scan[:, rng.choice(150, 25, replace=False)] = 0
    small = jbss_cli.run(scans, "small", n_components=3, report=False)
    monkeypatch.setattr(align, "ALL_PAIRS_UP_TO", 2)
    large = jbss_cli.run(scans, "large", n_components=3, report=False)
    np.testing.assert_allclose(large.scv_correlations[:], small.scv_correlations, atol=0.02)
    assert sum("covers only" in notice for notice in large.summary["notices"]) == 5


def test_a_result_opens_while_the_user_has_its_file_open(both):
    with h5py.File("small/decomposition.h5") as file:
        label, result = both[0].labels[0], jbss_cli.load_result("small")
        np.testing.assert_array_equal(result.time_courses[label], file["mixing"][label])


def test_a_reference_keeps_its_signs_in_a_large_study(both, cohort, tmp_path):
    new = save_all(tmp_path / "new", cohort.volumes)
    applied = jbss_cli.apply(both[0], new, "applied", report=False)
    assert correlate(applied.group_matrix, both[0].group_matrix).diagonal().min() > 0.99


def test_six_hundred_datasets_match_their_true_correlations():
    datasets, mixing = simulated(subjects=600, n_components=3, samples=1500)
    found = pickle.loads(pickle.dumps(jbss_cli.separate(datasets.astype("f4"))))
    assert jbss_cli.joint_isi(found.demixing, mixing) < 0.03
    scvs = sources_of(found, datasets).swapaxes(0, 1)
    true = correlate(scvs, scvs)
    np.testing.assert_allclose(found.scv_correlations, true, atol=1e-3)
    values, vectors = np.linalg.eigh(true)
    np.testing.assert_allclose(found.shared_variance, values[:, -1] / 600, rtol=1e-3)
    leading = vectors[:, :, -1] * np.sign(vectors[:, :, -1].sum(axis=1))[:, None]
    assert leading.min() > -0.01 * leading.max()


def test_sweeps_over_many_datasets_never_lose_and_end_at_a_fixed_point():
    rng = np.random.default_rng(0)
    factor, start = rng.standard_normal((300, 4, 8)), polar(rng.standard_normal((300, 3, 4)))
    found = refine.sweep(factor, start, Stopping(2000, 1e-7), Threads(2))
    assert found.converged
    assert (np.diff(found.costs) <= 1e-9 * abs(found.costs[0])).all()
    loadings = (found.demixing @ factor).swapaxes(0, 1)
    gradient = (loadings @ loadings.mT @ loadings).swapaxes(0, 1) @ factor.mT
    np.testing.assert_allclose(polar(gradient), found.demixing, atol=2e-3)
