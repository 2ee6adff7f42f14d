"""A trained network, with the task that it was trained for, and its file."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

from qneuron import notebook
from qneuron.engine import channels
from qneuron.engine.backend import Backend
from qneuron.errors import QneuronError, at
from qneuron.files import PathLike
from qneuron.io.sets import StateSet
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.network.op import check_qubits
from qneuron.network.parameters import UNSAVED_FILE
from qneuron.quantum.generators import to_alphas
from qneuron.quantum.linalg import Array
from qneuron.spec import Natural, Spec
from qneuron.tasks.data import Data, settle_inputs
from qneuron.tasks.matrices import op_unitary, unitaries
from qneuron.tasks.outputs import Outputs
from qneuron.tasks.placement import Placement
from qneuron.tasks.scores import Scores, score
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task

FORMAT = 2
"""The version of the model file that this release writes."""

Stop = Literal["reached", "agreed", "exhausted", "interrupted"]


class Record(Spec, frozen=True, kw_only=True):
    """How a model was trained. `history` is the winning start's cost at each step; the counts are over all starts."""

    settings: Settings
    optimizer: str
    stop: Stop
    cost: float
    starts: Natural
    steps: Natural
    evaluations: Natural
    history: Sequence[float]
    best_starts: Natural = 1
    next_best: float | None = None
    strategies: Sequence[str] = ()
    shots: Natural = 0
    validation_cost: float | None = None
    warm: bool = False
    """Whether the first start was the network's given values."""

    def _check(self) -> None:
        if not isinstance(self.settings, Settings):
            self._set("settings", Settings.from_table(self.settings))


class Model(Spec, frozen=True):
    """A task, or a bare network, whose ops all have values.

    >>> from qneuron import Gate
    >>> Model(Network(["q"], ["q"], [Gate(["q"], "h")])).run("+").probabilities.round(12)
    array([[1., 0.]])
    """

    task: Task
    record: Record | None = None
    origin: Task | None = None
    """For a simplified model, the task that it came from."""
    placement: Placement | None = None
    """For a model that was simplified for a device, its physical qubits."""

    def _check(self) -> None:
        given: Any = self.task
        if not isinstance(given, Task):
            self._set("task", Task(given) if isinstance(given, Network) else Task.from_table(given))
        if self.record is not None and not isinstance(self.record, Record):
            self._set("record", Record.from_table(self.record))
        if self.origin is not None and not isinstance(self.origin, Task):
            self._set("origin", Task.from_table(self.origin))
        if self.placement is not None and not isinstance(self.placement, Placement):
            self._set("placement", Placement.from_table(self.placement))
        if self.placement is not None:
            self.placement.check(self.network)
        self.network.require_values()

    def __repr__(self) -> str:
        network = self.network
        cost = "" if self.record is None else f", cost {self.record.cost:.3g}"
        return f"<model of {len(network.ops)} ops from {len(network.inputs)} to {len(network.outputs)} wires{cost}>"

    def _repr_html_(self) -> str | None:
        return notebook.html(self)

    @property
    def network(self) -> Network:
        """The network, with its values."""
        return self.task.network

    def with_params(self, /, **values: float | str) -> "Model":
        """The same trained values, at other values of some parameters. The record of training is left out."""
        if not values:
            return self
        origin = self.origin and self.origin.with_params(**values)
        task = self.task.with_params(**values)
        if self.placement and origin and self.origin and _changed(origin, self.origin) > _changed(task, self.task):
            raise QneuronError("a gate that this changes was compiled for a device. Set it, and then simplify again.")
        return Model(task, origin=origin, placement=self.placement)

    def case(self, number: int) -> "Model":
        """The model in one of its cases, counted from 0, with its slots filled and its parameters set."""
        return self if self.task.data.cases is None else Model(self.task.case(number), placement=self.placement)

    def run(self, inputs: StateSet = None, *, cases: Any = None, device: Literal["cpu", "gpu"] = "cpu") -> Outputs:
        """The outputs for some input states in each of some cases, by default the task's own. Cases vary slowest."""
        task = self.task
        if cases is None and task.data.cases is None and inputs is not None:
            with at("inputs"):
                return Outputs(task.graph, settle_inputs(inputs, self.network)[1], Backend(device))
        if cases is not None or inputs is not None:
            if cases is None and task.samples.case_data is not None:
                cases = task.samples.case_data.to_table()
            task = task.replace(data=Data(task.data.inputs if inputs is None else inputs, cases=cases), cost=None)
        return Outputs(task.graph, task.samples.inputs, Backend(device), samples=len(task.samples))

    def evaluate(
        self,
        inputs: StateSet = None,
        targets: StateSet = None,
        *,
        cases: Any = None,
        device: Literal["cpu", "gpu"] = "cpu",
    ) -> Scores:
        """The scores on the task's data, or on other data.

        New inputs need their targets, unless the task's are a map of its inputs or one for all.
        """
        return score(self.task.on(inputs, targets, cases=cases), Backend(device))

    def unitaries(self) -> dict[str, Array]:
        """Each named op's full unitary, or a switch's stack of them."""
        return unitaries(self.network)

    def choi(self, name: str | None = None) -> Array:
        """The Choi matrix J = Σ |i⟩⟨j| ⊗ Λ(|i⟩⟨j|) of the whole network, or of a named op where it acts.

        The input comes first, and the trace is the input's dimension unless the map post-selects.
        """
        return channels.choi(self._graph_of(name))[0]

    def kraus(self, name: str | None = None) -> Array:
        """The fewest Kraus operators of the same map, of shape (operator, output, input)."""
        return channels.kraus(self._graph_of(name))

    def _graph_of(self, name: str | None) -> WireGraph:
        graph = self.task.graph
        if name is not None:
            number = self.network.position(name)
            op, actions = self.network.ops[number], graph.op_actions[number]
            own = [each.conditioned(None) for each in actions if set(each.wires).isdisjoint(op.condition_wires)]
            graph = graph.stretch(own, op.takes, op.gives)
        if graph.by_sample:
            graph.require_values()
            raise QneuronError("the map differs from case to case. Pick one first, as in model.case(0).")
        return graph

    def alphas(self, name: str) -> dict[str, float]:
        """The Pauli coefficients α of an op's unitary exp(i Σ α_P P) (Wan et al., Eq. 4)."""
        op = self.network[name]
        with at(f"op {name!r}"):
            check_qubits(op.touched, self.network.wires, "Eq. 4")
            return to_alphas(op_unitary(op, self.network.wires))

    def save(self, path: PathLike) -> None:
        """Write the model, with all that it needs to run, as one file. If that fails, any earlier file is whole."""
        from qneuron.io.archive import write_archive

        write_archive(path, "model", FORMAT, _portable(self.to_table()))


