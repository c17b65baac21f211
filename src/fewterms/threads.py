"""The one thread pool, and the one switch that holds BLAS to a single thread beneath it."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from fewterms.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

_PREFIX = "fewterms"
_KEPT_SCRATCH = 2**21  # values
_local = threading.local()


def n_threads() -> int:
    """Threads to use: the cores that this process may run on, or ``OMP_NUM_THREADS`` if lower."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(asked) if asked.isdigit() else sys.maxsize))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads(), thread_name_prefix=_PREFIX)


@cache
def _controller(scipy_loaded: bool) -> ThreadpoolController:
    # SciPy brings a BLAS of its own, which a controller made before its import doesn't see.
    return ThreadpoolController()


@cache
def blas_architecture() -> str:
    """The processor that OpenBLAS chose its kernels for; empty for another BLAS."""
    libraries = _controller("scipy.linalg" in sys.modules).select(internal_api="openblas").info()
    return str(libraries[0]["architecture"]) if libraries else ""


class _Holders:
    """Counts who needs BLAS on one thread. Overlapping limits would restore the wrong count."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.count = 0
        self.limit = ExitStack()


_holders = _Holders()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. May be nested, and entered from several threads at once."""
    holders = _holders
    with holders.lock:
        if holders.count == 0:
            controller = _controller("scipy.linalg" in sys.modules)
            holders.limit.enter_context(controller.limit(limits=1, user_api="blas"))
        holders.count += 1
    try:
        yield
    finally:
        with holders.lock:
            holders.count -= 1
            if holders.count == 0:
                holders.limit.close()


def in_pool() -> bool:
    """Whether this is one of the pool's threads, so that the other cores are busy too."""
    return threading.current_thread().name.startswith(_PREFIX)


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], least: int = 2
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, computed on the pool with few results held at a time.

    Fewer than ``least`` items aren't worth waking the pool for.
    """
    items = iter(items)
    first = [] if in_pool() else list(islice(items, least))
    inline = len(first) < least or n_threads() == 1
    items = chain(iter(first), items)
    del first  # so that each is freed when it is done
    if inline:
        yield from map(function, items)
        return
    ahead = 2 * n_threads()
    running: deque[Future[Result]] = deque()
    abandoned = threading.Event()

    def task(item: Item) -> Result:
        _local.abandoned = abandoned
        return function(item)

    with serial_blas():
        try:
            for item in items:
                running.append(_pool().submit(task, item))
                if len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            abandoned.set()
            for future in running:
                future.cancel()


def checkpoint() -> None:
    """End a pool task that nobody waits for any more, after Ctrl-C or another task's error."""
    if hasattr(_local, "abandoned") and _local.abandoned.is_set():
        raise CancelledError


def scratch(size: int) -> Floats:
    """Memory that this thread reuses from call to call, since fresh pages cost more than a copy."""
    held: Floats = getattr(_local, "scratch", np.empty(0))
    if len(held) < size:
        held = np.empty(size)
        if size <= _KEPT_SCRATCH:
            _local.scratch = held
    return held[:size]


def _start_afresh() -> None:
    """A forked child inherits the pool without its threads, and perhaps a held lock."""
    global _holders
    _holders.limit.close()
    _holders = _Holders()
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
