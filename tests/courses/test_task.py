"""jbss task, against nilearn's GLM and against events that mean nothing."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import make_first_level_design_matrix, run_glm
from scans import DATA, needs_data, run
from scipy.signal import lfilter

import jbss_cli
from jbss_cli.analysis.courses.contrasts import contrast_weights

LENGTH, TR = 150, 2.0
BAND = {"high_pass": 0.01, "low_pass": 0.08}

fit = partial(run, time_axis=0)


def blocks(rng, names=("face", "house")):
    onsets = np.arange(8) * 34 + rng.uniform(4, 20, 8)
    kinds = rng.permutation(np.resize(names, 8))
    return pd.DataFrame({"onset": onsets, "duration": 12.0, "trial_type": kinds})


def design(events, start=0.0):
    times = start + TR * np.arange(LENGTH)
    return make_first_level_design_matrix(times, events, "glover", drift_model=None)


def read(name):
    return pd.read_csv(f"jbss_task/{name}.tsv", sep="\t")


@pytest.fixture
def study(as_scans):
    """Four subjects, whose first source follows faces."""
    rng = np.random.default_rng(1)
    events = [blocks(rng) for _ in range(4)]
    courses = lfilter([1], [1, -0.6], rng.normal(size=(4, LENGTH, 3)), axis=1)
    for k, own in enumerate(events):
        courses[k, :, 0] += 6 * design(own)["face"]
        own.to_csv(f"sub-{k + 1:02d}_events.tsv", sep="\t", index=False)
        np.savetxt(f"sub-{k + 1:02d}_motion.txt", rng.normal(size=(LENGTH, 3)).cumsum(axis=0))
    return as_scans(courses), events


@pytest.mark.parametrize("noise_model", ["ols", "ar1"])
@pytest.mark.parametrize("cleaned", [False, True])
def test_betas_are_nilearns(study, noise_model, cleaned):
    files, events = study
    cleaning = {"confounds": "{dir}/{prefix}_motion.txt", "dummy_scans": 3} if cleaned else {}
    result = fit(files, tr=TR, **cleaning)
    jbss_cli.task(result, noise_model=noise_model)
    model = design(events[1]).to_numpy()
    if cleaned:
        model = np.hstack([model, np.loadtxt("sub-02_motion.txt")])[3:]
    labels, fits = run_glm(result.time_courses["sub-02"].astype(float), model, noise_model)
    theirs = np.empty((2, 3))
    for level, own in fits.items():
        theirs[:, labels == level] = own.theta[:2]
    ours = read("betas").query("subject == 'sub-02_bold'").beta.to_numpy().reshape(3, 3).T
    np.testing.assert_allclose(ours, [*theirs, theirs[0] - theirs[1]], atol=2e-4)


def test_the_task_component_leads_and_stats_reads_the_features(study, jbss):
    result = fit(study[0], tr=TR)
    said = jbss("task", "out", "--events", "{dir}/{prefix}_events.tsv", "--json", "--quiet")
    best, *others = json.loads(said.out)["components"]
    assert (said.status, said.err) == (0, "")
    assert best["r_squared"] > 0.6 > 0.2 > max(row["r_squared"] for row in others)
    gain = result.time_courses["sub-01"][:, int(best["component"][-2:]) - 1].std()
    assert gain > 2
    percent = read("features")[f"{best['component']}:face"].abs()
    np.testing.assert_allclose(percent, 0.6, rtol=0.2)  # 6 on a baseline of 1000
    people = pd.DataFrame({"participant_id": [1, 2, 3, 4], "age": [20.5, 31, 25, 40]})
    jbss_cli.group_stats(
        "out", participants=people, contrast="age", features="jbss_task/features.tsv"
    )
    assert len(pd.read_csv("jbss_stats/features.tsv", sep="\t")) == 12


def test_joined_runs_from_a_raw_folder_with_a_start_time(as_scans):
    rng = np.random.default_rng(2)
    files = []
    for number, names in enumerate([("face", "house"), ("face", "cat")], 1):
        events = blocks(rng, names)
        (Path("raw/sub-01/func")).mkdir(parents=True, exist_ok=True)
        name = f"sub-01_task-a_run-{number}"
        events.to_csv(f"raw/sub-01/func/{name}_events.tsv", sep="\t", index=False)
        courses = rng.normal(size=(LENGTH, 3)) * [0.01, 1, 1]
        courses[:, 0] += design(events, 1.5).to_numpy()[:, :2] @ ([4, 2], [1, 6])[number - 1]
        files += as_scans([courses], f"{name}_space-X_bold.npy")
        Path(f"{name}_space-X_bold.json").write_text('{"RepetitionTime": 2, "StartTime": 1.5}')
    found = jbss_cli.task(
        fit(files, join_runs=True, algo="jade"), events="raw", contrast="house-cat"
    )
    best = read("betas").query(f"component == '{found['components'][0]['component']}'")
    assert list(best.term) == ["cat", "face", "house", "house-cat"]
    np.testing.assert_allclose(best.beta / best.beta.iloc[0], [1, 5, 2, 1], rtol=0.08)


@pytest.mark.parametrize("cleaning", [{}, BAND, BAND | {"scrub": 0.5, "confound_columns": "x"}])
def test_shuffled_events_are_significant_one_time_in_twenty(as_scans, cleaning):
    rng = np.random.default_rng(3)
    slow = lfilter([1], [1, -0.9], rng.normal(size=(60, LENGTH, 8)), axis=1)
    if "scrub" in cleaning:
        moved = lfilter(np.ones(4), 1, rng.random((60, LENGTH)) < 0.06)
        for k, own in enumerate(moved, 1):
            table = pd.DataFrame({"framewise_displacement": own, "x": rng.normal(size=LENGTH)})
            table.to_csv(f"sub-{k:02d}_moved.csv", index=False)
        cleaning = cleaning | {"confounds": "{dir}/{prefix}_moved.csv"}
    result = fit(
        as_scans(slow + 2 * rng.normal(size=slow.shape)), n_components=8, tr=TR, **cleaning
    )
    jbss_cli.task(result, events=[blocks(rng) for _ in slow])
    assert 0.02 < (read("betas").p < 0.05).mean() < 0.08


def test_what_cannot_be_fitted_is_refused(study):
    files, events = study
    result = fit(files)
    with pytest.raises(jbss_cli.DataError, match="needs the TR"):
        jbss_cli.task(result)
    filled = pd.DataFrame({"onset": [-40, 150], "duration": [190, 200], "trial_type": ["a", "b"]})
    for table, message in [
        (events[0].assign(onset=1000 * events[0].onset), "ends at 300 s"),
        (events[0].drop(columns="duration"), "no column 'duration'"),
        (events[0].assign(duration=12_000), "lasts 12000 s"),
        (events[0].assign(onset=events[0].onset - 1e9), "Check the TR"),
        (events[0].assign(duration=[np.nan] + [12] * 7), "has no duration"),
        (pd.concat([events[0]] * 2), "2 times"),
        (filled, "cannot be told apart"),
    ]:
        with pytest.raises(jbss_cli.DataError, match=message):
            jbss_cli.task(result, tr=TR, events=table)
    with pytest.raises(jbss_cli.UsageError, match="would go with"):
        jbss_cli.task(result, tr=TR, events=sorted(Path().glob("*_events.tsv"))[::-1])
    assert not Path("jbss_task").exists()


def test_a_condition_that_the_run_hardly_sees_has_no_beta(study):
    files, events = study
    for own, onset in zip(events, [297.5, 150, 150, 150]):
        own.loc[8] = [onset, 1, "error"]
    jbss_cli.task(fit(files, tr=TR), events=events)
    missing = read("features").filter(like="error").isna()
    assert missing.all(axis=1).tolist() == missing.any(axis=1).tolist() == [True] + [False] * 3


def test_tables_that_are_not_the_runs_own_are_refused(study):
    files, events = study
    result = fit(files, tr=TR, confounds="{dir}/{prefix}_motion.txt")
    for number, own in enumerate(events, 1):
        own.to_csv(f"person{number}.csv", index=False)
    with pytest.raises(jbss_cli.UsageError, match="would go with"):
        jbss_cli.task(result, events=[f"person{number}.csv" for number in (1, 3, 2, 4)])
    jbss_cli.task(result)
    people = pd.DataFrame({"participant_id": [1, 2, 3, 4], "age": [20.5, 31, 25, 40]})
    other = fit(files, "other")
    with pytest.raises(jbss_cli.DataError, match="made from another result"):
        jbss_cli.group_stats(
            other, participants=people, contrast="age", features="jbss_task/features.tsv"
        )
    np.savetxt("sub-02_motion.txt", np.loadtxt("sub-01_motion.txt"))
    with pytest.raises(jbss_cli.DataError, match="is not what was regressed"):
        jbss_cli.task(result, overwrite=True)


def test_contrasts_of_awkward_names():
    conditions = ["0-back", "2-back", "go", "no go"]
    weights = contrast_weights(conditions, ["2-back - 0-back", "no go-(go+0-back)/2"])
    assert [*map(list, weights.values())][4:] == [[-1, 1, 0, 0], [-0.5, 0, -0.5, 1]]
    for text in ("go - stop", "go * go", "go + 1", "go - go", "go -"):
        with pytest.raises(jbss_cli.UsageError, match="Cannot read"):
            contrast_weights(conditions, [text])


@needs_data
def test_real_tasks():
    found = jbss_cli.task(run(sorted(DATA.glob("task4/*bold*")), n_components=20))
    assert found["components"][0]["r_squared"] > 0.45
    result = run(sorted(DATA.glob("haxby/*bold*")), n_components=10)
    jbss_cli.task(result, hrf="none", overwrite=True)
    assert read("effects").query("term == 'house - others' and t > 0").p_fwe.min() < 0.001