def _changed(task: Task, before: Task) -> int:
    """How many ops a change of parameters has changed."""
    return sum(new != old for new, old in itertools.zip_longest(task.network.ops, before.network.ops))


def load_model(path: PathLike) -> Model:
    """The model in a file that `Model.save` wrote."""
    from qneuron.io.archive import read_archive

    table = read_archive(path, "model", FORMAT)
    with at(path):
        _refuse_files(table)
        return Model.from_table(_portable(table))


def _portable(table: dict[str, Any]) -> dict[str, Any]:
    """A model's table without `workers` and `scheduler`. Only the caller may say which processes do the work."""
    for part, key in (("task", "train"), ("origin", "train"), ("record", "settings")):
        if isinstance(table.get(part), dict) and isinstance(settings := table[part].get(key), dict):
            table[part][key] = {name: value for name, value in settings.items() if name not in ("workers", "scheduler")}
            if key == "train" and not table[part][key]:
                del table[part][key]
    for task in (table.get("task"), table.get("origin")):
        if isinstance(task, dict) and isinstance(template := task.get("template"), dict):
            task["template"] = _without_files(template)
    return table


def _without_files(value: Any) -> Any:
    if isinstance(value, dict):
        return {UNSAVED_FILE if k == "file" and isinstance(v, str) else k: _without_files(v) for k, v in value.items()}
    return [_without_files(item) for item in value] if isinstance(value, list) else value


def _refuse_files(table: object) -> None:
    """A model is whole in itself, so one that names another file was not written by `Model.save`."""
    if isinstance(table, dict) and isinstance(table.get("file"), str):
        raise QneuronError("it refers to another file, which a model never does.")
    for item in table.values() if isinstance(table, dict) else table if isinstance(table, list) else ():
        _refuse_files(item)
