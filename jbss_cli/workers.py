"""One ordered `map`, over local threads or a Dask cluster."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from jbss_cli.environment import core_limits
from jbss_cli.errors import JbssError, UsageError

_CONNECT_SECONDS = 4
_FIRST_WORKER_SECONDS = 600


class Workers(Protocol):
    @property
    def jobs(self) -> int: ...

    @property
    def local(self) -> Threads:
        """For work on arrays that are in this process."""

    def map[Item, Value](
        self, function: Callable[[Item], Value], items: Iterable[Item], limit: int | None = None
    ) -> Iterator[Value]:
        """Results in order. At most `limit` calls share this process's memory at a time."""


def usable_cores() -> int:
    """Those that this process may use: by its affinity, its control group and its batch job."""
    return min([os.process_cpu_count() or 1, *core_limits()])


def blas_threads(count: int | None) -> AbstractContextManager[Any]:
    """Limit BLAS for the length of a `with` block; a limit is never raised."""
    blas = _find_blas(len(sys.modules))
    current = [each.num_threads for each in blas.lib_controllers]
    return blas.limit(limits=count and min([count, *current]))


@lru_cache(maxsize=1)
def _find_blas(n_modules: int) -> ThreadpoolController:
    """The search takes longer than a small separation, so it is redone only after an import."""
    return ThreadpoolController()


def in_order[Item, Value](
    submit: Callable[[Item], Future[Value]], items: Iterable[Item], ahead: int
) -> Iterator[Value]:
    """Keep only `ahead` calls in flight, so that finished results cannot pile up."""
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class Threads:
    """NumPy, BLAS and inflating release the interpreter lock, so threads serve for scans."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs or usable_cores()

    @property
    def local(self) -> Threads:
        return self

    def map[Item, Value](
        self, function: Callable[[Item], Value], items: Iterable[Item], limit: int | None = None
    ) -> Iterator[Value]:
        items = list(items)
        threads = min(self.jobs, len(items), self.jobs if limit is None else limit)
        if threads <= 1:
            yield from map(function, items)
            return
        # Our threads and BLAS's must not multiply.
        with blas_threads(self.jobs // threads), ThreadPoolExecutor(threads) as pool:
            yield from in_order(lambda item: pool.submit(function, item), items, threads + 1)


class Cluster:
    """Workers of a Dask scheduler, which see the same files as this process."""

    def __init__(self, client: Any, local: Threads) -> None:
        self.client, self.local = client, local

    @property
    def jobs(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def map[Item, Value](
        self, function: Callable[[Item], Value], items: Iterable[Item], limit: int | None = None
    ) -> Iterator[Value]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        def submit(item: Item) -> Any:
            return self.client.submit(_call, _Opaque(function, item), pure=False)

        try:
            yield from in_order(submit, items, 2 * self.jobs)
        except (CancelledError, ClosedClientError) as error:
            raise JbssError(
                "Lost the Dask scheduler. With --work-dir, a new run resumes."
            ) from error
        except KilledWorker as error:
            raise JbssError(f"Dask workers kept dying; give them more memory. {error}") from error


class _Opaque:
    """Keeps Dask from searching a task's arguments for collections and rebuilding them."""

    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self.function, self.item = function, item


def _call(task: _Opaque) -> Any:
    return task.function(task.item)


@contextmanager
def start_workers(jobs: int | None, scheduler: str | None = None) -> Iterator[Workers]:
    threads = Threads(jobs)
    with blas_threads(threads.jobs):
        if scheduler is None:
            yield threads
        else:
            with _connect(scheduler) as client:
                yield Cluster(client, threads)


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise UsageError("--scheduler needs Dask: install jbss with its `dask` extra.") from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JbssError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Start one with "
            "`dask scheduler`, or leave out --scheduler to run on this machine."
        ) from error
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        if not client.nthreads():
            logging.getLogger("jbss_cli").warning("Waiting for a worker to join %s.", address)
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise JbssError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from error
        yield client
