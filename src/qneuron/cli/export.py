"""`qneuron export`."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from qneuron.circuits.circuit import Circuit
from qneuron.circuits.compile import CircuitOptions, to_circuit
from qneuron.cli.common import emit, json_option, set_option
from qneuron.errors import QneuronError, counted, listed, printable, require
from qneuron.export.arrays import to_arrays, write_npz
from qneuron.export.listing import acceptance_rules, bit_names
from qneuron.export.pennylane import pennylane_text
from qneuron.export.qasm import qasm_text
from qneuron.export.qiskit import write_qpy
from qneuron.export.quantikz import quantikz_text
from qneuron.export.stim import stim_text
from qneuron.files import claim, write_text
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import model_of
from qneuron.viz.summary import SummaryRows, number, score_rows, table

_Written = tuple[dict[str, Any], SummaryRows]
"""What a user of the file must know, for JSON and as text."""

_TEXTS: dict[str, Callable[[Circuit], str]] = {"qasm3": qasm_text, "pennylane": pennylane_text, "stim": stim_text}


def _write_circuit(model: Model, target: str, output: str, matrices: bool = False, **options: Any) -> _Written:
    circuit = to_circuit(model, **options)
    if target == "qiskit":
        write_qpy(output, circuit, matrices)
    elif target == "quantikz":
        write_text(output, quantikz_text(circuit, matrices))
    else:
        write_text(output, _TEXTS[target](circuit))
    has_own_gates = matrices or target in ("pennylane", "stim")
    counts = {"qubits": circuit.qubits} if has_own_gates else msgspec.structs.asdict(circuit.counts)
    sizes = {key: counted(count, key[:-1]) for key, count in counts.items() if count}
    if sizes.pop("cnots", None):
        sizes["gates"] += f" (worth {counted(counts['cnots'], 'CNOT')})"
    rows = [("saved", f"{output}: {', '.join(sizes.values())}")]
    for title, wires in (("inputs", circuit.input_wires), ("outputs", circuit.output_wires)):
        if wires:
            rows.append((title, _located(wires)))
    names = [f"m{bit}" for bit in range(circuit.bits)] if target == "stim" else bit_names(circuit)
    if bits := circuit.registers.get("out"):
        rows.append(("readout", listed(names[bits.start : bits.stop])))
    rows += [("accept", f"the runs in which {rule}") for rule in acceptance_rules(circuit, names)]
    scores, score_lines = _flat_scores(circuit.model) if options["flat"] else ({}, [])
    left_out = circuit.omitted + circuit.noise if target == "qasm3" else circuit.omitted
    return {**circuit.layout, **counts, "left_out": left_out, **scores}, rows + score_lines


def _flat_scores(model: Model) -> _Written:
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


def _write_arrays(model: Model, target: str, output: str) -> _Written:
    arrays, network = to_arrays(model), model.network
    write_npz(output, arrays)
    numbers = {wire: number for number, wire in enumerate(network.wires)}
    result = {key: [numbers[wire] for wire in getattr(network, key)] for key in ("inputs", "outputs")}
    return result, [("saved", f"{output}: {listed(map(printable, arrays)) or 'nothing, since no op has a name'}")]


def _write_optics(model: Model, target: str, output: str, **options: Any) -> _Written:
    from qneuron.photonics.compile import to_optics
    from qneuron.photonics.perceval import write_perceval

    if target == "perceval":
        require("perceval", "perceval")
        write_perceval((layout := to_optics(model, **options)).to_perceval(), output)
    elif target == "drawing":
        from qneuron.viz.figures import check_picture, save_figure
        from qneuron.viz.optics import draw_optics

        check_picture(output)
        save_figure(draw_optics(layout := to_optics(model, **options)), output)
    else:
        write_text(output, (layout := to_optics(model, **options)).to_csv())
    network, parts = layout.network, dict(Counter(part.kind for part in layout.parts).most_common())
    modes = f"{layout.modes}: the basis index of {counted(len(layout.dims), 'qubit')}, qubit 0 highest"
    if layout.polarised:
        modes += f", qubit {len(layout.dims) - 1} the polarisation"
    inputs, outputs = (
        _located({wire: [qubit] for wire, qubit in zip(wires, qubits, strict=True)})
        for wires, qubits in ((network.inputs, layout.inputs), (network.outputs, layout.outputs))
    )
    rows = [
        ("saved", output),
        (layout.optics, listed(counted(count, kind) for kind, count in parts.items())),
        ("modes", modes),
        ("inputs", f"{inputs or 'none'}; other qubits start at 0"),
        ("outputs", f"{outputs}; add up the counts over other qubits"),
        *(("accept", f"{' or '.join(outcomes)} on {_qubits(qubits)}") for qubits, outcomes in layout.accept),
    ]
    keys = ("optics", "inputs", "outputs", "dims", "modes", "paths", "polarised", "entries", "exits")
    accept = [rule._asdict() for rule in layout.accept]
    return {key: getattr(layout, key) for key in keys} | {"accept": accept, "parts": parts}, rows


def _located(wires: Mapping[str, Sequence[int]]) -> str:
    return listed(f"{printable(wire)} on {_qubits(qubits)}" for wire, qubits in wires.items())


def _qubits(qubits: Sequence[int]) -> str:
    return f"qubit {qubits[0]}" if len(qubits) == 1 else f"qubits {' '.join(map(str, qubits))}"


_CIRCUIT = tuple(CircuitOptions.__annotations__)
_FORMATS: dict[str, tuple[Callable[..., _Written], tuple[str, ...]]] = {
    "qasm3": (_write_circuit, _CIRCUIT),
    "qiskit": (_write_circuit, (*_CIRCUIT, "matrices")),
    "pennylane": (_write_circuit, _CIRCUIT),
    "stim": (_write_circuit, _CIRCUIT),
    "quantikz": (_write_circuit, (*_CIRCUIT, "matrices")),
    "npz": (_write_arrays, ()),
    **dict.fromkeys(("perceval", "parts", "drawing"), (_write_optics, ("optics", "splitters", "case"))),
}
"""Each format's writer, and the options that it takes."""


