"""Tricks on the allocator, the garbage collector and threads. Each says what its absence costs; none under 5% stays."""

import atexit
import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

P = ParamSpec("P")
T = TypeVar("T")

_M_ARENA_MAX = -8  # From malloc.h.


@contextmanager
def importing() -> Iterator[None]:
    """What imports create lasts as long as the process. Searching it for garbage adds 21% to judging one message."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # For safety, not speed: we fork.
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def prepare_for_bulk_work() -> None:
    """Before forking workers."""
    bytes(30 << 20)  # Once it has freed so large a block, glibc keeps memory for reuse (mallopt(3)). 11% of `train`.
    gc.freeze()
    gc.set_threshold(50_000)  # A chunk's objects are then gone before anyone searches them. 6% of `train`.


def yield_to_parent() -> None:
    """What the parent does with a worker's results cannot be spread, so it must not wait for a core. 6% of `train`."""
    os.nice(3)


def share_one_heap() -> None:
    """Before the daemon starts its threads. glibc would keep a heap for each: 16% more memory for one account."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """After a model is loaded or saved, glibc would keep its megabytes: 11% more memory for 40 accounts."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    import ctypes

    if function := getattr(ctypes.CDLL(None), name, None):  # musl has neither.
        function(*arguments)


def on_judging_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """All accounts share a few threads, so that they do not all load a model at once. Not inside a transaction."""
    return _pool("judging", 2).submit(work, *args, **kwargs).result()


def on_learning_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """The same, for work that takes seconds, behind which no verdict should queue."""
    return _pool("learning", 1).submit(work, *args, **kwargs).result()


@cache
def _pool(name: str, threads: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, name)
