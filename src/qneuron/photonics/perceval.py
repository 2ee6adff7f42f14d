"""Optical parts as a Perceval circuit, and its file."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qneuron.errors import require
from qneuron.files import PathLike, write_text
from qneuron.photonics.parts import Kind, Part


def perceval_circuit(parts: Sequence[Part], paths: int, name: str, rejected: list[int]) -> Any:
    """A `Circuit` with a mode for each path; or, if any modes are `rejected`, an `Experiment` that post-selects."""
    perceval = require("perceval", "perceval")
    components: dict[Kind, Callable[[float], Any]] = {
        "phase shifter": perceval.PS,
        "splitter": perceval.BS.Ry,
        "coupler": perceval.BS.Rx,
        "retarder": lambda angle: perceval.WP(angle / 2, 0),  # It takes half the retardance.
        "rotator": lambda angle: perceval.PR(-angle),  # It rotates the other way.
        "half-wave plate": lambda _: perceval.HWP(math.pi / 4),
        "polarising splitter": lambda _: perceval.PBS(),
    }
    circuit = perceval.Circuit(paths, name)
    for part in parts:
        first, gap = min(part.paths), max(part.paths) - min(part.paths)
        row = [components[part.kind](part.angle)]
        if part.paths not in ((first,), (first, first + 1)):  # Components take neighbouring paths, so cross and return.
            order = [path - first for path in part.paths] + list(range(1, gap))
            row = [perceval.PERM(np.argsort(order).tolist()), *row, perceval.PERM(order)]
        for component in row:
            circuit.add(first, component)
    if not rejected:
        return circuit
    experiment = perceval.Experiment(circuit, name=name)
    experiment.set_postselection(perceval.PostSelect(f"{rejected} == 0"))
    return experiment


def write_perceval(circuit: Any, path: PathLike) -> None:
    """Write the file that `perceval.serialization.deserialize_file` reads."""
    serialization = require("perceval.serialization", "perceval")
    write_text(path, json.dumps(serialization.serialize(circuit)))
