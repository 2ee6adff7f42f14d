"""Where a model's wires are on a device."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec

from qneuron.errors import QneuronError
from qneuron.network.network import Network
from qneuron.network.noise import Noise
from qneuron.spec import Name, Natural, Spec


class Placement(Spec, frozen=True, kw_only=True):
    """What makes a network of native gates a circuit on physical qubits.

    Attributes:
        device: The device's name.
        qubits: How many qubits it has. With parties, each has a device, and these are numbered one after another.
        wires: The physical qubit of each wire. Any other wire is a bit, which a CNOT onto it measures into.
        gates: The native gates that the network uses.
        noise: The indices of the ops that are the device's own noise, which an export leaves out.
    """

    device: str
    qubits: Annotated[int, msgspec.Meta(ge=1, le=1 << 16)]
    wires: Mapping[Name, Natural]
    gates: Sequence[Name]
    noise: Sequence[Natural]

    def check(self, network: Network) -> None:
        """Refuse a network that this does not place."""
        numbers, ops = set(self.wires.values()), network.ops
        fits = len(numbers) == len(self.wires) and all(number < self.qubits for number in numbers)
        noisy = all(index < len(ops) and isinstance(ops[index], Noise) for index in self.noise)
        if not fits or not noisy or not self.wires.keys() >= {*network.inputs, *network.outputs}:
            raise QneuronError("its placement on a device does not match its network. Run simplify --hardware again.")
