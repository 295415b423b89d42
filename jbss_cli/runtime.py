"""What work runs with, as opposed to what it does: workers, progress and the memory bound."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from jbss_cli.options import Resources
from jbss_cli.progress import Progress
from jbss_cli.workers import Workers, start_workers


@dataclass(frozen=True)
class Runtime:
    workers: Workers
    progress: Progress
    memory: int
    """Bytes that the whole process may use."""
    work_dir: str | None

    @property
    def shares_files(self) -> bool:
        """Whether reduced subjects must be on disk, for a later run or for other machines."""
        return bool(self.work_dir) or self.workers is not self.workers.local


@contextmanager
def start_runtime(resources: Resources, progress: Progress) -> Iterator[Runtime]:
    with start_workers(resources.jobs, resources.scheduler) as workers:
        yield Runtime(workers, progress, resources.memory_bound(), resources.work_dir)
