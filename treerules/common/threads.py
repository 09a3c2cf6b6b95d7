"""Runs work on several threads. No result ever depends on how many."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import TypeVar

from treerules.common.errors import ArgumentError

T = TypeVar("T")
R = TypeVar("R")

# Ctrl-C reaches the main thread only, so work in the background has to be told.
_abandoned = ContextVar[threading.Event | None]("abandoned", default=None)


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, and -2 all but one."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    if n_jobs == 0 or not isinstance(n_jobs, Integral | None):
        raise ArgumentError(f"n_jobs is {n_jobs!r}; give a number of threads, or -1 for every core")
    return cores if n_jobs is None else n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)


@contextmanager
def pool_of(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Drops queued work on an error or Ctrl-C. No thread outlives it, so forking stays safe."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def started(work: Callable[[], R], in_background: bool) -> Iterator[Callable[[], R]]:
    """Yields a function that waits for the result.

    If the block is left early, the work stops at its next step in `as_they_come`.
    """
    if in_background:
        abandoned = threading.Event()

        def watched() -> R:
            _abandoned.set(abandoned)
            return work()

        with pool_of(1) as pool:
            try:
                yield pool.submit(watched).result
            finally:
                abandoned.set()
    else:
        result = work()
        yield lambda: result


def as_they_come(work: Callable[[T], R], take: Callable[[], T | None], threads: int) -> Iterator[R]:
    """`take` gives the next item, or None; it is asked again after each result has been used."""
    abandoned = _abandoned.get()

    def next_item() -> T | None:
        if abandoned and abandoned.is_set():
            raise CancelledError
        return take()

    if threads <= 1:
        yield from map(work, iter(next_item, None))
        return
    with pool_of(threads) as pool:
        running = set[Future[R]]()
        while True:
            # One waits in line, so that no thread is idle while a result is being used.
            while len(running) <= threads and (item := next_item()) is not None:
                running.add(pool.submit(work, item))
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (own.result() for own in done)


def spread(work: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    if threads <= 1:
        return list(map(work, items))
    with pool_of(threads) as pool:
        return list(pool.map(work, items))
