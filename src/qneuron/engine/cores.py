"""Using the cores: BLAS keeps to one thread, and large steps are split over threads of our own.

BLAS threads spin while they wait, which costs tenfold on a busy machine; ours sleep. One BLAS thread also makes
results the same in any process.
"""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from threadpoolctl import ThreadpoolController

if TYPE_CHECKING:
    from concurrent.futures import Executor

Step = tuple[Callable[..., Any], tuple[Any, ...]]
"""A function and its arguments."""

COUNT = min(32, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class _OneBlasThread:
    """A block, which may be nested or entered by several threads, in which BLAS has one thread."""

    def __init__(self) -> None:
        self._lock, self._entries = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._entries:
                self._limit = _blas().limit(limits=1)
            self._entries += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entries -= 1
            if not self._entries:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


def run(steps: Sequence[Step]) -> None:
    """Run steps in order."""
    for function, arguments in steps:
        function(*arguments)


def run_together(steps: Sequence[Step]) -> None:
    """Run independent steps side by side. This thread takes over any that no other has started."""
    futures = [_helpers(os.getpid()).submit(function, *arguments) for function, arguments in steps[1:]]
    run(steps[:1])
    for future, step in zip(futures, steps[1:], strict=True):
        if future.cancel():
            run([step])
        else:
            future.result()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _helpers(process: int) -> "Executor":
    """The threads of a process. A forked child has none of its parent's."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max(1, COUNT - 1), "qneuron")
