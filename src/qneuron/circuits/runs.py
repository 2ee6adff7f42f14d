"""Many runs of a circuit side by side.

A qubit is an axis of the amplitudes only while some later step needs its coherence. Otherwise it is one bit a run: a
measurement in Z commutes with every use as a control, so taking it early changes no outcome. The work then follows the
circuit's width, and a feedforward net of rus neurons needs only a target and its ancillas at any time.
"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from qneuron.circuits.gate import Gate, apply
from qneuron.circuits.steps import Block, Channel, If, Keep, Loop, Measure, Reset, Step
from qneuron.quantum.linalg import Array


class Runs:
    """The classical record of each run, and amplitudes with an axis for each `live` qubit and one for the run."""

    def __init__(self, count: int, qubits: int, bits: int, rng: np.random.Generator) -> None:
        self.values = np.zeros((qubits, count), bool)
        """The value of each qubit that is not live."""
        self.bits = np.zeros((bits, count), bool)
        self.kept = np.ones(count, bool)
        self.attempts, self.gates = np.zeros((2, count), int)
        self.live: list[int] = []
        self._amplitudes: Array = np.ones(count, complex)
        self._rng = rng

    def load(self, qubits: Sequence[int], states: Array, rows: Array) -> None:
        """Put qubits in the kets (sample, d) or density matrices (sample, d, d) of each run's sample."""
        if states.ndim == 3:
            chances, vectors = np.linalg.eigh(states)
            kets = vectors[rows, :, self._draw(chances[rows].T.clip(min=0))].T
        else:
            kets = states[rows].T
        self._join(qubits, kets)

    def wake(self, qubits: Iterable[int]) -> None:
        """Make qubits live."""
        for qubit in qubits:
            if qubit not in self.live:
                self._join([qubit], np.array([~self.values[qubit], self.values[qubit]]))

    def settle(self, qubits: Iterable[int]) -> None:
        """Measure live qubits, and keep only their values."""
        for qubit in sorted(qubits):
            self.values[qubit] = self._collapse(self._amplitudes, qubit)
            self._amplitudes = self._amplitudes.sum(self.live.index(qubit))
            self.live.remove(qubit)

    def run(self, step: Step) -> None:
        """Take a step in every run. The qubits that it turns must be live."""
        self._run([step], self._amplitudes, slice(None))

    def _run(self, steps: Sequence[Step], amplitudes: Array, rows: Array | slice) -> None:
        """Take steps in some of the runs, whose amplitudes these are."""
        for step in steps:
            match step:
                case Gate():
                    self._turn(amplitudes, rows, step.matrix, step.targets, dict.fromkeys(step.controls, 1))
                    self.gates[rows] += self.kept[rows]
                case Block((stack, controls, targets)):
                    for matrix, values in zip(stack, itertools.product((0, 1), repeat=len(controls)), strict=True):
                        self._turn(amplitudes, rows, matrix, targets, dict(zip(controls, values, strict=True)))
                    self.gates[rows] += self.kept[rows]
                case Channel(kraus, qubits):
                    self._jump(amplitudes, kraus, qubits)
                case Measure(qubit, bit, ends_attempt):
                    live = qubit in self.live
                    self.bits[bit, rows] = self._collapse(amplitudes, qubit) if live else self.values[qubit, rows]
                    self.attempts[rows] += self.kept[rows] & ends_attempt
                case Reset(qubit):
                    self.values[qubit, rows] = False
                case Keep(bits, outcomes):
                    wanted = np.array([[digit == "1" for digit in outcome] for outcome in outcomes])
                    self.kept[rows] &= (self.bits[list(bits)][:, rows] == wanted[..., None]).all(1).any(0)
                case If(bits, value, body):
                    places = (self.bits[bit, rows] == value >> place & 1 for place, bit in enumerate(bits))
                    self._within(body, amplitudes, rows, np.logical_and.reduce(list(places)))
                case Loop(bit, most, body):
                    for _ in itertools.count() if most is None else range(most):
                        if not self._within(body, amplitudes, rows, self.bits[bit, rows] & self.kept[rows]):
                            break

    def _within(self, body: Sequence[Step], amplitudes: Array, rows: Array | slice, chosen: Array) -> bool:
        """Take steps in the chosen runs, and say whether there were any."""
        places = np.flatnonzero(chosen)
        if len(places):
            part = amplitudes.take(places, -1)
            self._run(body, part, places if isinstance(rows, slice) else rows[places])
            amplitudes[..., places] = part
        return bool(len(places))

    def _turn(
        self, amplitudes: Array, rows: Array | slice, matrix: Array, targets: Sequence[int], controls: dict[int, int]
    ) -> None:
        given, where = {}, True
        for qubit, value in controls.items():
            if qubit in self.live:
                given[self.live.index(qubit)] = value
            else:
                where &= self.values[qubit, rows] == value
        apply(amplitudes, matrix, [self.live.index(qubit) for qubit in targets], given, where)

    def _collapse(self, amplitudes: Array, qubit: int) -> Array:
        halves = amplitudes.reshape(1 << self.live.index(qubit), 2, -1, amplitudes.shape[-1])
        chances = (halves.real**2 + halves.imag**2).sum((0, 2))
        ones = self._draw(chances) == 1
        halves *= (np.array([~ones, ones]) / np.sqrt(np.where(ones, chances[1], chances[0])))[:, None]
        return ones

    def _jump(self, amplitudes: Array, kraus: Array, qubits: Sequence[int]) -> None:
        """Apply one Kraus operator in each run, drawn by its chance there."""
        front = np.moveaxis(amplitudes, [self.live.index(qubit) for qubit in qubits], range(len(qubits)))
        kets, count = front.reshape(len(kraus[0]), -1), amplitudes.shape[-1]
        chances = np.array([(np.abs(operator @ kets) ** 2).reshape(-1, count).sum(0) for operator in kraus])
        drawn = self._draw(chances)
        for number in np.unique(drawn):
            apply(front, kraus[number], range(len(qubits)), {}, drawn == number)
        amplitudes /= np.sqrt(chances[drawn, np.arange(count)])

    def _join(self, qubits: Sequence[int], kets: Array) -> None:
        self.live += qubits
        joined = np.multiply(self._amplitudes[..., None, :], kets, order="C")  # Steps change reshaped views in place.
        self._amplitudes = joined.reshape(*[2] * len(self.live), -1)

    def _draw(self, chances: Array) -> Array:
        """One row for each column of chances."""
        totals = chances.cumsum(0)
        return (totals[:-1] <= self._rng.random(totals.shape[1]) * totals[-1]).sum(0)
