from collections import namedtuple
from pathlib import Path

import numpy as np
import psutil
import pytest
from scans import agreement, run, save_all
from threadpoolctl import threadpool_info, threadpool_limits

from jbss_cli import JbssError, Progress
from jbss_cli.environment import core_limits, memory_limits
from jbss_cli.memory import available_memory, parse_size
from jbss_cli.options import Method
from jbss_cli.reduction.budget import Budget, disk_backed
from jbss_cli.workers import start_workers, usable_cores


class Watcher(Progress):
    def on_start(self, name, steps):
        if name == "separate":
            self.scratch = list(Path().rglob(".jbss-partial*/.jbss-partial*/*"))


@pytest.mark.parametrize("options", [{}, {"normalise": True, "algo": "iva-l-sos"}])
def test_out_of_core_gives_the_same_result_and_cleans_up(options, cohort, tmp_path):
    cohort.volumes[0][5, 5, 5, 20] = np.nan
    files, watcher = save_all(tmp_path / "scans", cohort.volumes), Watcher()
    result = run(files, max_memory="152MB", progress=watcher, **options)
    assert watcher.scratch
    assert not any(path.exists() for path in watcher.scratch)
    assert agreement(result, run(files, "roomy", **options)) > 0.9999


def test_an_algorithm_that_cannot_fit_names_the_need_and_an_alternative():
    budget = Budget(parse_size("1.5GB"))
    assert budget.check_solving(Method(), 1000, 20, 40) < 1.5e9
    with pytest.raises(JbssError, match=r"needs about 4\.\d GB.*accm"):
        budget.check_solving(Method("iva-g"), 1000, 20, 40)


def test_sizes():
    assert [parse_size(text) for text in ("1.5GB", "800 m", "2GiB", 12)] == [1.5e9, 8e8, 2**31, 12]


def test_cgroup_limits(tmp_path):
    limits = {
        "job/memory.max": "3000",
        "job/step/memory.max": "max",
        "job/cpu.max": "150000 100000",
        "job/step/cpu.max": "max 100000",
        "cpu/job/cpu.cfs_quota_us": "300000",
        "cpu/job/cpu.cfs_period_us": "100000",
        "memory/old/memory.limit_in_bytes": "2000",
    }
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(limit + "\n")
    (tmp_path / "cgroup").write_text("0::/job/step\n4:memory:/old\n3:cpu:/job\n")
    assert list(memory_limits(tmp_path / "cgroup", tmp_path))[:2] == [3000, 2000]
    assert list(core_limits(tmp_path / "cgroup", tmp_path))[:2] == [2, 3]


def test_slurm_limit(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "10")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    assert available_memory() == 40 * 2**20


def test_scratch_never_goes_to_memory(monkeypatch, tmp_path):
    Mount = namedtuple("Mount", "mountpoint fstype")
    monkeypatch.setattr(
        psutil, "disk_partitions", lambda all: [Mount("/", "ext4"), Mount("/ram", "tmpfs")]
    )
    assert disk_backed(tmp_path) == tmp_path.resolve()
    assert not disk_backed(Path("/ram/out")).is_relative_to("/ram")


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
def test_a_limit_on_threads_is_honoured(name, monkeypatch):
    monkeypatch.setenv(name, "1")
    with start_workers(None) as workers:
        assert workers.jobs == 1


def test_the_limit_of_blas_is_never_raised():
    with threadpool_limits(1), start_workers(2):
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}


def test_empty_variables_are_no_limit(monkeypatch):
    for name in (
        "SLURM_MEM_PER_NODE",
        "SLURM_MEM_PER_CPU",
        "SLURM_CPUS_ON_NODE",
        "OMP_NUM_THREADS",
    ):
        monkeypatch.setenv(name, "")
    assert available_memory() > 0
    assert usable_cores() >= 1
