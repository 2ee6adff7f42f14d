"""The progress bar, which appears on a terminal once a job has taken long enough to need one."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

_DELAY, _INTERVAL = 0.3, 0.1

_Event = TypeVar("_Event")


@contextmanager
def progress_bar(words: Callable[[_Event], tuple[str, float, float]]) -> Iterator[Callable[[_Event], None] | None]:
    """A job's progress callback, or None where stderr is not a terminal. `words` gives text, done and total."""
    due = time.monotonic() + _DELAY
    bar: Any = None

    def update(event: _Event) -> None:
        nonlocal due, bar
        if time.monotonic() < due:
            return
        due, bar = time.monotonic() + _INTERVAL, bar or stack.enter_context(_bar())
        text, done, total = words(event)
        bar.update(bar.task_ids[0], description=text, completed=done, total=total, refresh=True)

    with ExitStack() as stack:
        yield update if sys.stderr.isatty() else None


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(24),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    bar.add_task("")
    return bar
