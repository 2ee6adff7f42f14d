"""The progress bar, which appears on a terminal once a run has taken long enough to need one."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from qneuron.display.summary import number
from qneuron.training.train import Progress

_DELAY, _INTERVAL = 0.3, 0.1


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None] | None]:
    """A callback for `train`, or None where stderr is not a terminal."""
    due = time.monotonic() + _DELAY
    bar: Any = None

    def update(progress: Progress) -> None:
        nonlocal due, bar
        if time.monotonic() < due:
            return
        due, bar = time.monotonic() + _INTERVAL, bar or stack.enter_context(_bar())
        where = f"start {progress.start}, step {progress.step:,}"
        text = f"{where}  cost {number(progress.cost)}  best {number(progress.best)}"
        bar.update(bar.task_ids[0], description=text, completed=progress.step, total=progress.most_steps, refresh=True)

    with ExitStack() as stack:
        yield update if sys.stderr.isatty() else None


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(24), progress.TimeElapsedColumn(), "{task.description}"
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    bar.add_task("")
    return bar
