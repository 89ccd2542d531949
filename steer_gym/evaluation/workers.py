"""Where jobs run: here, in local processes or on a Dask cluster, behind one Executor."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from steer_gym._errors import SteerGymError, require
from steer_gym.policies.sb3_files import IS_TRUSTED, trusting

CONNECT_SECONDS = 5
MOST_ON_WINDOWS = 61  # processes in one pool
Value = TypeVar("Value")

# SB3, torch and users' code draw from generators that a whole process shares, so its jobs take turns.
PROCESS_LOCK = threading.RLock()


class InlineExecutor(Executor):
    def submit(self, fn: Callable[..., Value], /, *args: Any, **kwargs: Any) -> Future[Value]:
        future: Future[Value] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


@contextmanager
def open_executor(jobs: int = 1, cluster: str | None = None) -> Iterator[Executor]:
    if jobs < 1:
        raise SteerGymError(f"jobs must be at least 1, not {jobs}.")
    if cluster is not None and jobs > 1:
        raise SteerGymError("Give jobs or a cluster, not both: a cluster has its own workers.")
    if cluster is not None:
        with _connect(cluster) as client:
            yield client.get_executor(pure=False)
    elif jobs > 1:
        size = min(jobs, MOST_ON_WINDOWS) if os.name == "nt" else jobs
        # Spawned, not forked: it works on every system, and whatever threads torch has started.
        pool = ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), initializer=_end_with_parent)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield InlineExecutor()


def submit(executor: Executor, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
    """Run a job. All that it needs travels with it, users' own functions and classes included."""
    if isinstance(executor, InlineExecutor):
        return executor.submit(function, *arguments)
    try:
        job = cloudpickle.dumps((function, arguments))
    except Exception as error:
        raise SteerGymError(f"The job cannot be sent to a worker, because it cannot be pickled: {error}") from None
    return executor.submit(_run_pickled, job, IS_TRUSTED.get())


def _run_pickled(job: bytes, trust: bool) -> Any:
    with PROCESS_LOCK, trusting(trust):
        function, arguments = cloudpickle.loads(job)
        with threadpool_limits(1):  # the other cores belong to the other workers
            return function(*arguments)


def _end_with_parent() -> None:
    """A parent that a signal ends cannot stop its workers, so each watches for that itself."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _connect(address: str) -> Any:
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SteerGymError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    threads = client.nthreads().values()
    log = logging.getLogger("steer_gym")
    if not threads:
        log.warning("The scheduler at %s has no workers yet; waiting for some.", address)
    elif max(threads) > 1:
        log.warning("Each worker runs one job at a time. To use every core, start workers with --nthreads 1.")
    return client
