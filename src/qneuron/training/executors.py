"""Running starts in other processes. Each job is a slice of one start, so a lost worker loses little."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

import cloudpickle

from qneuron.engine import cores
from qneuron.errors import QneuronError, require
from qneuron.keeping import STOP_SIGNALS
from qneuron.tasks.settings import Settings
from qneuron.training.run import Run
from qneuron.training.setup import Setup
from qneuron.training.strategies import Start, Strategies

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
        try:
            yield client.get_executor(pure=False), 2 * max(sum(client.nthreads().values()), 1)
        finally:
            with suppress(Exception):  # The scheduler may be gone.
                client.close(timeout=2)
    else:
        import loky  # Its workers are new processes: a fork would break CUDA and JAX.

        line, ours = Pipe(duplex=False)
        options = {"initializer": _serve_the_parent, "initargs": (line,), "env": {"OPENBLAS_NUM_THREADS": "1"}}
        with line, loky.ProcessPoolExecutor(settings.workers, **options) as pool, ours:
            yield pool, 2 * (settings.workers or 1)


def packed(setup: Setup) -> tuple[bytes, bytes]:
    """What a worker needs to make the same setup, after a name for it. It goes to the caller's own processes only."""
    return os.urandom(8), cloudpickle.dumps((setup.whole, setup.given.portable(), setup.custom))


def run_slice(setup: tuple[bytes, bytes], start: Start, state: dict[str, Any] | None) -> dict[str, Any]:
    """Take a start some way on from `state`. A worker plans each run only once."""
    with cores.one_blas_thread:
        if getattr(_local, "name", None) != setup[0]:
            _local.setup = Setup(*pickle.loads(setup[1]))
            _local.strategies, _local.name = Strategies(_local.setup), setup[0]
        run = Run(_local.setup, _local.strategies, start, state)
        until, steps = time.monotonic() + _SLICE, run.outcome.steps + 20
        while run.advance() and (time.monotonic() < until or run.outcome.steps < steps):
            pass
        return run.saved(_local.setup.backend)


def _serve_the_parent(line: Connection) -> None:
    """A worker leaves signals to its parent, and ends at once when the parent hangs up or dies."""

    def end_with_the_line() -> None:
        wait([line])
        os._exit(0)

    for number in STOP_SIGNALS:
        if number != signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=end_with_the_line, daemon=True).start()