def _negated(context: click.Context, option: click.Parameter, value: bool) -> bool:
    return not value


@click.command("export")
@click.argument("model")
@click.option("--to", "target", type=click.Choice(list(_FORMATS)), required=True, help="The format.")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write.")
@click.option("--measure", is_flag=True, help="Circuits: end by measuring the outputs.")
@click.option("--reuse", is_flag=True, help="Circuits: reset the qubits of discarded wires and use them again.")
@click.option("--flat", is_flag=True, help="Circuits: no loops; each rus neuron gets one post-selected attempt.")
@click.option("--no-noise", "noise", is_flag=True, callback=_negated, help="Circuits: leave out the noise ops.")
@click.option("--protocol-only", is_flag=True, help="Circuits: take the states of the prepare ops as inputs.")
@click.option("--case", type=int, help="Circuits, optics: fill slots and parameters from this case, counted from 0.")
@click.option("--matrices", is_flag=True, help="Qiskit, quantikz: keep each unitary whole, in place of its gates.")
@click.option(
    "--optics",
    type=click.Choice(["mesh", "module"]),
    default="mesh",
    show_default=True,
    help="Optics: a Clements mesh, or the neuron module of Wan et al.",
)
@click.option(
    "--splitters",
    type=click.Choice(["variable", "mach-zehnder"]),
    default="variable",
    show_default=True,
    help="Optics: how each adjustable beam splitter is made.",
)
@set_option
@json_option
@click.pass_context
def command(
    context: click.Context,
    /,
    model: str,
    target: str,
    output: str,
    params: dict[str, str],
    as_json: bool,
    **options: Any,
) -> None:
    """Write a model for another tool.

    qasm3 is OpenQASM 3 text, qiskit a QPY file, pennylane a Python file, stim a Clifford circuit, quantikz a LaTeX
    drawing, and npz each op's matrix. The photonic formats are perceval, parts (a list with settings, as CSV) and
    drawing.
    """
    write, taken = _FORMATS[target]
    for option in context.command.params:
        name = str(option.name)
        if name in options and name not in taken and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            formats = listed(other for other, (_, names) in _FORMATS.items() if name in names)
            raise QneuronError(f"{option.opts[-1]} does not apply to {target}, only to {formats}. Leave it out.")
    claim(output)
    result, rows = write(model_of(model, params), target, output, **{name: options[name] for name in taken})
    emit(as_json, lambda: {"file": output, **result}, lambda: table(rows))
