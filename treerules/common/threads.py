"""Runs work on several threads. No result ever depends on how many."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral
from typing import TypeVar

from treerules.common.errors import ArgumentError

T = TypeVar("T")
R = TypeVar("R")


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


def spread(work: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    if threads <= 1:
        return list(map(work, items))
    with pool_of(threads) as pool:
        return list(pool.map(work, items))
