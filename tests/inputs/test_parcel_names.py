"""Parcels are matched by name wherever they have one, and a clock is never a parcel."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scans import run

import jbss_cli
from jbss_cli import DataError

NAMES = [f"p{n}" for n in range(80)]
SHUFFLED = np.random.default_rng(1).permutation(80)


def frames(labels=NAMES):
    rng = np.random.default_rng(0)
    patterns = rng.laplace(size=(3, 80))
    return [
        pd.DataFrame(
            rng.normal(size=(60, 3)) @ patterns + rng.normal(0, 0.3, (60, 80)), columns=labels
        )
        for _ in range(4)
    ]


def saved(tables, folder="tables"):
    Path(folder).mkdir(exist_ok=True)
    for index, table in enumerate(tables):
        table.to_csv(f"{folder}/s{index}.csv", index=False)
    return sorted(Path(folder).iterdir())


def assert_same_courses(one, other):
    for first, second in zip(one.time_courses.values(), other.time_courses.values(), strict=True):
        np.testing.assert_allclose(first, second, atol=0.01)


def test_a_results_maps_keep_their_names_as_a_reference():
    tables = saved(frames())
    maps = run(tables, "first").folder / "group_components.h5"
    shuffled = saved([each.iloc[:, SHUFFLED] for each in frames()], "shuffled")
    assert_same_courses(run(tables, "a", reference=maps), run(shuffled, "b", reference=maps))
    with pytest.raises(DataError, match="Not in both: other"):
        run(saved(frames(["other", *NAMES[1:]])), reference=maps)


@pytest.mark.parametrize("labels", [None, np.arange(80) + 1, np.arange(80) + 1.0])
def test_numbers_name_a_frames_columns(labels):
    tables = frames(labels)
    model = jbss_cli.JBSS(3).fit(tables)
    plain, shuffled = model.transform([tables[0], tables[0].iloc[:, SHUFFLED]])
    np.testing.assert_allclose(shuffled, plain, atol=1e-4)


def test_a_repeated_name_is_harmless_only_in_one_order():
    tables = frames(["unknown", "unknown", *NAMES[2:]])
    assert_same_courses(run(saved(tables), "a"), run(saved(frames()), "b"))
    tables[2] = tables[2].iloc[:, SHUFFLED]
    with pytest.raises(DataError, match=r"s2\.csv.*several are named 'unknown'"):
        run(saved(tables))


def test_a_table_without_names_needs_the_others_in_one_order():
    tables = frames()
    paths = saved(tables)
    tables[0].to_csv(paths[0], index=False, header=False)
    assert run(paths).region.space.names == tuple(NAMES)
    tables[2].iloc[:, SHUFFLED].to_csv(paths[2], index=False)
    with pytest.raises(DataError, match=r"another order.*s0\.csv has no names"):
        run(paths)
    tables[2].add_prefix("x").to_csv(paths[2], index=False)
    with pytest.raises(DataError, match=r"s2\.csv.*Not in both"):
        run(paths)


TIME = 0.72 * np.arange(60)
CLOCKS = {
    "after the subject": lambda t: t.assign(subject="s", time=TIME)[["subject", "time", *NAMES]],
    "last": lambda t: t.assign(time=TIME),
    "under any name": lambda t: t.assign(Zeit=TIME),
    "rounded, for two runs": lambda t: t.assign(**{"Time (s)": np.tile(TIME[:30].round(1), 2)}),
    "scrubbed": lambda t: t.assign(when=0.8 * np.delete(np.arange(63), [4, 30, 31])),
    "jittered": lambda t: t.assign(when=1e6 + 2000 * np.arange(60) + 8 * np.sin(np.arange(60))),
    "counting in each run": lambda t: t.assign(n=np.tile(np.arange(30), 2)),
    "in minutes": lambda t: t.assign(time_min=(np.arange(60) / 30).round(2)),
    "often scrubbed": lambda t: t.assign(X=np.delete(np.arange(65), [2, 4, 6, 8, 50])),
    "after dummy scans": lambda t: t.assign(vol_idx=np.tile(np.arange(5, 35), 2)),
    "rounded": lambda t: t.assign(when=TIME.round(1)),
    "minutes": lambda t: t.assign(minutes=(np.arange(60) / 30).round(2)),
    "of runs": lambda t: t.assign(subject=50002, run=np.repeat([1, 2], 30)),
    "five of them": lambda t: t.assign(
        **dict.fromkeys(["X", "frame", "time", "onset", "TR"], TIME)
    ),
    "beside a counter": lambda t: t.assign(n=range(60), time=TIME)[["n", "time", *NAMES]],
}


@pytest.mark.parametrize("form", CLOCKS)
def test_a_clock_is_no_parcel_wherever_it_stands(form):
    tables, plain = list(map(CLOCKS[form], frames())), run(saved(frames()), "plain")
    assert_same_courses(run(saved(tables), "files"), plain)
    assert_same_courses(run([each.select_dtypes("number") for each in tables], "frames"), plain)


def test_a_clock_is_found_past_censored_rows():
    tables = [each.assign(when=TIME) for each in frames()]
    tables[0].iloc[[0, 3, -1]] = np.nan
    assert run(saved(tables)).summary["n_samples"] == run(tables).summary["n_samples"] == 80


@pytest.mark.parametrize("labels", [NAMES, np.arange(80) + 1])
@pytest.mark.parametrize("times", [range(60), TIME])
def test_parcels_in_rows_keep_their_labels_and_lose_their_times(labels, times):
    paths, plain = saved(frames()), run(saved(frames()), "plain")
    for index, (path, table) in enumerate(zip(paths, frames(labels))):
        table.set_axis(times).T.iloc[SHUFFLED if index % 2 else slice(None)].to_csv(path)
    assert_same_courses(run(paths, time_axis=1), plain)


def test_flags_under_any_name_are_no_parcels():
    plain = run(saved(frames()), "plain")
    tables = [
        t.assign(censor=np.arange(60) % 7 < k, cond=np.arange(60) // 9 % 3)
        for k, t in enumerate(frames())
    ]
    tables = [each.astype({"censor": int}) for each in tables]
    assert_same_courses(run(saved(tables), "files"), plain)
    assert_same_courses(run(tables, "frames"), plain)


def test_parcels_of_one_voxel_keep_their_whole_numbers():
    tables = [1000 + 5 * each for each in frames()]
    tables = [each.round(dict.fromkeys(NAMES[:30], 0)) for each in tables]
    assert run(saved(tables)).summary["n_samples"] == run(tables).summary["n_samples"] == 80


def test_a_row_of_times_is_no_parcel():
    plain, tables = run(saved(frames()), "plain"), [t.assign(time=TIME, run=1).T for t in frames()]
    assert_same_courses(run(tables, "frames", time_axis=1), plain)
    for path, table in zip(paths := saved(frames()), tables):
        table.to_csv(path)
    assert_same_courses(run(paths, time_axis=1), plain)


def test_a_frames_default_labels_go_by_position_beside_names():
    named, default = frames()[0], frames(None)[0]
    for fitted in (frames(), frames(None)):
        courses = jbss_cli.JBSS(3).fit(fitted).transform([named, default])
        np.testing.assert_allclose(*courses, atol=1e-4)
    by_subject = [pd.concat({f"s{k}": each}, axis=1) for k, each in enumerate(frames())]
    assert run(by_subject).region.space.names == tuple(NAMES)


@pytest.mark.parametrize("domain", ["spatial", "temporal"])
@pytest.mark.parametrize("masked", [False, True])
def test_further_runs_are_matched_by_name(domain, masked):
    np.save("mask.npy", np.arange(80)[None] < 70)
    tables, shuffled = saved(frames()), saved([t.iloc[:, SHUFFLED] for t in frames()], "other")
    result = run(tables, domain=domain, mask="mask.npy" if masked else None)
    for folder, paths in {"a": tables, "b": shuffled}.items():
        jbss_cli.project(result, paths, folder)
    courses = [np.loadtxt(f"{each}/subjects/s0_timecourses.tsv", skiprows=1) for each in "ab"]
    np.testing.assert_allclose(*courses, atol=1e-3)
    with pytest.raises(DataError, match="Not in both: other"):
        jbss_cli.project(result, saved(frames(["other", *NAMES[1:]])), "c")


@pytest.mark.parametrize("drift", [0, 50])
def test_parcels_that_were_interpolated_or_drift_are_no_clocks(drift):
    tables = [each.add(drift * np.arange(60), axis=0) for each in frames()]
    for each in tables:
        each.iloc[1:14] = np.nan
    tables = [each.interpolate() for each in tables]
    assert run(saved(tables)).summary["n_samples"] == run(tables).summary["n_samples"] == 80
