"""Ctrl-C and SIGTERM as a request to stop between two steps, when all state is whole."""

import signal
import threading
from typing import Any, Self

_SIGNALS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Interrupts:
    """A block in which either signal sets `asked`. A second one raises KeyboardInterrupt at once.

    A program's own handlers are left in place.
    """

    def __init__(self) -> None:
        self.asked = False
        self._replaced: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number, default in _SIGNALS.items():
                if signal.getsignal(number) == default:
                    self._replaced[number] = signal.signal(number, self._ask)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._replaced.items():
            signal.signal(number, handler)

    def _ask(self, *_: object) -> None:
        if self.asked:
            raise KeyboardInterrupt
        self.asked = True
