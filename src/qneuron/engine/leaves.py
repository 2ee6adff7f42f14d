"""The tensors that a plan starts from: constants, batches of samples, weights, and what is computed from weights."""

from functools import cached_property
from typing import Any

import numpy as np

from qneuron.engine.indices import POINT, SAMPLE, new_index
from qneuron.engine.nodes import Coherence, RUSRotation, TrainedRotation, Weighted
from qneuron.engine.plan import Job
from qneuron.engine.program import Indices, Tensor
from qneuron.engine.tape import Tape
from qneuron.engine.weights import centred
from qneuron.network import rus
from qneuron.network.actions import MeasureAction, RotationAction, RUSAction
from qneuron.quantum.linalg import Array

_STEP = 1e-100  # A complex step: f(φ + iε) = f(φ) + iε f′(φ), with no rounding error in the derivative.


class Leaves:
    """Turns nodes into tensors. `entries` and `angles` are the buffers for the two halves of a vector of weights."""

    def __init__(self, job: Job, tape: Tape) -> None:
        self._job, self._tape, self._program = job, tape, tape.program
        self._weights = {} if job.space is None else job.space.weights
        self._made: dict[Any, Tensor] = {}
        self.picked: Array = self._program.xp.zeros(job.batch or 0, int)
        """The samples of the present batch."""
        self.filled: Array = self._program.xp.ones(job.batch or 0, job.backend.real)
        """Zero where the last batch is only padded, and otherwise the factor on each sample's weight."""
        self.incoming: Tensor | None = None
        entries, angles = (0, 0) if job.space is None else (job.space.entries, job.space.angles)
        self.entries = self._variable((POINT, self._index(entries)), job.backend.complex)
        self.angles = self._variable((POINT, self._index(angles)), job.backend.real)

    def array(self, array: Array, indices: Indices) -> Tensor:
        """Given numbers. Those that depend on the sample are fed a batch at a time, if the job has batches."""
        program = self._program
        if array.dtype.kind == "c" and array.size <= 1 << 20 and not array.imag.any():
            array = array.real
        if self._job.batch is None or SAMPLE not in indices:
            return program.constant(array, indices)
        whole = program.backend.put(array).reshape(len(array), -1)
        out = program.empty(program.present(indices), whole.dtype, constant=False)
        mode = ["wrap"] if program.backend.on_host else []  # NumPy's default mode copies twice.
        program.step(whole.take, self.picked, 0, out.array.reshape(len(self.picked), -1), *mode)
        if array is self._job.sample_weights:
            program.step(program.xp.multiply, out.array, self.filled, out.array)
        return out

    def states(self, indices: Indices) -> Tensor:
        """Input states that are set anew for each pass."""
        if self.incoming is None:
            self.incoming = self._variable(indices, self._job.backend.complex)
        return self._tape.relabel(self.incoming, indices)

    def isometry(self, action: Weighted, indices: Indices) -> Tensor:
        """A trainable isometry, or its complex conjugate. An adjoint's `indices` are in the isometry's order."""
        name = str(action.name)
        if name not in self._made:
            tensor = self._made[name] = self._tape.part(self.entries, self._weights[name].start, indices[1:])
        else:
            tensor = self._tape.relabel(self._made[name], indices)
        conjugate = not isinstance(action, MeasureAction) and action.inverse != action.conjugate
        return self._tape.conjugate(tensor) if conjugate else tensor

    def rotation(self, rotation: TrainedRotation, indices: Indices) -> Tensor:
        """A trainable rotation."""
        name, (phases, sign) = str(rotation.action.name), self._phases
        if name not in self._made:
            self._made[name] = self._tape.part(phases, 2 * self._weights[name].start, (sign,))
        return self._tape.contract(
            self._made[name], self._program.constant(rotation.parts, (sign, *indices[1:])), indices
        )

    def neuron(self, neuron: RUSRotation) -> Tensor:
        """Ry(2 q(q(...φ))) for each value of a rus neuron's inputs."""
        action, angle = neuron.action, self._angle(neuron)
        value, derivative = self._outputs(neuron.target, angle, self._job.backend.real)
        shape = (2, len(neuron.target), -1)
        arrays = angle.array, value.array.reshape(shape), derivative.array.reshape(shape)
        self._program.step(_fill_rotation, action, *arrays, now=angle.constant)
        return self._tape.curve(value, derivative, angle)

    def coherence(self, coherence: Coherence) -> Tensor:
        """The factor D(x, x′). Its gradient is taken on the ket's side, and the bra's is the same."""
        angle, coherent = self._angle(coherence.neuron), coherence.coherent
        angle = self._program.arrange(angle, [index for index in angle.indices if index not in coherent] + [*coherent])
        value, derivative = self._outputs(tuple(index + 1 for index in coherent), angle, self._job.backend.real)
        dim = self._program.size(coherent)
        arrays = (array.reshape(dim, -1, dim) for array in (value.array, derivative.array))
        angles = angle.array.reshape(-1, dim)
        self._program.step(_fill_coherence, coherence.neuron.action, angles, *arrays, now=angle.constant)
        return self._tape.curve(value, derivative, angle)

    @cached_property
    def _phases(self) -> tuple[Tensor, int]:
        """e^(±iθ/2) for every rotation at once, and the index of the sign."""
        program, xp = self._program, self._program.xp
        count = sum(isinstance(weight.action, RotationAction) for weight in self._weights.values())
        angles, sign = self._tape.part(self.angles, 0, (self._index(count),)), self._index(2)
        value, derivative = (program.zeros((*angles.indices, sign), self._job.backend.complex) for _ in range(2))
        rates, values = program.backend.put(np.array([0.5j, -0.5j])), value.array.reshape(-1, 2)
        program.step(xp.multiply, angles.array.reshape(-1, 1), rates, values)
        program.step(xp.exp, values, values)
        program.step(xp.multiply, values, rates, derivative.array.reshape(-1, 2))
        return self._tape.curve(value, derivative, angles), sign

    def _angle(self, neuron: RUSRotation) -> Tensor:
        """φ − π/4 = (w·s + c)/2 for each sample and each value of the controls."""
        if neuron not in self._made:
            angle, index = self._centred(neuron.action)
            count = self._program.sizes[index]
            patterns = np.ones((2 ** len(neuron.controls), count))
            others = [column for column in range(count - 1) if column not in neuron.known]
            patterns[:, others] = 2 * (np.arange(len(patterns))[:, None] >> np.arange(len(others))[::-1] & 1) - 1
            keep, by_sample = (
                {POINT, SAMPLE, *neuron.controls},
                any(len(bits) > 1 for bits in neuron.known.values()),
            )
            if by_sample:
                if (layer := (neuron.action.controls, *neuron.known)) not in self._made:
                    self._made[layer] = self.array(_half_spins(neuron), (SAMPLE, index))
                spins = self._tape.relabel(self._made[layer], (SAMPLE, index))
                angle = self._tape.contract(angle, spins, keep | {index} if others else keep)
            if others or not by_sample:
                patterns *= 1 if by_sample else _half_spins(neuron)
                angle = self._tape.contract(angle, self.array(patterns, (*neuron.controls, index)), keep)
            self._made[neuron] = angle
        return self._made[neuron]

    def _centred(self, action: RUSAction) -> tuple[Tensor, int]:
        """A rus neuron's (w, c), and the index that runs over them."""
        name, index = str(action.name), self._index(len(action.controls) + 1)
        if name not in self._weights:
            assert action.weights is not None
            return self.array(centred(action.weights), (index,)), index
        if name in self._made:
            return self._tape.relabel(self._made[name], (POINT, index)), index
        tensor = self._tape.part(self.entries if action.bounded else self.angles, self._weights[name].start, (index,))
        if action.bounded:
            value, derivative = self._outputs((), tensor, tensor.array.dtype)
            self._program.step(_fill_bounded, tensor.array, value.array, derivative.array)
            tensor = self._tape.curve(value, derivative, tensor)
        self._made[name] = tensor
        return tensor, index

    def _outputs(self, new: Indices, argument: Tensor, derivative_type: Any) -> tuple[Tensor, Tensor]:
        """Buffers for a real function of `argument`, and for its derivative."""
        value, derivative = (
            self._program.empty(new + argument.indices, dtype, argument.constant)
            for dtype in (self._job.backend.real, derivative_type)
        )
        return value, derivative

    def _variable(self, indices: Indices, dtype: Any) -> Tensor:
        tensor = self._program.zeros(indices, dtype)
        return self._tape.variable(tensor) if self._job.gradient else tensor

    def _index(self, size: int) -> int:
        return new_index(self._program.sizes, size)


