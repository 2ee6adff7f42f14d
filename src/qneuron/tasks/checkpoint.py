"""The file from which a job that was killed goes on, to the same end that it would have had."""

import itertools
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from qneuron.errors import QneuronError, at
from qneuron.files import PathLike, check_writable

_FORMAT = 2


class Checkpoint:
    """The file `<output>.checkpoint` of one job. `job` is a table that says which, such as its task's."""

    def __init__(self, output: PathLike, job: object) -> None:
        self.path, self._job, self._ours = checkpoint_path(output), job, False
        check_writable(self.path)

    def read(self) -> dict[str, Any]:
        """The state that was last written, if it belongs to this job."""
        from qneuron.io.archive import read_archive

        if not holds_work(self.path):
            raise QneuronError(f"there is no checkpoint {self.path} to resume from. Run it again without resume.")
        content = read_archive(self.path, "checkpoint", _FORMAT)
        with at(self.path):
            if content.get("job") != self._digest:
                raise QneuronError("it belongs to another task or release, or the task has changed. Do not resume.")
        self._ours = True
        return content["state"]

    def write(self, state: dict[str, Any]) -> None:
        """Save a tree of JSON values and arrays. Another job's checkpoint is first moved aside, never lost."""
        from qneuron.io.archive import write_archive

        if not self._ours and holds_work(self.path):
            names = (f"{self.path}.{number}" for number in itertools.count(1))
            self.path.rename(next(name for name in names if not os.path.exists(name)))
        write_archive(self.path, "checkpoint", _FORMAT, {"job": self._digest, "state": state})
        self._ours = True

    def remove(self) -> None:
        """Delete the file, if this job wrote it."""
        if self._ours:
            self.path.unlink(missing_ok=True)

    @cached_property
    def _digest(self) -> str:
        from hashlib import sha256

        text = msgspec.json.encode(self._job, enc_hook=lambda array: sha256(array.tobytes()).hexdigest())
        return sha256(text).hexdigest()


def checkpoint_path(output: PathLike) -> Path:
    """Where the job that writes `output` keeps its checkpoint."""
    return Path(f"{os.fspath(output)}.checkpoint")


def holds_work(path: Path) -> bool:
    """Whether there is a checkpoint at a path. An empty file only reserves its job's name."""
    return path.exists() and path.stat().st_size > 0
