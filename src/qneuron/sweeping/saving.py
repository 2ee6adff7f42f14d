"""The files that a sweep keeps up to date as its points end: the table, the models and the checkpoint."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from qneuron.errors import QneuronError
from qneuron.files import PathLike, check_writable, make_folder
from qneuron.network.network import Network
from qneuron.sweeping.jobs import Solution
from qneuron.sweeping.table import COLUMNS, Point, Sweep
from qneuron.tasks.checkpoint import Checkpoint
from qneuron.tasks.model import Model, Record


class SweepFiles:
    """Any of a CSV file, a folder of models and a checkpoint. If one cannot be written, the others still are.

    The checkpoint is `<checkpoint>.checkpoint`: by default beside the CSV file, or else in the folder.
    """

    def __init__(
        self, output: PathLike | None, models: PathLike | None, checkpoint: PathLike | None, job: Callable[[], object]
    ) -> None:
        self._output, self._models = output, models
        if output is not None:
            check_writable(output)
        if models is not None:
            make_folder(models)
        checkpoint = checkpoint or output
        if not checkpoint and models:
            checkpoint = os.path.join(models, "sweep")
        self.checkpoint = Checkpoint(checkpoint, job()) if checkpoint else None
        self.failures: dict[str, str] = {}
        """The reason for each result that could not be written when that was last tried."""
        self._new_models: dict[int, Model] = {}

    def add_model(self, index: int, model: Model | None) -> None:
        """Note a point's new model, for the next `write_models`."""
        if self._models is not None and model is not None:
            self._new_models[index] = model

    def write_models(self) -> None:
        """Write the models that are new. Any that fails is tried again next time."""
        for index, model in list(self._new_models.items()):
            assert self._models is not None
            if self._written(model_file(self._models, index), model.save):
                del self._new_models[index]

    def write(self, table: Sweep, state: Callable[[], dict[str, Any]]) -> None:
        """Write the table and the checkpoint. Raises the first failure."""
        if self._output is not None and any(table.column("model")):
            self._written(self._output, table.save)
        if self.checkpoint is not None:
            self.checkpoint.write(state())
        if self.failures:
            raise QneuronError(next(iter(self.failures.values())))

    def _written(self, path: PathLike, save: Callable[[PathLike], None]) -> bool:
        self.failures.pop(os.fspath(path), None)
        try:
            save(path)
        except QneuronError as error:
            self.failures[os.fspath(path)] = str(error)
        return os.fspath(path) not in self.failures


def model_file(folder: PathLike, index: int) -> str:
    """Where the model of the value with this index is kept."""
    return os.path.join(folder, f"{index + 1}.qnn")


def solution_table(solution: Solution) -> dict[str, Any]:
    """A solution as a checkpoint holds it. Floats are arrays there, since JSON has no infinity."""
    point, network, record = solution
    fields = {name: getattr(point, name) for name in COLUMNS if name not in ("value", "against", "against_success")}
    table = {name: np.array(value) if isinstance(value, float) else value for name, value in fields.items()}
    return {"point": table, "network": network and network.to_table(), "record": record and record.to_table()}


def restored_solution(table: Mapping[str, Any]) -> Solution:
    """The inverse of `solution_table`."""
    fields = {name: value.item() if isinstance(value, np.ndarray) else value for name, value in table["point"].items()}
    point = Point(value=None, **fields)
    if table["network"] is None:
        return Solution(point)
    return Solution(point, Network.from_table(table["network"]), Record.from_table(table["record"]))