def _half_spins(neuron: RUSRotation) -> Array:
    """For each sample, ±1/2 for each known input, and 1/2 for the other inputs and the bias."""
    spins = np.full((max(map(len, neuron.known.values()), default=1), len(neuron.action.controls) + 1), 0.5)
    for column, kets in neuron.known.items():
        spins[:, column] = (kets[:, 1] != 0) - 0.5
    return spins


def _fill_bounded(vector: Array, value: Array, derivative: Array) -> None:
    derivative[...] = np.pi * vector
    value[...] = 0.5 * (derivative * vector).real


def _fill_rotation(action: RUSAction, offset: Array, value: Array, derivative: Array) -> None:
    angle = offset.reshape(-1) + np.pi / 4
    cos, sin = np.cos(angle), np.sin(angle)
    rate: Any = 1.0
    for success, failure, rotation in rus.levels((cos, sin), action.depth):
        rate = rate * 2**0.5 * failure / (success * success)
        cos, sin = rotation
    if action.inverse:
        sin, rate = -sin, -rate
    for array, (x, y) in ((value, (cos, sin)), (derivative, (-rate * sin, rate * cos))):
        array[0, 0], array[1, 0] = x, y
        if array.shape[1] == 2:
            array[0, 1], array[1, 1] = -y, x


def _fill_coherence(action: RUSAction, offset: Array, value: Array, derivative: Array) -> None:
    angle = offset.astype(float) + np.pi / 4
    cos, sin = np.cos(angle), np.sin(angle)
    ket, bra = (cos - 1j * _STEP * sin, sin + 1j * _STEP * cos), (cos.T[..., None], sin.T[..., None])
    factor = rus.coherence(ket, bra, action.depth, action.max_attempts)
    value[...], derivative[...] = factor.real, factor.imag / _STEP
