"""The photonic formats of `qneuron export`."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from qneuron.errors import counted, listed
from qneuron.files import write_text
from qneuron.tasks.model import Model

if TYPE_CHECKING:
    from qneuron.photonics.layout import Layout

TARGETS = ("perceval", "parts", "drawing")

_Command = TypeVar("_Command", bound=Callable[..., Any])
_OPTICS = click.option(
    "--optics",
    type=click.Choice(["mesh", "module"]),
    default="mesh",
    show_default=True,
    help="Optics: a Clements mesh, or the neuron module of Wan et al.",
)
_SPLITTERS = click.option(
    "--splitters",
    type=click.Choice(["variable", "mach-zehnder"]),
    default="variable",
    show_default=True,
    help="Optics: how each adjustable beam splitter is made.",
)


def options(command: _Command) -> _Command:
    """Add the options that `write` takes."""
    return _OPTICS(_SPLITTERS(command))


def write(model: Model, target: str, output: str, **options: Any) -> tuple[dict[str, Any], str]:
    """Write one of `TARGETS`. Gives the result for `--json`, and as text."""
    from qneuron.photonics.compile import to_optics

    save = _saver(target, output)
    layout = to_optics(model, **options)
    save(layout)
    return _result(layout) | {"file": output}, _text(layout, output)


def _saver(target: str, output: str) -> Callable[["Layout"], None]:
    """What writes the file. A missing library or a wrong suffix fails here, before the work."""
    if target == "perceval":
        from qneuron.photonics.perceval import write_perceval

        return lambda layout: write_perceval(layout, output)
    if target == "drawing":
        from qneuron.viz.figures import check_picture, save_figure
        from qneuron.viz.optics import draw_optics

        check_picture(output)
        return lambda layout: save_figure(draw_optics(layout), output)
    return lambda layout: write_text(output, layout.to_csv())


def _result(layout: "Layout") -> dict[str, Any]:
    keys = ("optics", "inputs", "outputs", "dims", "modes", "paths", "polarised", "entries", "exits")
    accept = [condition._asdict() for condition in layout.accept]
    return {key: getattr(layout, key) for key in keys} | {"accept": accept, "parts": _counts(layout)}


def _text(layout: "Layout", output: str) -> str:
    from qneuron.viz.summary import placed, table

    network, qubits = layout.network, len(layout.dims)
    polarisation = f", qubit {qubits - 1} the polarisation" * layout.polarised
    rows = [
        ("saved", output),
        (layout.optics, listed(counted(count, kind) for kind, count in _counts(layout).items())),
        ("modes", f"{layout.modes}: the basis index of {counted(qubits, 'qubit')}, qubit 0 highest{polarisation}"),
        ("inputs", f"{placed(network.inputs, layout.inputs) or 'none'}; other qubits start at 0"),
        ("outputs", f"{placed(network.outputs, layout.outputs)}; add up the counts over other qubits"),
    ]
    rows += [
        ("keep", f"{' or '.join(outcomes)} on qubit{'s' * (len(kept) > 1)} {listed(kept)}")
        for kept, outcomes in layout.accept
    ]
    return table(rows)


def _counts(layout: "Layout") -> dict[str, int]:
    return dict(Counter(part.kind for part in layout.parts).most_common())
