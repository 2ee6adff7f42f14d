"""Running a plan: values, gradients and Jacobians."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qneuron import limits
from qneuron.engine import cores
from qneuron.engine.assembly import assemble
from qneuron.engine.garbage import uncollected
from qneuron.engine.indices import POINT, ROW, SAMPLE
from qneuron.engine.leaves import Leaves
from qneuron.engine.plan import Job, Plan
from qneuron.engine.planning import plan
from qneuron.engine.program import Indices, Program, Tensor
from qneuron.engine.tape import Tape
from qneuron.quantum.linalg import Array


class _Reverse(NamedTuple):
    seeds: list[Array]
    steps: list[cores.Step]
    parts: list[tuple[Array, Array]]
    """Each half of the gradient as real numbers, and the factors that turn ∂C/∂z into the gradient 2 ∂C/∂z̄."""
    states: Array | None


class Simulator:
    """A plan with its buffers. Each pass overwrites the results of the last, so one thread at a time may use it."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._backend = plan, plan.job.backend
        self._program = Program(list(plan.sizes), self._backend)
        self._tape = Tape(self._program)
        self._leaves = Leaves(plan.job, self._tape)
        with cores.one_blas_thread, uncollected():
            self._results = assemble(plan, self._tape, self._leaves)
        self._steps = self._program.finish()
        self._jacobian_pass: _Reverse | None = None
        self.point: Array | None = None
        """The point of the last forward pass."""
        self.values: list[Array] = []
        """Its results."""
        self._values = []
        for reading, result in zip(plan.job.readings, self._results, strict=True):
            samples = plan.sizes[SAMPLE] if SAMPLE in result.indices else 1
            points = [plan.job.points] if POINT in result.indices else []
            array = result.array.reshape(*points, samples, -1)
            self._values.append(array if reading.open and reading.form != "diagonal" else array.real)
        entries, angles = (
            t.array.reshape(plan.job.points, t.array.size // plan.job.points)
            for t in (self._leaves.entries, self._leaves.angles)
        )
        entries = entries.view(self._backend.real) if entries.size else entries
        halves = (entries, slice(entries.shape[1])), (angles, slice(entries.shape[1], None))
        self._halves = [(buffer, (..., cut)) for buffer, cut in halves if buffer.size]

    def batches(self) -> Iterator[tuple[Array | slice, Array | float]]:
        """Pick each batch in turn. Gives its samples, and a factor that is zero on those that only pad it."""
        samples, batch = len(self.plan.job.sample_weights), self.plan.job.batch
        if batch is None:
            yield slice(None), 1.0
            return
        for start in range(0, samples, batch):
            rows = np.arange(start, start + batch)
            filled = (rows < samples).astype(float)
            self.pick(rows % samples, filled)
            yield rows % samples, filled

    def pick(self, rows: Array, factors: Array) -> None:
        """Choose the samples of the next passes, and a factor on each one's share of a mean."""
        self._leaves.picked[...] = self._backend.xp.asarray(rows)
        self._leaves.filled[...] = self._backend.put(factors)

    def forward(self, point: Array | None = None, states: Array | None = None) -> list[Array]:
        """Each reading, of shape (sample, values), or (point, sample, values) for a stack of points."""
        if point is not None:
            for buffer, cut in self._halves:
                buffer[...] = point[cut]
        if states is not None and self._leaves.incoming is not None:
            self._leaves.incoming.array[...] = self._backend.put(states).reshape(-1)
        cores.run(self._steps)
        self.point = point
        self.values = self._values if self._backend.on_host else [self._backend.get(values) for values in self._values]
        return self.values

    def backward(self, seeds: Sequence[Array]) -> Array:
        """The gradient of Re Σ seed · reading at the last forward pass. Seeds for a density matrix are Hermitian."""
        return self._reverse(self._gradient_pass, seeds)[0]

    def states_gradient(self) -> Array:
        """After `backward`, the gradient in the input states that `forward` was given."""
        factor, back = self.plan.job.inputs.factors[0], self._gradient_pass.states
        if back is None:
            return np.zeros(factor.shape, complex)
        return self._backend.get(back).reshape(factor.shape).conj() * (2 if factor.ndim == 2 else 1)

    def jacobian(self, seeds: Sequence[Array]) -> Array:
        """One gradient for each row and sample of seeds (row, sample, values), stacked as (row · sample, weights)."""
        if self._jacobian_pass is None:
            self._program.sizes[ROW] = len(seeds[0])
            self._jacobian_pass = self._write_reverse((ROW, SAMPLE))
        return self._reverse(self._jacobian_pass, seeds)

    @cached_property
    def _gradient_pass(self) -> _Reverse:
        return self._write_reverse(())

    def _reverse(self, reverse: _Reverse, seeds: Sequence[Array]) -> Array:
        for buffer, seed in zip(reverse.seeds, seeds, strict=True):
            seed = seed if buffer.dtype.kind == "c" else seed.real
            buffer[...] = seed if self._backend.on_host else self._backend.put(seed)
        cores.run(reverse.steps)
        parts = [part * factors for part, factors in reverse.parts]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    @uncollected()
    def _write_reverse(self, extra: Indices) -> _Reverse:
        program, leaves, xp = self._program, self._leaves, self._backend.xp
        seeds = [
            program.zeros(extra + tuple(index for index in result.indices if index not in extra), result.array.dtype)
            for result in self._results
        ]
        backs = self._tape.reverse(zip(self._results, seeds, strict=True), extra)

        def back(variable: Tensor) -> Array:
            shape = program.size(extra), variable.array.size
            if variable.mark not in backs:
                return xp.zeros(shape, variable.array.dtype)
            return backs[variable.mark].array.reshape(shape)

        parts: list[tuple[Array, Array]] = []
        if leaves.entries.array.size:
            signs = xp.asarray(np.tile([2.0, -2.0], leaves.entries.array.size))
            parts.append((back(leaves.entries).view(self._backend.real), signs))
        if leaves.angles.array.size or not parts:
            parts.append((back(leaves.angles), xp.full(leaves.angles.array.size, 2.0)))
        states = None
        if leaves.incoming is not None and leaves.incoming.mark in backs:
            states = program.arrange(backs[leaves.incoming.mark], leaves.incoming.indices).array
        rows = [program.sizes[ROW]] if extra else []
        buffers = [seed.array.reshape(*rows, *values.shape) for seed, values in zip(seeds, self._values, strict=True)]
        return _Reverse(buffers, program.finish(), parts, states)


def read(job: Job) -> list[Array]:
    """Each reading of a network at its own values, of shape (sample, values), over all the samples."""
    job.graph.require_values()
    chosen, samples = plan(job), len(job.sample_weights)
    size = sum(Program(chosen.sizes, job.backend).size(chosen.stages[stage].network.output) for stage in chosen.results)
    limits.require_memory(16 * size * (chosen.passes + 1), "the result", "Ask for fewer samples, or for marginals.")
    simulator = Simulator(chosen)
    with cores.one_blas_thread:
        passes = [[values.copy() for values in simulator.forward()] for _ in simulator.batches()]
    return [
        np.sum(parts, axis=0) if reading.mean else np.concatenate(parts)[:samples]
        for reading, *parts in zip(job.readings, *passes, strict=True)
    ]
