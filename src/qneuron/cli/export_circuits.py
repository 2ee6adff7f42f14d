"""The circuit formats of `qneuron export`."""

import warnings
from typing import Any

import msgspec

from qneuron.circuits.circuit import Circuit
from qneuron.circuits.compile import to_circuit
from qneuron.errors import QneuronError, counted, listed
from qneuron.export.listing import bit_names, keep_rules
from qneuron.export.pennylane import pennylane_text
from qneuron.export.qasm import qasm_text
from qneuron.export.qiskit import write_qpy
from qneuron.files import write_text
from qneuron.tasks.model import Model
from qneuron.viz.summary import Rows, number, placed, score_rows, table


def write(
    model: Model, target: str, output: str, matrices: bool = False, **options: bool
) -> tuple[dict[str, Any], str]:
    """Write a model's circuit. Gives what a user of the file must know, for JSON and as text."""
    circuit = to_circuit(model, **options)
    if target == "qiskit":
        write_qpy(output, circuit, matrices)
    else:
        write_text(output, (qasm_text if target == "qasm3" else pennylane_text)(circuit))
    counts = {"qubits": circuit.qubits} if matrices or target == "pennylane" else msgspec.structs.asdict(circuit.counts)
    sizes = {key: counted(count, key[:-1]) for key, count in counts.items() if count}
    if sizes.pop("cnots", None):
        sizes["gates"] += f" (worth {counted(counts['cnots'], 'CNOT')})"
    scores, score_lines = _flat_scores(circuit.model) if options["flat"] else ({}, [])
    left_out = circuit.noise if target == "qasm3" else ()
    result = {"file": output, **circuit.layout, **counts, "left_out": left_out, **scores}
    return result, table([("saved", f"{output}: {', '.join(sizes.values())}"), *_layout_rows(circuit), *score_lines])


def _layout_rows(circuit: Circuit) -> Rows:
    network, names = circuit.model.network, bit_names(circuit)
    ends = ("inputs", network.inputs, circuit.inputs), ("outputs", network.outputs, circuit.outputs)
    rows = [(title, placed(wires, qubits)) for title, wires, qubits in ends if wires]
    rows += [("readout", listed(names[bit] for bit in bits)) for bits in [circuit.registers.get("out")] if bits]
    return rows + [("keep", f"the runs in which {rule}") for rule in keep_rules(circuit)]


def _flat_scores(model: Model) -> tuple[dict[str, float | None], Rows]:
    """The flat profile is a model of its own, so it is scored anew, as far as its task has a cost and data."""
    task = model.task
    try:
        if task.cost is None:
            success = float(task.samples.sample_weights @ model.run().success)
            return {"cost": None, "fidelity": None, "success": success}, [("flat success", number(success))]
        scores = model.evaluate()
    except QneuronError as error:
        warnings.warn(f"the flat profile was written but not scored: {error}", stacklevel=1)
        return dict.fromkeys(("cost", "fidelity", "success")), []
    rows = [(f"flat {label}", text) for label, text in score_rows(task, scores, {})]
    return {"cost": scores.cost, "fidelity": scores.fidelity, "success": scores.success}, rows
