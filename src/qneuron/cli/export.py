"""`qneuron export`."""

import click

from qneuron.cli.common import check_output, emit, json_option, open_model
from qneuron.errors import listed
from qneuron.export.arrays import to_arrays, write_npz


@click.command("export")
@click.argument("model")
@click.option("--to", "target", type=click.Choice(["npz"]), required=True, help="The format.")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write.")
@json_option
def command(model: str, target: str, output: str, as_json: bool) -> None:
    """Write a model for another tool."""
    check_output(output, model)
    trained = open_model(model)
    arrays, network = to_arrays(trained), trained.network
    write_npz(output, arrays)
    numbers = {wire: number for number, wire in enumerate(network.wires)}
    result = {key: [numbers[wire] for wire in getattr(network, key)] for key in ("inputs", "outputs")}
    emit(as_json, lambda: result | {"file": output}, lambda: f"saved {output}: {listed(arrays)}")
