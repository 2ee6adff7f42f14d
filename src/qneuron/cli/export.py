"""`qneuron export`."""

from typing import Any

import click
from click.core import ParameterSource

from qneuron.cli import export_circuits, export_optics
from qneuron.cli.common import emit, json_option, open_model
from qneuron.errors import QneuronError, listed
from qneuron.export.arrays import to_arrays, write_npz
from qneuron.files import claim
from qneuron.tasks.model import Model


def _write_arrays(model: Model, target: str, output: str) -> tuple[dict[str, Any], str]:
    arrays, network = to_arrays(model), model.network
    write_npz(output, arrays)
    numbers = {wire: number for number, wire in enumerate(network.wires)}
    result = {key: [numbers[wire] for wire in getattr(network, key)] for key in ("inputs", "outputs")}
    return result | {"file": output}, f"saved {output}: {listed(arrays) or 'nothing, since no op has a name'}"


_CIRCUIT = ("measure", "reuse", "flat")
_FORMATS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "qasm3": (export_circuits.write, _CIRCUIT),
    "qiskit": (export_circuits.write, (*_CIRCUIT, "matrices")),
    "pennylane": (export_circuits.write, _CIRCUIT),
    "npz": (_write_arrays, ()),
    **dict.fromkeys(export_optics.TARGETS, (export_optics.write, ("optics", "splitters"))),
}
"""Each format's writer, and the options that it takes."""


@click.command("export")
@click.argument("model")
@click.option("--to", "target", type=click.Choice(list(_FORMATS)), required=True, help="The format.")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write.")
@click.option("--measure", is_flag=True, help="Circuits: end by measuring the outputs.")
@click.option("--reuse", is_flag=True, help="Circuits: reset the qubits of discarded wires and use them again.")
@click.option("--flat", is_flag=True, help="Circuits: no loops; each rus neuron gets one post-selected attempt.")
@click.option("--matrices", is_flag=True, help="Qiskit: keep each unitary as one matrix, in place of its gates.")
@export_optics.options
@json_option
@click.pass_context
def command(context: click.Context, /, model: str, target: str, output: str, as_json: bool, **options: Any) -> None:
    """Write a model for another tool.

    qasm3 is OpenQASM 3 text, qiskit a QPY file, pennylane a Python file, and npz each op's matrix. The photonic
    formats are perceval, parts (a list with settings, as CSV) and drawing.
    """
    write, taken = _FORMATS[target]
    for option in context.command.params:
        name = str(option.name)
        if name in options and name not in taken and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            formats = listed(other for other, (_, names) in _FORMATS.items() if name in names)
            raise QneuronError(f"{option.opts[-1]} does not apply to {target}, only to {formats}. Leave it out.")
    claim(output)
    result, text = write(open_model(model), target, output, **{name: options[name] for name in taken})
    emit(as_json, lambda: result, lambda: text)
