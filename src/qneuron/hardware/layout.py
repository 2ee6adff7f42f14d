"""Which physical qubit each wire goes on: a beam search for the least estimated error."""

from collections.abc import Mapping, Sequence

import numpy as np

from qneuron.errors import QneuronError, counted
from qneuron.hardware.device import Device

_BEAM = 256


def best_qubits(
    device: Device,
    wires: Sequence[str],
    pairs: Mapping[tuple[str, str], float],
    readings: Mapping[str, float],
) -> dict[str, int]:
    """Qubits for some wires, given how many entangling gates each pair has, and how many readings each wire has."""
    if len(wires) > device.qubits:
        raise QneuronError(
            f"the model needs {counted(len(wires), 'qubit')} on one device, and {device.name} has {device.qubits}. "
            "Use a larger device, or reset wires and use them again."
        )
    index = {wire: number for number, wire in enumerate(wires)}
    gates = np.zeros((len(wires), len(wires)))
    for (first, second), count in pairs.items():
        gates[index[first], index[second]] += count
    gates += gates.T
    order: list[int] = []
    beams, errors = np.zeros((1, 0), int), np.zeros(1)
    while len(order) < len(wires):
        # The wire that is most tied to those already placed goes next.
        wire = max((n for n in index.values() if n not in order), key=lambda n: (gates[n, order].sum(), gates[n].sum()))
        own = device.single_qubit_errors + readings.get(wires[wire], 0) * np.asarray(device.readout)
        extended = errors[:, None] + own
        for column in np.flatnonzero(gates[wire, order]):
            extended += gates[wire, order[column]] * device.cz_errors[beams[:, column]]
        np.put_along_axis(extended, beams, np.inf, axis=1)
        best = np.argsort(extended, axis=None, kind="stable")[:_BEAM]
        best = best[np.isfinite(extended.flat[best])]
        if not len(best):
            raise QneuronError(
                f"the model needs {counted(len(wires), 'qubit')} that couplings join, and {device.name} has no such "
                "set. Use a device with more couplings."
            )
        rows, qubits = np.divmod(best, device.qubits)
        beams, errors = np.column_stack([beams[rows], qubits]), extended.flat[best]
        order.append(wire)
    return {wires[wire]: int(qubit) for wire, qubit in zip(order, beams[0], strict=True)}
