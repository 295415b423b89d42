"""Many text tables are read and written by processes, which must change nothing but the time."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import jbss_cli
from jbss_cli.io import processes
from jbss_cli.workers import Threads

ROOM = 10**10


@pytest.fixture
def tables():
    rng = np.random.default_rng(0)
    maps, paths = rng.standard_normal((3, 90)) ** 3, [Path(f"s{k:02d}.tsv") for k in range(64)]
    header = "\t".join(f"parcel{parcel}" for parcel in range(90))
    for index, path in enumerate(paths):
        data = rng.standard_normal((30 + index, 3)) @ maps + rng.standard_normal((30 + index, 90))
        data[:, index] *= index % 9 > 0
        np.savetxt(path, data, "%.5f", "\t", header=header, comments="")
    return paths


@pytest.fixture
def batches(monkeypatch):
    """Makes small tables count as large, and lists the work that is given to processes."""
    given, in_order = [], processes.in_order
    monkeypatch.setattr(processes, "_LEAST_BYTES", 0)
    monkeypatch.setattr(processes, "in_order", lambda *own: given.append(own) or in_order(*own))
    return given


@pytest.mark.parametrize("storage", [{}, {"work_dir": "work"}])
def test_processes_give_the_result_of_one_thread(tables, batches, storage):
    alone = jbss_cli.run(tables, "alone", n_components=3, jobs=1, report=False)
    assert not batches
    shared = jbss_cli.run(tables, "shared", n_components=3, jobs=2, report=False, **storage)
    assert len(batches) == 3
    assert shared.labels == alone.labels
    for label in alone.labels:
        np.testing.assert_allclose(shared.matrix(label), alone.matrix(label), atol=2e-3)
    assert sorted(os.listdir("shared/subjects")) == sorted(os.listdir("alone/subjects"))  # noqa: PTH208
    assert not multiprocessing.active_children()


def test_every_bad_table_is_named(tables, batches):
    for path in tables[5], tables[60]:
        lines = path.read_text().splitlines()
        lines[20] = "oops" + lines[20]
        path.write_text("\n".join(lines))
    with pytest.raises(jbss_cli.DataError, match=r"(?s)s05\.tsv, line 21.*s60\.tsv, line 21"):
        jbss_cli.run(tables, "out", n_components=3, jobs=2)
    assert batches
    assert not Path("out").exists()


def test_a_script_without_a_main_guard_runs_once(tables):
    Path("script.py").write_text(
        "import glob, jbss_cli, jbss_cli.io.processes as processes\n"
        "processes._LEAST_BYTES = 0\n"
        "print('started', flush=True)\n"
        "jbss_cli.run(glob.glob('*.tsv'), 'out', n_components=3, jobs=2, report=False)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout == "started\n"


def test_processes_are_used_only_where_they_can_help(tables, batches, monkeypatch):
    assert processes.for_tables(tables, Threads(8), ROOM).jobs == 2
    assert not processes.for_tables(tables, Threads(1), ROOM)
    assert not processes.for_tables(tables, Threads(2), 400_000_000)
    assert not processes.for_tables([*tables, Path("absent.tsv")], Threads(2), ROOM)
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    assert not processes.for_tables(tables, Threads(2), ROOM)


def test_an_interrupt_ends_the_processes_while_calls_are_waiting():
    Path("script.py").write_text(
        "import signal, time, joblib\n"
        "from jbss_cli.io.processes import Processes, Threads\n"
        "signal.signal(signal.SIGALRM, signal.default_int_handler)\n"
        "try:\n"
        "    signal.setitimer(signal.ITIMER_REAL, 0.3)\n"
        "    list(Processes(2, Threads(2)).map(lambda _: time.sleep(0.05), [bytes(10**5)] * 999))\n"
        "except KeyboardInterrupt:\n"
        "    print('stopped')\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, check=True, timeout=60
    )
    assert (done.stdout, done.stderr) == ("stopped\n", "")


def test_a_killed_process_is_an_error_and_not_a_hang():
    with pytest.raises(jbss_cli.JbssError, match="killed"):
        list(processes.Processes(2, Threads(2)).map(lambda _: psutil.Process().kill(), range(9)))
