"""A few threads that share one step of a batch.

A step takes well under a millisecond, so the hand-over must be lighter than an Executor's.
"""

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any

Job = tuple[Callable[..., Any], tuple[Any, ...]]


class ThreadPool:
    """The calling thread and `size - 1` helpers, which end when the pool is dropped."""

    def __init__(self, size: int) -> None:
        self._size, self._process = size, -1

    def map(self, function: Callable[..., Any], shares: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Call `function(*share)` for `size` shares at once. Results come in no set order."""
        if self._process != os.getpid():  # also true in a forked child, which inherits no threads
            self._start_threads()
        for share in shares[1:]:
            self._jobs.put((function, share))
        try:
            results = [function(*shares[0])]
        finally:
            helped = [self._results.get() for _ in shares[1:]]
        for result in helped:
            if isinstance(result, Exception):
                raise result
        return results + helped

    def close(self) -> None:
        """End the threads. The next `map` would start them again."""
        if self._process == os.getpid():
            for _ in range(self._size - 1):
                self._jobs.put(None)
        self._process = -1

    def _start_threads(self) -> None:
        self._process = os.getpid()
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._results: SimpleQueue[Any] = SimpleQueue()
        for _ in range(self._size - 1):
            threading.Thread(target=_help, args=(self._jobs, self._results), daemon=True).start()
            weakref.finalize(self, self._jobs.put, None)


def _help(jobs: SimpleQueue[Job | None], results: SimpleQueue[Any]) -> None:
    while job := jobs.get():
        try:
            results.put(job[0](*job[1]))
        except Exception as error:
            results.put(error)
