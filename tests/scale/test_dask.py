"""A real scheduler and two workers, on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from scans import agreement, make_cohort, run, save_all

from jbss_cli import Progress

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def cluster(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    file = elsewhere / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            line = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
            ]
            line += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", str(file)]
            process = stack.enter_context(
                subprocess.Popen(line, cwd=elsewhere, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with distributed.Client(scheduler_file=str(file), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield json.loads(file.read_text())["address"], workers, client


class Killer(Progress):
    def __init__(self, victim):
        super().__init__()
        self.victim, self.stage_name = victim, None

    def on_start(self, name, steps):
        self.stage_name = name

    def on_step(self):
        if self.stage_name == "read":
            self.victim.kill()


def test_the_result_is_the_local_one_even_if_a_worker_dies(cluster, tmp_path):
    address, workers, client = cluster
    files = [path.relative_to(tmp_path) for path in save_all(tmp_path, make_cohort(12).volumes)]
    options = {"algo": "iva-g", "normalise": True}
    local = run(files, "local", **options)
    assert agreement(run(files, scheduler=address, **options), local) > 0.9999
    assert min(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert (
        agreement(run(files, scheduler=address, progress=Killer(workers[0]), **options), local)
        > 0.9999
    )
    assert workers[0].wait() < 0


def test_an_unreachable_scheduler(files, jbss):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        outcome = jbss("run", *files, "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert outcome.status == 1
    assert "Cannot reach a Dask scheduler" in outcome.err
