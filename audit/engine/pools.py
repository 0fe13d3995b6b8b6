"""Running tasks on this machine, in one process for each core."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any

from audit.core import memory
from audit.core.errors import AuditError
from audit.engine.job import Done

#: A picklable function of the object that all tasks share.
Task = Callable[[Any], Done]
#: The tasks' results, in any order. Tasks are drawn only as fast as they finish.
Results = Generator[Done, None, None]

_shared: Any = None


def _start_worker(shared: Any, parent: int) -> None:
    global _shared
    _shared = shared
    memory.collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, and ends us

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=leave_with_parent, daemon=True).start()


def _run(task: Task) -> Done:
    return task(_shared)


def on_cores(jobs: int, shared: Any, tasks: Iterable[Task]) -> Results:
    # Unlike multiprocessing, loky neither forks our threads nor runs the user's script again.
    import loky

    env = {"TOKENIZERS_PARALLELISM": "false", "OPENBLAS_NUM_THREADS": "1"}
    # Else glibc hands each large array's pages back to the system, and faults them in again.
    env |= {"MALLOC_MMAP_THRESHOLD_": str(16 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
    env["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e18"  # else loky mistakes kept tokenizers for a leak
    executor = loky.ProcessPoolExecutor(
        jobs, initializer=_start_worker, initargs=(shared, os.getpid()), env=env
    )
    pending: set[Future[Done]] = set()

    def drain(down_to: int) -> Iterator[Done]:
        while len(pending) > down_to:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                pending.remove(future)
                yield future.result()

    try:
        for task in tasks:
            pending.add(executor.submit(_run, task))
            yield from drain(down_to=2 * jobs)
        yield from drain(down_to=0)
    except (BrokenExecutor, BrokenPipeError):
        raise AuditError(
            "a worker process died; the system may have ended it for lack of memory.\n"
            "Run the command again, perhaps with fewer --jobs. Finished shards are not redone."
        ) from None
    finally:
        executor.shutdown(kill_workers=True)
