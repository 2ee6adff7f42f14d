"""What a task holds, in words: its wires, its data and its cost."""

from collections.abc import Mapping, Sequence

from qneuron.costs.cost import Cost
from qneuron.errors import counted, listed
from qneuron.io.sets import StateSet
from qneuron.quantum.states import States
from qneuron.tasks.data import Data
from qneuron.tasks.task import Task
from qneuron.viz.summary import SummaryRows
from qneuron.viz.symbols import shortened

_FAMILIES = {"basis": "every basis state", "axis": "every product of the six axis states", "haar": "all pure states"}
_COSTS = {
    "pauli": "the squared errors of the Pauli expectations",
    "fidelity": "1 − fidelity",
    "log_loss": "−ln fidelity",
    "observable": "the expectation of an observable",
    "formula": "",
    "custom": "a Python function of the output",
}
_MAPS = {"same": "", **{name: f"the {name} of " for name in ("inverse", "transpose", "conjugate")}}
_DETAILS = {
    "local": "wire by wire",
    "order": "up to order {}",
    "coefficients": "on chosen strings",
    "pooled": "over all accepted runs together",
    "over": "for the worst input",
}
_LISTED = 12


def task_rows(task: Task) -> SummaryRows:
    """A line each for the wires in and out, the parties, the states and every cost, as far as the task has them."""
    network, data = task.network, task.data
    rows = [("input wires", _names(network.inputs) or "none"), ("output wires", _names(network.outputs))]
    if network.parties:
        rows.append(("parties", _names(list(network.parties))))
    if task.cost is not None or data != Data():
        if network.inputs:
            rows.append(("input states", _states(data.inputs, task.samples.inputs)))
        if (cases := task.samples.case_data) is not None:
            which = "the exact average over unitaries" if data.has_haar_slots else counted(len(cases), "case")
            rows.append(("cases", f"{which}, for {_names([*cases.slots, *cases.values])}"))
        if task.wanted is not None:
            rows.append(("targets", _states(data.targets, task.wanted)))
        if data.weights is not None:
            rows.append(("weights", "one for each input"))
    if task.cost is not None:
        costs = (task.cost, *task.cost.extra)
        rows += [("plus" if index else "cost", text) for index, cost in enumerate(costs) if (text := _cost(cost))]
        rows += [("subject to", condition) for cost in costs for condition in cost.subject_to]
    return rows


def _names(names: Sequence[str]) -> str:
    text = listed((shortened(name, 40) for name in names), _LISTED)
    return f"{text} ({len(names):,})" if len(names) > _LISTED else text


def _states(written: StateSet, states: States) -> str:
    match written:
        case None:
            return "the inputs themselves"
        case str():
            return _FAMILIES.get(written) or shortened(written, 40)
        case tuple() if all(isinstance(each, str) for each in written):
            return _names(written)
        case {"random": count, "seed": seed}:
            return f"{counted(count, 'random state')} (seed {seed})"
        case {"copies": count}:
            return f"the input, {counted(count, 'time')}"
        case {"gate": gate}:
            return f"the input after the gate {gate}"
        case {"slot": name}:
            return f"the input after {_MAPS[written.get('map', 'same')]}{name}"
        case {"channel": _}:
            return "the input after a given channel"
        case {"matrix": _}:
            return "the input after a given unitary"
    if isinstance(written, Mapping) and written.get("layout") == "bits":
        return counted(len(states), "basis state")
    return counted(len(states), "pure state" if states.pure else "mixed state")


def _cost(cost: Cost) -> str:
    """A cost in words; empty for a formula that only adds constraints."""
    keys = cost.to_table()
    text = f"−({keys['maximize']})" if "maximize" in keys else keys.get("minimize", _COSTS.get(cost.kind, cost.kind))
    if not text:
        return ""
    if cost.weight != 1:
        text = f"{cost.weight:g} × {text}"
    if cost.wires:
        text += f" of {_names(cost.wires)}"
    if cost.after:
        text += f" after {cost.after}"
    return ", ".join([text, *(detail.format(keys[key]) for key, detail in _DETAILS.items() if key in keys)])
