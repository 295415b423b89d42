"""jbss connectivity, against nilearn and against planted states."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import ConnectivityMeasure
from scans import run
from scipy.signal import lfilter
from sklearn.covariance import EmpiricalCovariance

import jbss_cli
from jbss_cli.linalg import correlate
from jbss_cli.metrics import best_match

UPPER = np.triu_indices(6, 1)
SIGNS = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 1, -1, 1, 0], [1, -1, 0, 0, 0, 1]])

fit = partial(run, time_axis=0)


def read(name):
    return pd.read_csv(f"jbss_connectivity/{name}.tsv", sep="\t", index_col=0)


def in_states(states, rng):
    return rng.normal(size=(len(states), 6)) + 1.5 * SIGNS[states] * rng.normal(
        size=(len(states), 1)
    )


@pytest.mark.parametrize(
    ("options", "measure"),
    [
        ({}, ConnectivityMeasure(EmpiricalCovariance(), kind="correlation")),
        ({"shrink": True}, ConnectivityMeasure(kind="correlation")),
        ({"partial": True}, ConnectivityMeasure(kind="partial correlation")),
    ],
)
def test_static_connectivity_is_nilearns(as_scans, options, measure):
    rng = np.random.default_rng(0)
    result = fit(as_scans([in_states([k] * 80, rng) for k in range(3)]), n_components=6)
    jbss_cli.connectivity(result, **options)
    theirs = measure.fit_transform(list(result.time_courses.values()))
    np.testing.assert_allclose(read("features").iloc[:, :15], theirs[:, *UPPER], atol=1e-5)


def test_despiking_filtering_and_what_is_kept(as_scans):
    rng = np.random.default_rng(0)
    courses = rng.normal(size=(3, 400, 3))
    courses[:, 200] += 40
    result = fit(as_scans(courses), tr=1)
    Path("out/labels.tsv").write_text("component\tkeep\n2\tno\n")
    found = []
    for options in ({}, {"despike": True}, {"despike": True, "low_pass": 0.125}):
        jbss_cli.connectivity(result, overwrite=True, **options)
        found.append(read("features").abs().mean())
    spiky, plain, filtered = found
    assert spiky["component_01~component_03"] > 0.7 > 0.15 > plain["component_01~component_03"]
    assert not any("component_02" in name for name in plain.index)
    assert plain["component_01:amplitude"] == pytest.approx(0.1, rel=0.1)
    assert filtered["component_01:amplitude"] == pytest.approx(0.05, rel=0.15)
    assert plain["component_01:low_frequency_share"] == pytest.approx(0.2, abs=0.05)


def test_planted_states_and_a_difference_in_occupancy(as_scans):
    rng = np.random.default_rng(1)
    plans = [[0, 0, 0, 0, 1, 2]] * 8 + [[0, 1, 1, 1, 2, 2]] * 8
    courses = [in_states(np.repeat(rng.permutation(plan), 60), rng) for plan in plans]
    result = fit(as_scans(courses), n_components=6, tr=2)
    assert not jbss_cli.connectivity(result, dynamic=True, states=3, surrogates=19)["stationary"]
    similarity = correlate(result.time_courses["sub-01"].T, courses[0].T)
    order = best_match(np.abs(similarity))[1]
    signs = SIGNS[:, order] * np.sign(similarity[range(6), order])
    match = correlate((signs[:, :, None] * signs[:, None])[:, *UPPER], read("states").to_numpy())
    assert match.max(axis=1).min() > 0.9
    features = read("features")
    first = f"state_{match[0].argmax() + 1}:occupancy"
    np.testing.assert_allclose(
        features[first].to_numpy().reshape(2, 8).mean(axis=1), [4 / 6, 1 / 6], atol=0.06
    )
    people = pd.DataFrame({"participant_id": range(1, 17), "group": ["a"] * 8 + ["b"] * 8})
    found = jbss_cli.group_stats(result, participants=people, contrast="group", features=features)
    assert first in [row["feature"] for row in found["features"] if row["p_fwe"] <= 0.05]


def test_people_who_differ_but_do_not_change_are_stationary(as_scans):
    rng = np.random.default_rng(2)
    courses = [lfilter([1], [1, -0.7], in_states([k % 3] * 200, rng), axis=0) for k in range(12)]
    found = jbss_cli.connectivity(fit(as_scans(courses), n_components=6, tr=2), dynamic=True)
    assert found["stationary"]
    assert "no more than stationary" in Path("jbss_connectivity/report.html").read_text()


@pytest.mark.parametrize("low_pass", [None, 0.08])
def test_neither_heavy_tails_nor_a_filter_make_states(as_scans, low_pass):
    rng = np.random.default_rng(4)
    courses = rng.standard_t(100 if low_pass else 4, size=(40, 200, 5))
    result = fit(as_scans(courses), n_components=5, tr=2)
    assert jbss_cli.connectivity(result, dynamic=True, low_pass=low_pass)["stationary"]


def test_no_window_spans_a_gap_or_two_runs(as_scans):
    rng = np.random.default_rng(3)
    files = [
        path
        for number in (1, 2)
        for path in as_scans(rng.normal(size=(3, 100, 3)), f"sub-{{}}_run-{number}_bold.npy")
    ]
    moved = pd.DataFrame(
        {"framewise_displacement": np.arange(100) == 40, "x": rng.normal(size=100)}
    )
    cleaning = {"confounds": [moved] * 6, "confound_columns": "x", "scrub": 0.5}
    result = fit(files, join_runs=True, tr=2, **cleaning)
    jbss_cli.connectivity(result, dynamic=True, window=42, states=2, surrogates=19)
    expected = [*range(20, 59, 2), *range(102, 179, 2)]
    assert read("windows").loc[result.labels[0]].to_numpy()[:, :2].tolist() == [
        [number, time] for number in (1, 2) for time in expected
    ]
    times = pd.read_csv(f"out/subjects/{result.labels[0]}_times.tsv", sep="\t")
    assert times.iloc[[39, 40, 99]].to_numpy().tolist() == [[1, 39, 78], [1, 41, 82], [2, 0, 0]]
    with pytest.raises(jbss_cli.DataError, match="Too few stretches"):
        jbss_cli.connectivity(result, dynamic=True, window=150, overwrite=True)
