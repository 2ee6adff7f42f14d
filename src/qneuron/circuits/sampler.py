"""Running a circuit shot by shot, with its measurements, recoveries, loops and caps."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from qneuron import limits
from qneuron.circuits.runs import Runs
from qneuron.circuits.steps import Measure, Reset, Step, changed, walk
from qneuron.engine.cores import one_blas_thread
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.seeds import seed_or_new
from qneuron.spec import Count, checked

_BATCH = 1 << 20  # Amplitudes in the runs that are taken together.


class Shots(msgspec.Struct, frozen=True, eq=False):
    """What each run gave. The arrays have the shape (sample, shot), and `outcomes` a last axis for the output wires.

    A run that is not `kept` has outcomes of −1. `attempts` counts those of the innermost loops of rus neurons, and
    `gates` the gates and blocks that were applied, each up to where the run was dropped.
    """

    outcomes: Array
    kept: Array
    attempts: Array
    gates: Array
    seed: int

    def __repr__(self) -> str:
        return f"<{self.kept.size:,} shots, {int(self.kept.sum()):,} kept, seed {self.seed}>"

    @property
    def success(self) -> Array:
        """The share of each sample's runs that was kept."""
        return self.kept.mean(1)

    @property
    def probabilities(self) -> Array:
        """The share of the kept runs that gave each basis state, in counting order, of shape (sample, d)."""
        samples, _, wires = self.outcomes.shape
        limits.require_memory(16 * samples << wires, "giving every probability", "Read the outcomes instead.")
        if not self.success.all():
            raise QneuronError(f"no run of input {self.success.argmin() + 1} was kept. Take more shots.")
        places = self.outcomes @ (1 << np.arange(wires)[::-1]) + (np.arange(samples)[:, None] << wires)
        counts = np.bincount(places[self.kept], minlength=samples << wires).reshape(samples, -1)
        return counts / counts.sum(1, keepdims=True)


class _Stage(NamedTuple):
    step: Step
    turned: list[int]
    """The qubits that must be live for it."""
    done: set[int]
    """Those of them whose coherence nothing later needs."""


def sample(
    steps: Sequence[Step], qubits: int, bits: int, outputs: Sequence[int], inputs: States, shots: int, seed: int | None
) -> Shots:
    """Run steps `shots` times on each input, which enters on the first qubits."""
    shots, seed = checked("shots", shots, Count), seed_or_new(seed)
    rng, total = np.random.default_rng(seed), shots * len(inputs)
    stages, needed = _stages(steps)
    side = 1 << _width(stages, needed, inputs)
    limits.require_memory(96 * side, "the amplitudes of one run", "Draw from the closed form: model.run().sample.")
    limits.require_memory(total * (40 + 3 * len(outputs)), "keeping these shots", "Take fewer.")
    batch, results = max(1, _BATCH // max(side, (qubits + bits) >> 6)), []
    for start in range(0, total, batch):
        rows = np.arange(start, min(start + batch, total)) // shots
        runs = Runs(len(rows), qubits, bits, rng)
        with one_blas_thread:
            for factor, span in zip(inputs.factors, inputs.spans, strict=True):
                runs.load(span, factor[rows[0] : rows[-1] + 1], rows - rows[0])
                runs.settle(set(span) - needed)
            for step, turned, done in stages:
                runs.wake(turned)
                runs.run(step)
                runs.settle(done)
        outcomes = np.where(runs.kept, runs.values[list(outputs)], np.int8(-1)).T
        results.append((outcomes, runs.kept, runs.attempts, runs.gates))
    joined = map(np.concatenate, zip(*results, strict=True))
    outcomes, kept, attempts, gates = (array.reshape(len(inputs), shots, *array.shape[1:]) for array in joined)
    return Shots(outcomes, kept, attempts, gates, seed)


def _stages(steps: Sequence[Step]) -> tuple[list[_Stage], set[int]]:
    """Each step with what it needs, and the qubits whose coherence is needed at the start."""
    stages, needed = [], set[int]()
    for step in reversed(steps):
        if isinstance(step, Measure | Reset):
            needed.discard(step.qubit)
            stages.append(_Stage(step, [], set()))
        else:
            turned = {qubit for inner in walk([step]) for qubit in changed(inner)}
            stages.append(_Stage(step, sorted(turned), turned - needed))
            needed |= turned
    return stages[::-1], needed


def _width(stages: Sequence[_Stage], needed: set[int], inputs: States) -> int:
    """The most qubits that are live at once."""
    most, live = 0, set[int]()
    entering = [(span, set(span) - needed) for span in inputs.spans]
    for turned, done in (*entering, *(stage[1:] for stage in stages)):
        live.update(turned)
        most = max(most, len(live))
        live -= done
    return most
