"""Local processes for many text tables, whose work holds the interpreter lock."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

from jbss_cli.errors import JbssError
from jbss_cli.io.parcels import is_table
from jbss_cli.linalg import spans
from jbss_cli.memory import INTERPRETER_BYTES
from jbss_cli.workers import Threads, Workers, blas_threads, in_order

_LEAST_BYTES = 150_000_000
"""Less text is done with before the processes have paid for their start."""
_BATCH, _FEWEST_BATCHES = 8, 4
_COPIES = 10
"""Of a table, as bytes, text, lines and numbers."""
_IDLE_SECONDS = 60
"""Ends the processes of a run that was killed."""


def for_tables(paths: Sequence[Path], workers: Workers, free_bytes: int) -> Processes | None:
    """Processes to use in place of local threads, if these files are worth it and there is room."""
    count = min(workers.jobs, len(paths) // (_BATCH * _FEWEST_BATCHES))
    if count < 2 or workers is not workers.local or not all(map(_is_table_file, paths)):
        return None
    sizes = [path.stat().st_size for path in paths]
    count = min(count, free_bytes // (2 * INTERPRETER_BYTES + _COPIES * max(sizes)))
    if count < 2 or sum(sizes) < _LEAST_BYTES:
        return None
    from multiprocessing import current_process

    from joblib import effective_n_jobs

    # A member of the user's own pool may start none, nor may a system without semaphores.
    is_possible = not current_process().daemon and effective_n_jobs(count) > 1
    return Processes(count, workers.local) if is_possible else None


def _is_table_file(path: Path) -> bool:
    # Unlike Path.is_file, this leaves a forbidden folder for the reader to name.
    return is_table(path) and os.path.isfile(path)  # noqa: PTH113


class Processes:
    """They last for one `map`, so they hold no memory after it, and no stale current folder."""

    def __init__(self, jobs: int, local: Threads) -> None:
        self.jobs, self.local = jobs, local

    def map[Item, Value](
        self, function: Callable[[Item], Value], items: Iterable[Item], limit: int | None = None
    ) -> Iterator[Value]:
        # Unlike the standard library's, these do not run the user's script again.
        from joblib.externals.loky import ProcessPoolExecutor

        items, count = list(items), min(self.jobs, limit or self.jobs)
        pool = ProcessPoolExecutor(
            count,
            timeout=_IDLE_SECONDS,
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),  # this process reports Ctrl-C, once
        )
        batches = (items[span] for span in spans(len(items), _BATCH))
        try:
            # Calls in flight are waited for: killing this pool while it starts can hang it.
            with pool:
                for done in in_order(partial(pool.submit, _each, function), batches, 2 * count + 1):
                    yield from done
        except BrokenExecutor as error:
            raise JbssError(
                "A helper process was killed, most likely for lack of memory. Lower --jobs."
            ) from error


def _each[Item, Value](function: Callable[[Item], Value], batch: list[Item]) -> list[Value]:
    with blas_threads(1):
        return list(map(function, batch))
