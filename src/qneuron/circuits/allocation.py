"""Which qubit each wire is on, and which bit holds each result, while a circuit is written."""

from collections.abc import Iterable, Sequence

from qneuron.circuits.instructions import Instruction, Measurement, QubitReset


class QubitAllocator:
    """Hands out qubits in |0⟩. A reset that this takes is added to `steps`."""

    def __init__(self, wires: Sequence[str], steps: list[Instruction]) -> None:
        self.of = {wire: qubit for qubit, wire in enumerate(wires)}
        self.count = len(wires)
        self._steps = steps
        self._clean: list[int] = []
        self._spent: list[int] = []

    def numbers(self, wires: Iterable[str]) -> tuple[int, ...]:
        """The qubit of each wire. A wire that has none yet takes one."""
        return tuple(self.of[wire] if wire in self.of else self.of.setdefault(wire, self.take()) for wire in wires)

    def take(self) -> int:
        """A qubit that was given back, or else a new one."""
        if self._clean:
            return self._clean.pop()
        if self._spent:
            self._steps.append(QubitReset(self._spent[-1]))
            return self._spent.pop()
        self.count += 1
        return self.count - 1

    def give_back(self, qubits: Sequence[int], clean: bool) -> None:
        """Offer qubits for later use. They are `clean` if they are in |0⟩ in every accepted run."""
        (self._clean if clean else self._spent).extend(reversed(qubits))


class BitAllocator:
    """Hands out bits, and groups those that one condition reads. A measurement that this takes is added to `steps`."""

    def __init__(self, steps: list[Instruction]) -> None:
        self.of: dict[int, int] = {}
        """The bit that holds the present value of each measured qubit."""
        self.count = 0
        self._steps = steps
        self._groups: dict[int, range] = {}
        self._flags: dict[object, int] = {}

    def take(self) -> int:
        """A new bit."""
        self.count += 1
        return self.count - 1

    def flag(self, purpose: object) -> int:
        """The one bit that serves a purpose throughout."""
        if purpose not in self._flags:
            self._flags[purpose] = self.take()
        return self._flags[purpose]

    def measure(self, qubit: int) -> None:
        """Measure a qubit into a new bit."""
        self.of[qubit] = self.take()
        self._steps.append(Measurement(qubit, self.of[qubit]))

    def measure_once(self, qubits: Iterable[int]) -> None:
        """Measure those of some qubits whose present value is in no bit."""
        for qubit in qubits:
            if qubit not in self.of:
                self.measure(qubit)

    def group(self, bits: Sequence[int]) -> range:
        """Make some bits one register. That is empty if they are not consecutive, or some are in another."""
        group = range(min(bits), max(bits) + 1)
        if len(bits) > 1:
            if len(group) > len(bits) or any(self._groups.get(bit, group) != group for bit in bits):
                return range(0)
            self._groups |= dict.fromkeys(group, group)
        return group

    def register(self, qubits: Sequence[int]) -> range:
        """A register of just the values of some measured qubits. They are measured again if their bits make none."""
        return self.group([self.of[qubit] for qubit in qubits]) or self.new_register(qubits)

    def new_register(self, qubits: Sequence[int]) -> range:
        """Measure some qubits into a register of their own."""
        group = range(self.count, self.count + len(qubits))
        for qubit in qubits:
            self.measure(qubit)
        self._groups |= dict.fromkeys(group, group)
        return group

    def registers(self, readout: range) -> dict[str, range]:
        """Every bit in order, by register: the groups and the runs of bits between them, with `readout` as "out"."""
        ends = sorted({0, self.count, *(end for group in self._groups.values() for end in (group.start, group.stop))})
        inner = [bits for bits in map(range, ends, ends[1:]) if bits != readout]
        names = {f"c{number}" if len(inner) > 1 else "c": bits for number, bits in enumerate(inner)}
        return names | ({"out": readout} if readout else {})
