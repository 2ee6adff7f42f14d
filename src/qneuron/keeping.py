"""Checkpoints and signals for long jobs: work is saved now and then, and a signal stops it between two steps."""

import signal
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any, Self

from qneuron.errors import QneuronError

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
INTERVAL = 1.0
"""Seconds between saves, unless saving would then take more than a twentieth of the time."""


class Keeper:
    """A block around a long job, which calls `keep` wherever its state is whole and stops once it is `interrupted`.

    Ctrl-C, SIGTERM and SIGHUP set `interrupted`, and a second one raises KeyboardInterrupt at once. A program's own
    handlers are left in place, and so are those of an enclosing block, whose signals this one then shares. After
    `kill -9`, what was last saved is left.
    """

    def __init__(self) -> None:
        self._signals: list[int] = []
        self._replaced: dict[int, Any] = {}
        self._due = time.monotonic() + INTERVAL
        self._saved = self._warned = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                handler = signal.getsignal(number)
                if isinstance(outer := getattr(handler, "__self__", None), Keeper):
                    self._signals = outer._signals
                elif handler in (signal.default_int_handler, signal.SIG_DFL):
                    self._replaced[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._replaced.items():
            signal.signal(number, handler)

    @property
    def interrupted(self) -> bool:
        """Whether a signal has asked the job to stop."""
        return bool(self._signals)

    def keep(self, save: Callable[[], object], now: bool = False) -> None:
        """Call `save` if that is due, or `now`. A save that fails is reported once, and never ends the job."""
        began = time.monotonic()
        last_chance = self.interrupted and self._saved  # An earlier checkpoint must not be left stale.
        if not (now or last_chance or began >= self._due):
            return
        try:
            save()
            self._saved = True
        except (QneuronError, OSError, MemoryError) as error:
            if not self._warned:
                warnings.warn(f"the work so far could not be saved, and the job goes on: {error}", stacklevel=2)
            self._warned = True
        self._due = time.monotonic() + max(INTERVAL, 20 * (time.monotonic() - began))

    def _note(self, number: int, _: object) -> None:
        if self._signals and number != getattr(signal, "SIGHUP", None):  # A closing terminal hangs up more than once.
            raise KeyboardInterrupt
        self._signals.append(number)
