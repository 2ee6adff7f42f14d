"""A layout as a Perceval circuit, and its file."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qneuron.errors import require
from qneuron.files import PathLike, write_text
from qneuron.photonics.layout import Layout
from qneuron.photonics.parts import Kind

perceval = require("perceval", "perceval")

_COMPONENTS: dict[Kind, Callable[[float], Any]] = {
    "phase shifter": perceval.PS,
    "splitter": perceval.BS.Ry,
    "coupler": perceval.BS.Rx,
    "retarder": lambda angle: perceval.WP(angle / 2, 0),  # It takes half the retardance.
    "rotator": lambda angle: perceval.PR(-angle),  # It turns the other way.
    "half-wave plate": lambda _: perceval.HWP(math.pi / 4),
    "polarising splitter": lambda _: perceval.PBS(),
}


def to_perceval(layout: Layout) -> Any:
    """A `Circuit` with a mode for each path; or, if runs are dropped, an `Experiment` that post-selects."""
    name = f"{layout.optics}: input qubits {list(layout.inputs)}, output qubits {list(layout.outputs)}"
    circuit = perceval.Circuit(layout.paths, name)
    for kind, paths, angle, _ in layout.parts:
        first, gap = min(paths), max(paths) - min(paths)
        steps = [(first, _COMPONENTS[kind](angle))]
        if paths not in ((first,), (first, first + 1)):  # Components take neighbouring paths, so cross over and back.
            order = [path - first for path in paths] + list(range(1, gap))
            steps = [(first, perceval.PERM(np.argsort(order).tolist())), *steps, (first, perceval.PERM(order))]
        for step in steps:
            circuit.add(*step)
    if layout.kept.all():
        return circuit
    experiment = perceval.Experiment(circuit, name=name)
    experiment.set_postselection(perceval.PostSelect(f"{np.flatnonzero(~layout.kept).tolist()} == 0"))
    return experiment


def write_perceval(layout: Layout, path: PathLike) -> None:
    """Write the file that `perceval.serialization.deserialize_file` reads."""
    serialization = require("perceval.serialization", "perceval")
    write_text(path, json.dumps(serialization.serialize(to_perceval(layout))))
