"""The one thread pool. Results come back in order, so the thread count changes nothing."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from napari_clusterseg.progress import Tick, ignore

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16  # The passes are bound by memory and by the GIL beyond this.
_local = threading.local()


@cache
def thread_count() -> int:
    """The usable cores, or `NUMBA_NUM_THREADS` if that is set."""
    from numba import config

    return min(int(config.NUMBA_NUM_THREADS), _MOST_THREADS)


@contextmanager
def serial() -> Iterator[None]:
    """Keep this thread's work off the pool, as when dask already fills the cores."""
    before = getattr(_local, "serial", False)
    _local.serial = True
    try:
        yield
    finally:
        _local.serial = before


def each(
    work: Callable[[Item], Result], items: Sequence[Item], tick: Tick = ignore
) -> Iterator[Result]:
    """`work(item)` for each item. `tick` runs in the calling thread, and may raise to stop."""
    alone = len(items) < 2 or thread_count() < 2 or getattr(_local, "serial", False)
    for done, result in enumerate(map(work, items) if alone else _pooled(work, items), 1):
        tick(done / len(items))
        yield result


def _pooled(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    # Only a few items are queued ahead, which bounds memory and lets two runs share the pool.
    queued: deque[Future[Result]] = deque()
    try:
        for item in items:
            queued.append(_pool().submit(work, item))
            if len(queued) > 2 * thread_count():
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        for future in queued:
            future.cancel()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), "clusterseg", lambda: setattr(_local, "serial", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A forked pool has no threads.
