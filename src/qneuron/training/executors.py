"""Running starts in other processes. Each job is a slice of one start, so a lost worker loses little."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from qneuron.engine import cores
from qneuron.errors import QneuronError, require
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task
from qneuron.training.setup import Setup
from qneuron.training.starts import begin

State = dict[str, Any]

_SLICE = 1.0  # Seconds, or twenty steps if that is longer.
_local = threading.local()


@contextmanager
def executor_for(settings: Settings, given: Executor | None = None) -> Iterator[tuple[Executor, int]]:
    """The executor that is given or that the settings ask for, and how many jobs to keep in it."""
    if given is not None:
        yield given, settings.workers or 2 * cores.COUNT
    elif settings.scheduler is not None:
        distributed = require("distributed", "dask")
        try:
            client = distributed.Client(settings.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise QneuronError(f"no Dask scheduler answers at {settings.scheduler}: {error}.") from None
        with client:
            yield client.get_executor(pure=False), 2 * max(sum(client.nthreads().values()), 1)
    else:
        line, ours = Pipe(duplex=False)
        with line, ProcessPoolExecutor(settings.workers, None, _serve_the_parent, (line, ours)) as pool, ours:
            yield pool, 2 * (settings.workers or 1)


def run_slice(run: str, task: dict[str, Any], settings: Settings, number: int, state: State | None) -> State:
    """Take a start of a run some way on from `state`. A worker plans each run only once."""
    with cores.one_blas_thread:
        if getattr(_local, "run", None) != run:
            _local.setup, _local.run = Setup(Task.from_table(task), settings), run
        descent = begin(_local.setup, number, state)
        until, steps = time.monotonic() + _SLICE, descent.outcome.steps + 20
        while descent.advance() and (time.monotonic() < until or descent.outcome.steps < steps):
            pass
        if descent.outcome.done:
            return {"outcome": ("object", descent.outcome.snapshot(_local.setup.device))}
        return descent.snapshot(_local.setup.device)


def _serve_the_parent(line: Connection, parents_end: Connection) -> None:
    """A worker leaves Ctrl-C to its parent, and ends at once when the parent hangs up or dies."""

    def end_with_the_line() -> None:
        wait([line])
        os._exit(0)

    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_the_line, daemon=True).start()
