"""What a task holds, in words: its wires, its data and its cost."""

from collections.abc import Mapping, Sequence

from qneuron.costs.cost import Cost
from qneuron.errors import counted, listed
from qneuron.io.sets import StateSet
from qneuron.network.network import Network
from qneuron.quantum.states import States
from qneuron.tasks.data import Data
from qneuron.tasks.task import Task
from qneuron.viz.summary import Rows
from qneuron.viz.symbols import shortened

_FAMILIES = {"basis": "every basis state", "axis": "every product of the six axis states", "haar": "all pure states"}
_COSTS = {
    "pauli": "the squared errors of the Pauli expectations",
    "fidelity": "1 − fidelity",
    "log_loss": "−ln fidelity",
    "observable": "the expectation of an observable",
}
_LISTED = 12


def task_rows(task: Task) -> Rows:
    """A line each for the wires in and out, the parties, the states and every cost, as far as the task has them."""
    network, data = task.network, task.data
    rows = _network_rows(network)
    if task.cost is not None or data != Data():
        samples = task.samples
        rows += [("input states", _states(data.inputs, samples.inputs))] * bool(network.inputs)
        if task.wanted is not None:
            rows.append(("targets", _states(data.targets, task.wanted)))
        rows += [("weights", "one for each input")] * (data.weights is not None)
    if task.cost is not None:
        rows += [("cost", _cost(task.cost)), *(("plus", _cost(extra)) for extra in task.cost.extra)]
    return rows


def _network_rows(network: Network) -> Rows:
    rows = [("input wires", _names(network.inputs) or "none"), ("output wires", _names(network.outputs))]
    return rows + [("parties", _names(list(network.parties or ())))] * bool(network.parties)


def _names(names: Sequence[str]) -> str:
    return listed((shortened(name, 40) for name in names), _LISTED) + f" ({len(names):,})" * (len(names) > _LISTED)


def _states(written: StateSet, states: States) -> str:
    match written:
        case None:
            return "the inputs themselves"
        case str():
            return _FAMILIES.get(written) or shortened(written, 40)
        case tuple():
            return _names(written)
        case {"random": count, "seed": seed}:
            return f"{counted(count, 'random state')} (seed {seed})"
        case {"copies": count}:
            return f"the input, {counted(count, 'time')}"
        case {"gate": gate}:
            return f"the input after the gate {gate}"
        case {"matrix": _}:
            return "the input after a given unitary"
    bits = isinstance(written, Mapping) and written.get("layout") == "bits"
    return counted(len(states), "basis state" if bits else "pure state" if states.pure else "mixed state")


def _cost(cost: Cost) -> str:
    keys = cost.to_table()
    words = [f"{cost.weight:g} × " * (cost.weight != 1) + _COSTS.get(cost.kind, cost.kind)]
    words += [f"of {_names(cost.wires or ())}"] * bool(cost.wires) + [f"after {cost.after}"] * bool(cost.after)
    details = ["wire by wire"] * ("local" in keys) + [f"up to order {keys.get('order')}"] * ("order" in keys)
    details += ["on chosen strings"] * ("coefficients" in keys) + ["over all kept runs together"] * cost.pooled
    return ", ".join([" ".join(words), *details])
