"""Running a circuit shot by shot, with its measurements, recoveries, loops and caps.

Many runs are taken side by side. A qubit is an axis of the amplitudes only while a later instruction needs its
coherence. Otherwise it is one bit a run: a measurement in Z commutes with every use as a control, so taking it early
changes no outcome. A feedforward net of rus neurons then needs only a target and its ancillas at any time.
"""

import itertools
import math
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from qneuron import limits
from qneuron.circuits.dilation import qubits_for
from qneuron.circuits.gate import StandardGate, apply, matrix_of
from qneuron.circuits.instructions import (
    Acceptance,
    Conditional,
    Instruction,
    KrausChannel,
    Measurement,
    QubitReset,
    RetryLoop,
    UnitaryBlock,
    changed,
    walk,
)
from qneuron.engine.cores import one_blas_thread
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.spec import Count, checked, seed_or_new

_BATCH = 1 << 20  # Amplitudes in the runs that are taken together.


class Shots(msgspec.Struct, frozen=True, eq=False):
    """What each run gave. The arrays have the shape (sample, shot), and `outcomes` a last axis for the output wires.

    `kept` marks the accepted runs; a rejected one has outcomes of −1. `attempts` counts those of the innermost loops of
    rus neurons, and `gates` the gates and blocks that were applied, each up to where the run was rejected.
    """

    outcomes: Array
    kept: Array
    attempts: Array
    gates: Array
    seed: int
    dims: tuple[int, ...]

    def __repr__(self) -> str:
        return f"<{self.kept.size:,} shots, {int(self.kept.sum()):,} kept, seed {self.seed}>"

    @property
    def success(self) -> Array:
        """The fraction of each sample's runs that was accepted."""
        return self.kept.mean(1)

    @property
    def probabilities(self) -> Array:
        """The fraction of the accepted runs that gave each basis state, in counting order, of shape (sample, d)."""
        samples, dim = len(self.outcomes), math.prod(self.dims)
        limits.require_memory(16 * samples * dim, "giving every probability", "Read the outcomes instead.")
        if not self.success.all():
            raise QneuronError(f"no run of input {self.success.argmin() + 1} was accepted. Take more shots.")
        indices = self.outcomes @ (dim // np.cumprod(self.dims)) + dim * np.arange(samples)[:, None]
        counts = np.bincount(indices[self.kept], minlength=samples * dim).reshape(samples, -1)
        return counts / counts.sum(1, keepdims=True)


class Sampler:
    """Runs instructions on `qubits` qubits and `bits` bits, from the qubits `inputs` to the qubits `outputs`."""

    def __init__(
        self, steps: Sequence[Instruction], qubits: int, bits: int, inputs: Sequence[int], outputs: Sequence[int]
    ) -> None:
        self._qubits, self._bits, self._inputs, self._outputs = qubits, bits, inputs, list(outputs)
        self._schedule: list[tuple[Instruction, list[int], set[int]]] = []
        """Each instruction, the qubits that it changes, and those of them whose coherence nothing later needs."""
        self._needed = set[int]()
        """The qubits whose coherence is needed at the start."""
        for step in reversed(steps):
            if isinstance(step, Measurement | QubitReset):
                self._needed.discard(step.qubit)
                self._schedule.append((step, [], set()))
            else:
                active = {qubit for inner in walk([step]) for qubit in changed(inner)}
                self._schedule.append((step, sorted(active), active - self._needed))
                self._needed |= active
        self._schedule.reverse()

    def shots(self, inputs: States, dims: tuple[int, ...], shots: int, seed: int | None) -> Shots:
        """Run `shots` times on each input. `dims` are those of the wires that the output qubits hold."""
        shots, seed = checked("shots", shots, Count), seed_or_new(seed)
        rng, total = np.random.default_rng(seed), shots * len(inputs)
        spans = [self._inputs[span.start : span.stop] for span in inputs.spans]
        dim = 1 << self._width(spans)
        limits.require_memory(96 * dim, "the amplitudes of one run", "Draw from the closed form: model.run().sample.")
        limits.require_memory(total * (40 + 3 * len(self._outputs)), "keeping these shots", "Take fewer.")
        batch, results = max(1, _BATCH // max(dim, (self._qubits + self._bits) >> 6)), []
        for start in range(0, total, batch):
            rows = np.arange(start, min(start + batch, total)) // shots
            runs = Trajectories(len(rows), self._qubits, self._bits, rng)
            with one_blas_thread:
                for factor, span in zip(inputs.factors, spans, strict=True):
                    runs.load(span, factor[rows[0] : rows[-1] + 1], rows - rows[0])
                    runs.retire(set(span) - self._needed)
                for step, active, done in self._schedule:
                    runs.activate(active)
                    runs.run(step)
                    runs.retire(done)
            outcomes = np.where(runs.accepted, _digits(runs.values[self._outputs], dims), -1).T
            results.append((outcomes, runs.accepted, runs.attempts, runs.gates))
        joined = map(np.concatenate, zip(*results, strict=True))
        outcomes, accepted, attempts, gates = (array.reshape(len(inputs), shots, *array.shape[1:]) for array in joined)
        return Shots(outcomes, accepted, attempts, gates, seed, dims)

    def _width(self, spans: Sequence[Sequence[int]]) -> int:
        """The most qubits that are coherent at once."""
        most, coherent = 0, set[int]()
        entering = [(span, set(span) - self._needed) for span in spans]
        for active, done in (*entering, *(stage[1:] for stage in self._schedule)):
            coherent.update(active)
            most = max(most, len(coherent))
            coherent -= done
        return most


def _digits(bits: Array, dims: Sequence[int]) -> Array:
    """The values (wire, run) of wires that are held in binary on qubits (qubit, run)."""
    digits, rows = np.zeros((len(dims), bits.shape[1]), np.min_scalar_type(-max(dims))), iter(bits)
    for digit, dim in zip(digits, dims, strict=True):
        for _ in range(qubits_for(dim)):
            digit[:] = 2 * digit + next(rows)
    return digits


class Trajectories:
    """The classical record of each run, and amplitudes with an axis for each `coherent` qubit and one for the run."""

    def __init__(self, count: int, qubits: int, bits: int, rng: np.random.Generator) -> None:
        self.values = np.zeros((qubits, count), bool)
        """The value of each qubit that is not coherent."""
        self.bits = np.zeros((bits, count), bool)
        self.accepted = np.ones(count, bool)
        self.attempts, self.gates = np.zeros((2, count), int)
        self.coherent: list[int] = []
        self._amplitudes: Array = np.ones(count, complex)
        self._rng = rng

    def load(self, qubits: Sequence[int], states: Array, rows: Array) -> None:
        """Put qubits in the kets (sample, d) or density matrices (sample, d, d) of each run's sample."""
        if states.ndim == 3:
            probabilities, vectors = np.linalg.eigh(states)
            kets = vectors[rows, :, self._draw(probabilities[rows].T.clip(min=0))].T
        else:
            kets = states[rows].T
        self._join(qubits, kets)

    def activate(self, qubits: Iterable[int]) -> None:
        """Make qubits coherent."""
        for qubit in qubits:
            if qubit not in self.coherent:
                self._join([qubit], np.array([~self.values[qubit], self.values[qubit]]))

    def retire(self, qubits: Iterable[int]) -> None:
        """Measure coherent qubits, and keep only their values."""
        for qubit in sorted(qubits):
            self.values[qubit] = self._collapse(self._amplitudes, qubit)
            self._amplitudes = self._amplitudes.sum(self.coherent.index(qubit))
            self.coherent.remove(qubit)

    def run(self, step: Instruction) -> None:
        """Take a step in every run. The qubits that it changes must be coherent."""
        self._run([step], self._amplitudes, slice(None))

    def _run(self, steps: Sequence[Instruction], amplitudes: Array, rows: Array | slice) -> None:
        """Take steps in some of the runs, whose amplitudes these are."""
        for step in steps:
            match step:
                case StandardGate():
                    self._apply(amplitudes, rows, step.matrix, step.targets, dict.fromkeys(step.controls, 1))
                    self.gates[rows] += self.accepted[rows]
                case UnitaryBlock((stack, controls, targets)):
                    for matrix, values in zip(stack, itertools.product((0, 1), repeat=len(controls)), strict=True):
                        self._apply(amplitudes, rows, matrix, targets, dict(zip(controls, values, strict=True)))
                    self.gates[rows] += self.accepted[rows]
                case KrausChannel(kraus, qubits):
                    self._jump(amplitudes, kraus, qubits)
                case Measurement(qubit, bit, ends_attempt):
                    coherent = qubit in self.coherent
                    self.bits[bit, rows] = self._collapse(amplitudes, qubit) if coherent else self.values[qubit, rows]
                    self.attempts[rows] += self.accepted[rows] & ends_attempt
                case QubitReset(qubit) if qubit in self.coherent:
                    ones = self._collapse(amplitudes, qubit)
                    apply(amplitudes, matrix_of("x"), [self.coherent.index(qubit)], {}, ones)
                case QubitReset(qubit):
                    self.values[qubit, rows] = False
                case Acceptance(bits, outcomes):
                    wanted = np.array([[digit == "1" for digit in outcome] for outcome in outcomes])
                    self.accepted[rows] &= (self.bits[list(bits)][:, rows] == wanted[..., None]).all(1).any(0)
                case Conditional(bits, value, body):
                    indices = (self.bits[bit, rows] == value >> index & 1 for index, bit in enumerate(bits))
                    self._within(body, amplitudes, rows, np.logical_and.reduce(list(indices)))
                case RetryLoop(bit, most, body):
                    for _ in itertools.count() if most is None else range(most):
                        if not self._within(body, amplitudes, rows, self.bits[bit, rows] & self.accepted[rows]):
                            break

    def _within(self, body: Sequence[Instruction], amplitudes: Array, rows: Array | slice, chosen: Array) -> bool:
        """Take steps in the chosen runs, and say whether there were any."""
        indices = np.flatnonzero(chosen)
        if len(indices):
            part = amplitudes.take(indices, -1)
            self._run(body, part, indices if isinstance(rows, slice) else rows[indices])
            amplitudes[..., indices] = part
        return bool(len(indices))

    def _apply(
        self, amplitudes: Array, rows: Array | slice, matrix: Array, targets: Sequence[int], controls: dict[int, int]
    ) -> None:
        given, where = {}, True
        for qubit, value in controls.items():
            if qubit in self.coherent:
                given[self.coherent.index(qubit)] = value
            else:
                where &= self.values[qubit, rows] == value
        apply(amplitudes, matrix, [self.coherent.index(qubit) for qubit in targets], given, where)

    def _collapse(self, amplitudes: Array, qubit: int) -> Array:
        halves = amplitudes.reshape(1 << self.coherent.index(qubit), 2, -1, amplitudes.shape[-1])
        probabilities = (halves.real**2 + halves.imag**2).sum((0, 2))
        ones = self._draw(probabilities) == 1
        halves *= (np.array([~ones, ones]) / np.sqrt(np.where(ones, probabilities[1], probabilities[0])))[:, None]
        return ones

    def _jump(self, amplitudes: Array, kraus: Array, qubits: Sequence[int]) -> None:
        """Apply one Kraus operator in each run, drawn by its probability there."""
        front = np.moveaxis(amplitudes, [self.coherent.index(qubit) for qubit in qubits], range(len(qubits)))
        kets, count = front.reshape(len(kraus[0]), -1), amplitudes.shape[-1]
        probabilities = np.array([(np.abs(operator @ kets) ** 2).reshape(-1, count).sum(0) for operator in kraus])
        drawn = self._draw(probabilities)
        for number in np.unique(drawn):
            apply(front, kraus[number], range(len(qubits)), {}, drawn == number)
        amplitudes /= np.sqrt(probabilities[drawn, np.arange(count)])

    def _join(self, qubits: Sequence[int], kets: Array) -> None:
        self.coherent += qubits
        joined = np.multiply(
            self._amplitudes[..., None, :], kets, order="C"
        )  # Instructions change reshaped views in place.
        self._amplitudes = joined.reshape(*[2] * len(self.coherent), -1)

    def _draw(self, probabilities: Array) -> Array:
        """One row for each column of probabilities."""
        totals = probabilities.cumsum(0)
        return (totals[:-1] <= self._rng.random(totals.shape[1]) * totals[-1]).sum(0)
