import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scans import agreement, make_cohort, run, save, save_all

import jbss_cli


def reused(files, **options):
    return run(files, work_dir="work", **options).summary["reused_subjects"]


def start(files, output, *arguments):
    line = ["run", *files, "-n", 3, "-o", output, "--overwrite", "--no-report", *arguments]
    return subprocess.Popen(
        [sys.executable, "-m", "jbss_cli", *map(str, line)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )


def test_what_is_still_valid_is_reused(cohort, files, clean):
    mask = save(Path("mask.nii"), cohort.mask)
    assert reused(files[:3], mask=mask) == 0
    assert reused(files, mask=mask, algo="iva-g") == 3
    assert reused(files, mask=mask, refine=False) == 4
    assert agreement(run(files, work_dir="work"), clean) > 0.9999


@pytest.mark.parametrize(
    "option",
    [
        {"smooth": 4},
        {"detrend": True},
        {"dummy_scans": 1},
        {"normalise": True},
        {"n_components": 4},
        {"high_pass": 0.02},
        {"domain": "temporal"},
    ],
)
def test_a_changed_option_is_never_served(option, files):
    reused(files)
    assert reused(files, **option) == 0


def test_a_changed_mask_confound_or_input_is_never_served(cohort, tmp_path):
    files = [save(tmp_path / f"s{i}.nii", data) for i, data in enumerate(cohort.volumes)]
    options = {"mask": save(Path("mask.nii"), cohort.mask), "confounds": ["motion.txt"] * 4}
    np.savetxt("motion.txt", np.eye(40, 2))
    reused(files, **options)
    status = files[0].stat()
    save(files[0], cohort.volumes[0][..., ::-1])
    os.utime(files[0], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert files[0].stat().st_size == status.st_size
    assert reused(files, **options) == 3
    np.savetxt("motion.txt", np.eye(40, 2, -5))
    assert reused(files, **options) == 0
    cohort.mask[5, 5, 5] = False
    save(options["mask"], cohort.mask)
    assert reused(files, **options) == 0


def test_a_damaged_entry_is_made_again(files, clean):
    reused(files)
    first, second, third, _ = Path("work/reduced").glob("*/rows.f32")
    first.write_bytes(first.read_bytes()[:100])
    second.with_name("facts.npz").write_bytes(b"PK\x03\x04")
    third.unlink()
    result = run(files, work_dir="work")
    assert result.summary["reused_subjects"] == 1
    assert agreement(result, clean) > 0.9999


def test_job_arrays_fill_the_folder(files, jbss):
    assert "jbss mask" in jbss("reduce", *files, "--work-dir", "work").err
    jbss("mask", *files)
    for part in (files[:1], files[1:]):
        assert (
            jbss("reduce", *part, "--mask", "mask.nii.gz", "--work-dir", "work", "-n", 3).status
            == 0
        )
    assert reused(files, mask="mask.nii.gz") == 4


def test_two_runs_share_one_folder(files, clean):
    for name, process in [(name, start(files, name, "--work-dir", "work")) for name in "ab"]:
        with process:
            process.communicate()
        assert agreement(jbss_cli.load_result(name), clean) > 0.9999


def test_a_run_killed_at_20_random_moments_resumes(tmp_path):
    files = save_all(tmp_path / "scans", make_cohort(12).volumes)
    expected, rng, interrupted = run(files, "expected"), random.Random(0), 0
    busy = sum(run(files, work_dir="timed").summary["seconds"].values())
    for attempt in range(20):
        with start(files, "out", "--work-dir", f"work{attempt}") as process:
            process.stderr.readline()  # start-up is over
            time.sleep(rng.uniform(0, busy))
            process.kill()
        interrupted += process.returncode == -signal.SIGKILL
        # The earlier result is whole, if only for an instant under its other name.
        earlier = (
            next(Path().glob(".jbss-replaced-*"), "out") if not Path("out").exists() else "out"
        )
        assert agreement(jbss_cli.load_result(earlier), expected) > 0.9999
        assert agreement(run(files, work_dir=f"work{attempt}"), expected) > 0.9999
    assert interrupted
    assert not list(Path().rglob(".jbss-partial*"))
