"""`qneuron run`."""

import math
from collections import Counter
from typing import Any, Literal

import click
import numpy as np

from qneuron.cli.common import STATES_HELP, device_option, emit, json_option, set_option, states
from qneuron.errors import listed
from qneuron.export.arrays import write_npz
from qneuron.files import claim
from qneuron.quantum.labels import basis_label, digits_label
from qneuron.quantum.linalg import Array
from qneuron.spec import seed_or_new
from qneuron.tasks.outputs import Outputs
from qneuron.tasks.subjects import model_of
from qneuron.viz.summary import input_names, more_inputs, number, sample_names, table

_LISTED = 8
_PRINTED = 1 << 20  # Probabilities past which only the views that were asked for are printed.


@click.command("run")
@click.argument("model")
@click.option("--inputs", metavar="STATES", help=f"{STATES_HELP} Default: the task's own.")
@click.option("-o", "--output", metavar="OUT.npz", help="Write success, and rho or what is asked for below.")
@click.option("--kets", is_flag=True, help="Give the output kets, of shape (sample, d).")
@click.option("--marginals", is_flag=True, help="Give each output wire's density matrices.")
@click.option("--samples", type=int, metavar="SHOTS", help="Give measured outcomes, of shape (sample, shot, wire).")
@click.option("--seed", type=int, help="The seed for --samples. Default: drawn anew.")
@set_option
@device_option
@json_option
def command(
    model: str,
    inputs: str | None,
    output: str | None,
    kets: bool,
    marginals: bool,
    samples: int | None,
    seed: int | None,
    params: dict[str, str],
    device: Literal["cpu", "gpu"],
    as_json: bool,
) -> None:
    """Apply a model, or a task whose ops all have values, to some inputs."""
    claim(output)
    trained, given = model_of(model, params), states(inputs)
    outputs = trained.run(given, device=device)
    views: dict[str, Array] = {}
    if kets:
        views["kets"] = outputs.kets
    if marginals:
        views |= {f"marginal_{wire}": rho for wire, rho in outputs.marginals.items()}
    if samples is not None:
        seed = seed_or_new(seed)
        views |= {"samples": outputs.sample(samples, seed), "seed": np.array(seed)}
    if output is not None:
        write_npz(output, (views or {"rho": outputs.rho}) | {"success": outputs.success})
    narrow = not views or len(outputs) * math.prod(outputs.dims) <= _PRINTED

    def result() -> dict[str, Any]:
        probabilities = outputs.probabilities if narrow else None
        found = {"outputs": outputs.wires, "probabilities": probabilities, "success": outputs.success}
        return found | (views if output is None else {"file": output})

    if given is None:
        names = sample_names(trained.task)
    else:  # With cases, each input is run several times, so the samples are only numbered.
        names = input_names(given if trained.task.data.cases is None else None, len(outputs), trained.network)
    emit(as_json, result, lambda: _text(outputs, names, views) + ("" if output is None else f"\nsaved {output}"))


def _text(outputs: Outputs, names: list[str], views: dict[str, Array]) -> str:
    rows = [("input", f"outcomes on {listed(outputs.wires)}")]
    for row, name in enumerate(names):
        parts = _outcomes(outputs, views, row)
        shown = parts if len(parts) <= _LISTED else [*parts[:_LISTED], "..."]
        if outputs.success.min() < 1:
            shown.append(f"(success {number(outputs.success[row])})")
        rows.append((name, "  ".join(shown)))
    return table(rows) + more_inputs(len(outputs))


def _outcomes(outputs: Outputs, views: dict[str, Array], row: int) -> list[str]:
    """One input's counts, amplitudes, marginals or probabilities: the largest few, and one more if there is one."""
    if "samples" in views:
        counts = Counter(digits_label(digits, outputs.dims) for digits in views["samples"][row].tolist())
        return [f"{label}: {count:,}" for label, count in counts.most_common(_LISTED + 1)]
    if views and "kets" not in views:
        return [f"{wire}: {rho[row].diagonal().real.round(4).tolist()}" for wire, rho in outputs.marginals.items()]
    values = (views["kets"] if views else outputs.probabilities)[row].round(6) + 0
    indices = np.flatnonzero(values)
    if len(indices) > _LISTED:
        indices = indices[np.argsort(-np.abs(values[indices]), kind="stable")[: _LISTED + 1]]
    return [f"{basis_label(index, outputs.dims)}: {values[index]:g}" for index in indices.tolist()]
