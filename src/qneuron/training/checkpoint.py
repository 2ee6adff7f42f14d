"""The file from which a run that was killed goes on, to the same end that it would have had."""

import itertools
import os
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from qneuron.errors import QneuronError, at
from qneuron.files import PathLike, check_writable
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task

_FORMAT = 1
_INTERVAL = 1.0  # Seconds between checkpoints, unless writing them would then take more than a twentieth of the time.


class Checkpoint:
    """One run's checkpoint file."""

    def __init__(self, path: PathLike, task: Task) -> None:
        check_writable(path)
        self._path, self._task = Path(path), task
        self._due = time.monotonic() + _INTERVAL
        self._ours = False

    def read(self, asked: Settings) -> tuple[Settings, dict[str, Any]]:
        """The run's settings and its state. Any setting in `asked` must be one that it had."""
        from qneuron.io.archive import read_archive

        if not self._path.exists():
            raise QneuronError(f"there is no checkpoint {self._path} to resume from. Train without resume.")
        content = read_archive(self._path, "checkpoint", _FORMAT)
        with at(self._path):
            if content.get("task") != self._digest:
                raise QneuronError("it belongs to another task, or the task has changed. Train without resume.")
            for key, value in asked.portable().to_table().items():
                if content["settings"].get(key) != value:
                    raise QneuronError(f"its run had {key} = {content['settings'].get(key)}. Leave {key} out to go on.")
        self._ours = True
        settings = Settings.from_table(content["settings"])
        return settings.replace_unchecked(workers=asked.workers, scheduler=asked.scheduler), content["state"]

    def keep(self, settings: Settings, state: Callable[[], dict[str, Any]], now: bool = False) -> None:
        """Write the state if that is due, or `now`. Another run's checkpoint is first moved aside, never lost."""
        began = time.monotonic()
        if began < self._due and not (now and self._ours):
            return
        from qneuron.io.archive import write_archive

        if not self._ours and self._path.exists():
            names = (f"{self._path}.{number}" for number in itertools.count(1))
            self._path.rename(next(name for name in names if not os.path.exists(name)))
        content = {"task": self._digest, "settings": settings.portable().to_table(), "state": state()}
        write_archive(self._path, "checkpoint", _FORMAT, content)
        self._ours, self._due = True, time.monotonic() + max(_INTERVAL, 20 * (time.monotonic() - began))

    def remove(self) -> None:
        """Delete the file, if this run wrote it."""
        if self._ours:
            self._path.unlink(missing_ok=True)

    @cached_property
    def _digest(self) -> str:
        from hashlib import sha256

        table = self._task.replace_unchecked(train=Settings()).to_table()
        return sha256(
            msgspec.json.encode(table, enc_hook=lambda array: sha256(array.tobytes()).hexdigest())
        ).hexdigest()
