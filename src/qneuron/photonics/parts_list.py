"""A layout as a table for a spreadsheet."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from qneuron.files import as_text
from qneuron.photonics.layout import Layout

_COLUMNS = ("part", "path", "second path", "polarisation", "angle", "adjustable", "for")


def to_csv(layout: Layout) -> str:
    """A row for each input mode, each part and each detector, in the order that light meets them."""
    network, text = layout.network, io.StringIO()
    table = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    table.writeheader()
    for state, mode in enumerate(layout.entries):
        table.writerow(_port(layout, "input", mode, _values(layout, network.inputs, state)))
    for part in layout.parts:
        paths = dict(zip(("path", "second path"), part.paths, strict=False))
        setting = {"angle": part.angle, "adjustable": "yes" if part.adjustable else "no"}
        table.writerow({"part": part.kind, **paths, **setting, "for": as_text(part.stage)})
    for mode, state in enumerate(layout.exits.argsort(axis=None) // layout.exits.shape[1]):
        reading = _values(layout, network.outputs, state) if layout.kept[mode] else "dropped"
        table.writerow(_port(layout, "detector", mode, reading))
    return text.getvalue()


def _port(layout: Layout, kind: str, mode: int, meaning: str) -> dict[str, object]:
    polarisation = "HV"[mode % 2] * layout.polarised
    return {"part": kind, "path": int(mode) >> layout.polarised, "polarisation": polarisation, "for": as_text(meaning)}


def _values(layout: Layout, wires: Sequence[str], state: int) -> str:
    digits = np.unravel_index(state, layout.network.dims_of(wires))
    return " ".join(f"{wire}={digit}" for wire, digit in zip(wires, digits, strict=True))
