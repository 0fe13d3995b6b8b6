"""Running tasks on a Dask cluster. Workers get the shared object once, and add up the sums."""

import asyncio
import queue
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from operator import attrgetter
from typing import Any

from audit.core import limits, versions
from audit.core.errors import AuditError, first_line, library_errors
from audit.core.tally import total
from audit.engine.job import Done
from audit.engine.pools import Results, Task

try:
    import distributed
    from distributed.client import ClosedClientError
except ImportError:
    raise AuditError(
        "--scheduler needs Dask, which is not installed.\nInstall tokaudit's [cluster] extra."
    ) from None

_SHARDS_PER_SUM = 16
_SECONDS_WITHOUT_WORKERS = 30
_RUN_AGAIN = "Check its logs and run the command again. Finished shards are not redone."


class _Shared(distributed.WorkerPlugin):
    """Dask hands a plugin to each worker once, also to one that joins or restarts later."""

    def __init__(self, content: Any) -> None:
        self.content = content


class _Client(distributed.Client):
    """Dask's own time limit is on opening a connection. It waits for an answer for ever."""

    async def _start(self, *arguments: Any, **options: Any) -> Any:
        start: Any = super()._start
        try:
            return await asyncio.wait_for(start(*arguments, **options), limits.READ_SECONDS)
        except TimeoutError:
            await self._close(fast=True)
            raise OSError(f"it gave no answer in {limits.READ_SECONDS:g} s") from None

    def sync(self, func: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Every call that blocks. It may take long, so long as the scheduler answers others."""

        async def watched(**options: Any) -> Any:
            call = asyncio.ensure_future(func(*arguments, **options))
            try:
                while (await asyncio.wait([call], timeout=1))[1]:
                    await self._check_answers()
                return call.result()
            finally:
                call.cancel()

        blocking: Any = super().sync
        return blocking(watched, **options)

    async def _check_answers(self) -> None:
        seconds = limits.BUSY_SCHEDULER_SECONDS
        if self.scheduler is not None:
            try:
                await asyncio.wait_for(self.scheduler.ncores(), seconds)
            except TimeoutError:
                raise AuditError(
                    f"the scheduler at {self.scheduler.address} has given no answer for "
                    f"{seconds:g} s.\n{_RUN_AGAIN}"
                ) from None


def _run(plugin: str, expected: dict[str, str | None], task: Task) -> Done:
    worker = distributed.get_worker()
    for name, version in versions.counting().items():
        if version and expected[name] and version != expected[name]:  # an extra may be absent
            raise AuditError(
                f"the worker {worker.address} has {name} {version} and this machine has "
                f"{expected[name]}, so they might count differently.\n"
                "Install the same versions on both."
            )
    shared: Any = worker.plugins[plugin]
    return task(shared.content)


class _Session:
    """One pass of tasks over a cluster."""

    def __init__(self, client: Any, address: str, plugin: str) -> None:
        self.client, self.address, self.plugin = client, address, plugin
        self.running: dict[Any, Any] = {}  # each task's status, to its sums
        self.unsummed: list[Any] = []
        self.summing: set[Any] = set()
        self.finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.threads = 0
        self.count_workers()

    def count_workers(self) -> None:
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        while not (threads := sum(self.client.nthreads().values())):
            if time.monotonic() > deadline:
                raise AuditError(
                    f"the scheduler at {self.address} has had no worker for "
                    f"{_SECONDS_WITHOUT_WORKERS} s.\nStart one with `dask worker {self.address}`."
                )
            time.sleep(0.2)
        self.threads = threads

    def submit(self, task: Task) -> None:
        done = self.client.submit(_run, self.plugin, versions.counting(), task, pure=False)
        status, sums = (self.client.submit(attrgetter(part), done) for part in ("status", "sums"))
        self.running[status] = sums
        status.add_done_callback(self.finished.put)

    def add_up(self) -> None:
        added = self.client.submit(total, self.unsummed, pure=False)
        self.summing.add(added)
        added.add_done_callback(self.finished.put)
        self.unsummed = []

    def drain(self, down_to: int) -> Iterator[Done]:
        while len(self.running) + len(self.summing) > down_to:
            try:
                future = self.finished.get(timeout=2)
            except queue.Empty:
                self.count_workers()
                continue
            if future in self.summing:
                self.summing.remove(future)
                yield Done(self.result(future))
            else:
                yield Done(None, self.result(future))
                self.unsummed.append(self.running.pop(future))
            if len(self.unsummed) >= _SHARDS_PER_SUM:
                self.add_up()
                self.count_workers()

    def result(self, future: Any) -> Any:
        # A finished result is lost with its worker, and then waits for another to redo it.
        while True:
            try:
                return future.result(timeout=_SECONDS_WITHOUT_WORKERS)
            except TimeoutError:
                self.count_workers()


def on_cluster(address: str, shared: Any, tasks: Iterable[Task]) -> Results:
    advice = "Check the address, and that `dask scheduler` is running there."
    with library_errors(f"cannot reach a Dask scheduler at {address}", advice):
        connect: Any = _Client
        client = connect(address, timeout=limits.CONNECT_SECONDS, set_as_default=False)
    plugin = f"tokaudit-{uuid.uuid4().hex}"
    try:
        advice = "Install the same tokaudit on the scheduler and on every worker."
        with library_errors(f"the cluster at {address} cannot take the job", advice):
            client.register_plugin(_Shared(shared), name=plugin)
        session = _Session(client, address, plugin)
        for task in tasks:
            session.submit(task)
            yield from session.drain(down_to=2 * session.threads)
        yield from session.drain(down_to=0)
        session.add_up()
        yield from session.drain(down_to=0)
    except (distributed.KilledWorker, ClosedClientError, CancelledError, OSError) as error:
        raise AuditError(
            f"the cluster at {address} lost the job: {first_line(error)}.\n{_RUN_AGAIN}"
        ) from None
    finally:
        with suppress(Exception):  # the scheduler may be gone
            client.sync(client.scheduler.unregister_worker_plugin, name=plugin, callback_timeout=1)
        with suppress(Exception):
            client.close(timeout=1)
