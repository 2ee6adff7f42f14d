"""The neuron module of Wan et al. (Figs. 9 to 11): one qubit is the photon's polarisation, and the rest its path."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from qneuron.errors import QneuronError, at
from qneuron.network.checks import place
from qneuron.network.network import Network
from qneuron.network.neuron import Neuron
from qneuron.network.op import Op, check_qubits
from qneuron.photonics.assembly import Assembly
from qneuron.photonics.dilation import Dilation, RegisterUnitary
from qneuron.photonics.layout import Layout
from qneuron.quantum.linalg import Array, dagger

_ADVICE = 'Use optics = "mesh" (--optics mesh).'


def module(network: Network, mach_zehnder: bool) -> Layout:
    """The modules of a network's neurons, joined by the swaps that put each one's input where it is needed."""
    check_qubits(list(network.wires), network.wires, "the module, unlike the mesh,")
    dilation = Dilation(network)
    _check(network, dilation)
    jobs = list(zip([*network.ops, None], dilation.steps, strict=True))  # The last steps belong to no op.
    qubits = len(dilation.dims)
    first = next((_first_on_polarisation(op, steps) for op, steps in jobs if steps), qubits - 1)
    order = [*(register for register in range(qubits) if register != first), first]
    entering = [dilation.numbers[wire] for wire in network.inputs]
    inputs = tuple(map(order.index, entering))
    builder = _ModuleBuilder(order, entering, mach_zehnder)
    for job in jobs:
        builder.add_op(*job)
    outputs = tuple(builder.order.index(dilation.numbers[wire]) for wire in network.outputs)
    return Layout(network, "module", builder.assembly.finish(), tuple(dilation.dims), inputs, outputs)


class _ModuleBuilder:
    """Adds each op's parts. `order` lists the registers that are on the path qubits, then the one on polarisation."""

    def __init__(self, order: Sequence[int], inputs: Sequence[int], mach_zehnder: bool) -> None:
        self.order = list(order)
        lit_paths = next(self._groups([register for register in inputs if register != order[-1]]))
        self.assembly = Assembly(lit_paths, mach_zehnder)

    def add_op(self, op: Op | None, steps: Sequence[RegisterUnitary]) -> None:
        """Add the parts of one op."""
        for step in steps:
            if step.role == "move":
                self._exchange(*step.targets)
            elif step.role == "copy":
                self._move_to_polarisation(step.controls[0], "dephase")
                for pair in self._groups(step.targets):
                    self.assembly.add_polarising_splitter(*pair)
        if op is not None and _is_neuron(op):
            self._neuron(_gates(steps), str(op.name))
        elif op is not None:
            for step in _gates(steps):
                self._move_to_polarisation(step.targets[0], op.name or op.kind)
                self._add_retarders(step.controls, step.stack)

    def _neuron(self, steps: Sequence[RegisterUnitary], name: str) -> None:
        """Σ V|j⟩⟨j|V† ⊗ T_j, whose steps are those of V†, the switch between the T_j, and those of V."""
        middle = len(steps) // 2
        targets, (output,), inputs, _ = steps[middle]
        basis = np.eye(len(targets))
        for step in steps[middle + 1 :]:
            basis = step.stack[0] @ basis
        if len(inputs) > 1:
            self._move_to_polarisation(output, name)
            self._add_mesh(inputs, dagger(basis))
            self._add_retarders(inputs, targets)
            self._add_mesh(inputs, basis)
            return
        # With T₀†T₁ = W diag(d) W†, the output may be the control: arm k rotates the input by V diag(1, d_k) V†.
        phases, arms = _eigen(dagger(targets[0]) @ targets[1])
        self._move_to_polarisation(inputs[0], name)
        self._add_mesh([output], dagger(arms))
        self._add_retarders([output], np.array([basis * [1, phase] @ dagger(basis) for phase in phases]))
        self._add_mesh([output], targets[0] @ arms)
        self._move_to_polarisation(output, name)

    def _move_to_polarisation(self, register: int, stage: str) -> None:
        """Bring a register onto polarisation, for the stage that comes next."""
        if register != self.order[-1]:
            self.assembly.stage = "swap"
            for pair in self._groups([register]):
                self.assembly.add_swap(*pair)
            self._exchange(register, self.order[-1])
        self.assembly.stage = stage

    def _add_mesh(self, registers: Sequence[int], unitary: Array) -> None:
        for paths in self._groups(registers):
            self.assembly.add_mesh(paths, unitary)

    def _add_retarders(self, controls: Sequence[int], stack: Array) -> None:
        for paths in self._groups(controls):
            for path, unitary in zip(paths, stack, strict=True):
                self.assembly.add_retarder(path, unitary)

    def _exchange(self, one: int, other: int) -> None:
        self.order = [{one: other, other: one}.get(register, register) for register in self.order]

    def _groups(self, registers: Sequence[int]) -> Iterator[list[int]]:
        """For each value of the other path qubits, the paths of these registers' values in counting order."""
        weights = {register: 1 << bit for bit, register in enumerate(reversed(self.order[:-1]))}
        ranked = [*(register for register in self.order[:-1] if register not in registers), *registers]
        paths = list(map(sum, itertools.product(*((0, weights[register]) for register in ranked))))
        size = 1 << len(registers)
        return (paths[start : start + size] for start in range(0, len(paths), size))


def _is_neuron(op: Op | None) -> bool:
    return isinstance(op, Neuron) and op.form in ("controlled", "projector") and op.when is None


def _check(network: Network, dilation: Dilation) -> None:
    for number, op in enumerate(network.ops):
        with at(place(number, op)):
            if any(action.postselects for action in network.graph.op_actions[number]):
                raise QneuronError(f"the module accepts every run, so it cannot post-select. {_ADVICE}")
            if not _is_neuron(op) and any(len(step.targets) > 1 for step in _gates(dilation.steps[number])):
                raise QneuronError(
                    'the module makes neurons of form "controlled" or "projector", gates that change one qubit, '
                    f"dephasing and resets, and this op is none of them. {_ADVICE}"
                )


def _gates(steps: Sequence[RegisterUnitary]) -> list[RegisterUnitary]:
    return [step for step in steps if step.role == "gate"]


def _first_on_polarisation(op: Op | None, steps: Sequence[RegisterUnitary]) -> int:
    """The register that an op needs on polarisation first."""
    step = steps[len(steps) // 2] if _is_neuron(op) and steps[0].role == "gate" else steps[0]
    by_control = step.role == "copy" or (_is_neuron(op) and len(step.controls) == 1)
    return step.controls[0] if by_control else step.targets[0]


def _eigen(unitary: Array) -> tuple[Array, Array]:
    """The eigenvalues of a 2 × 2 unitary, the nearer to 1 first, and eigenvectors that stay orthogonal as they meet."""
    special = unitary / np.sqrt(np.linalg.det(unitary).astype(complex))
    vectors = np.linalg.eigh(1j * (special - dagger(special)))[1]
    values = np.diag(dagger(vectors) @ unitary @ vectors)
    order = np.argsort(-values.real)
    return values[order], vectors[:, order]
