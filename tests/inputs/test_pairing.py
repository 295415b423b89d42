"""Each scan gets its own table, and each surface its own side."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scans import make_cohort, run, save

import jbss_cli
from jbss_cli import DataError, UsageError
from jbss_cli.io.sides import side_of, without_side
from jbss_cli.plan.pairing import check_paired


@pytest.mark.parametrize(
    ("scan", "table"),
    [
        ("sub-{}_space-MNI152_desc-preproc_bold.nii.gz", "sub-{}_desc-confounds_timeseries.tsv"),
        ("data/s{}/bold.nii.gz", "data/s{}/events.tsv"),
        ("s{0}/s{0}_3mm.nii", "motion/rp_{0}.txt"),
    ],
)
@pytest.mark.parametrize("people", [(1, 2, 10), ("_anna", "_ben_b", "_cem")])
def test_names_confirm_or_contradict_an_order(scan, table, people):
    scans, tables = ([Path(each.format(who)) for who in people] for each in (scan, table))
    assert check_paired(scans, tables, "--confounds")
    with pytest.raises(UsageError, match="would go with"):
        check_paired(scans, [tables[0], tables[2], tables[1]], "--confounds")


@pytest.mark.parametrize(
    ("scan", "table"),
    [
        ("ses-{0}/run-{1}_bold.nii", "motion/run{1}_ses{0}.txt"),
        ("sub-0{0}_run-{1}-preproc.nii", "run-{1}/sub-0{0}_run-{1}-motion.txt"),
        ("{2}/s{0}_run{1}.nii", "ev/s{0}_run{1}.tsv"),
        ("s{0}/run{1}.nii", "run-{1}_events.tsv"),
    ],
)
def test_only_what_both_names_say_counts(scan, table):
    runs = [(1, 1, "controls"), (1, 2, "controls"), (2, 1, "patients"), (2, 2, "patients")]
    scans, tables = ([Path(each.format(*own)) for own in runs] for each in (scan, table))
    assert check_paired(scans, tables, "--events")
    with pytest.raises(UsageError, match="would go with"):
        check_paired(scans, tables[::-1], "--events")


@pytest.mark.parametrize(
    ("scan", "tables"),
    [
        ("sub-0{}_run-{}.nii", [f"order{n}.tsv" for n in (1, 2, 2, 1)]),
        ("sub-{}_run-{}.nii", [f"sub-{who}_list{n}.tsv" for who, n in ("11", "12", "22", "21")]),
        ("ses-{}_run-{}.nii", [f"rp_run{n}.txt" for n in (1, 2, 3, 4)]),
    ],
)
def test_numbers_that_count_something_else_contradict_nothing(scan, tables):
    scans = [Path(scan.format(first, second)) for first in "12" for second in "12"]
    assert not check_paired(scans, list(map(Path, tables)), "--events")


@pytest.mark.parametrize(
    ("scan", "table", "people"),
    [
        ("sub-{0:02d}_bold.nii", "{0}_task_2023-05-{1}_14h{0}.{1}.tsv", range(1, 13)),
        ("swr{0}.nii", "rp_{0}.txt", ("cem", "anna", "ben")),
    ],
)
def test_dates_and_prefixes_do_not_hide_a_wrong_order(scan, table, people):
    scans = [Path(scan.format(who)) for who in people]
    tables = [Path(table.format(who, 14 + day % 3)) for day, who in enumerate(people)]
    check_paired(scans, tables, "--events")
    with pytest.raises(UsageError, match="would go with"):
        check_paired(scans, sorted(tables), "--events")


@pytest.mark.parametrize("table", ["sub-{}_r{}.tsv", "sub-{}_events_{}.tsv"])
def test_a_persons_runs_cannot_be_swapped_under_another_word(table):
    scans = [Path(f"sub-{who}_run-{n}.nii") for who in "12" for n in "12"]
    tables = [Path(table.format(who, n)) for who in "12" for n in "12"]
    assert check_paired(scans, tables, "--events")
    with pytest.raises(UsageError, match="would go with"):
        check_paired(scans, [*tables[:2], tables[3], tables[2]], "--events")


def test_a_table_too_many_shifts_the_rest():
    scans = [Path(f"s{n}/bold.nii") for n in (1, 2, 4, 5)]
    with pytest.raises(UsageError, match=r"s3.rp\.txt would go with s4"):
        check_paired(scans, [Path(f"s{n}/rp.txt") for n in (1, 2, 3, 4)], "--confounds")
    assert not check_paired(scans[:2], [Path("rp_0.txt"), Path("rp_1.txt")], "--confounds")


def test_names_that_say_nothing_are_taken_in_order():
    scans = [Path("sub-7.nii"), Path("sub-3.nii")]
    assert not check_paired(scans, [Path("first.txt"), Path("second.txt")], "--confounds")


def test_another_subjects_confounds_are_refused(files):
    tables = [Path(f"sub-{k}_motion.txt") for k in (1, 3, 2, 4)]
    for table in tables:
        np.savetxt(table, np.random.default_rng(0).normal(size=(40, 2)))
    with pytest.raises(UsageError, match=r"sub-3_motion\.txt would go with .*sub-2"):
        run(files, confounds=tables)
    model = jbss_cli.JBSS(3).fit(files, confounds=sorted(tables))
    with pytest.raises(UsageError, match="would go with"):
        model.transform(files, confounds=tables)


def test_events_in_memory_need_an_order_that_joining_has_kept():
    names = [f"sub-{who}_run-{n}.nii" for who in "123" for n in "21"]
    scans = list(map(save, map(Path, names), make_cohort(6).volumes))
    events = [pd.DataFrame({"onset": [8 + 2 * k, 44], "duration": 10}) for k in range(6)]
    jbss_cli.task(run(scans, join_runs=True), "kept", events=events)
    with pytest.raises(UsageError, match="another order than they were given in"):
        jbss_cli.task(run(scans[::2] + scans[1::2], join_runs=True), "mixed", events=events)


@pytest.mark.parametrize(
    ("name", "side", "shared"),
    [
        ("lh.s1_tap-right.mgz", "left", "both.s1_tap-right.mgz"),
        ("s1_hemi-L_bold_r.mgz", "left", "s1_bold_r.mgz"),
        ("s1.R.motor_lh.func.gii", "right", "s1.motor_lh.func.gii"),
        ("s1_task-left_bold.mgz", None, "s1_task-left_bold.mgz"),
        ("s1_RH_tapping_left.mgz", "left", "s1_RH_tapping.mgz"),
        ("s1_lh_tap_right.mgz", "left", "s1_tap_right.mgz"),
        ("s1_left.mgz", "left", "s1.mgz"),
    ],
)
def test_a_tasks_side_is_not_the_hemisphere(name, side, shared):
    assert side_of(name) == side
    assert without_side(Path(name)) == Path(shared)


@pytest.mark.parametrize("name", ["s{}_{}_tap_right.mgz", "s{}/{}/tap_right.mgz"])
def test_hemispheres_are_not_taken_for_subjects(name):
    data = np.random.default_rng(0).normal(size=(642, 1, 1, 30)).astype("f4")
    paths = [Path(name.format(who, side)) for who in "12" for side in "LR"]
    with pytest.raises(DataError, match="which word names the hemisphere"):
        run([save(path, nib.MGHImage(data, None)) for path in paths])


def test_hcp_runs_are_joined_under_their_plain_names():
    runs = [f"rfMRI_REST{day}_{way}" for day in "12" for way in ("LR", "RL")]
    paths = [
        Path(f"{who}/MNINonLinear/Results/{n}/{n}.nii") for who in (100307, 100408) for n in runs
    ]
    result = run(list(map(save, paths, make_cohort(8).volumes)))
    assert [each.runs for each in result.record.subjects] == [4, 4]
