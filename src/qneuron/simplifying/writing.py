"""A draft as an ordinary task of named gates and rotations."""

import math
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from qneuron.circuits.multiplexor import Multiplexor
from qneuron.network.op import Op, Trainable
from qneuron.network.rus import RUS
from qneuron.network.unitaries import Gate, Rotation
from qneuron.quantum.linalg import Array, dagger
from qneuron.simplifying import single_qubit
from qneuron.simplifying.ansatz import Ansatz, Step
from qneuron.simplifying.blocks import Block, blocks
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.euler import to_angles, to_matrices
from qneuron.simplifying.opening import is_piece, rebuilt
from qneuron.simplifying.single_qubit import Word, rotation, spell
from qneuron.tasks.task import Task


def written(task: Task, draft: Candidate) -> Task:
    """The task with a draft's gates. A block that has no template is decomposed exactly."""
    templates = {block.name: draft.templates.get(block.name) or exact(draft, block) for block in blocks(draft.network)}
    writer = _Writer({extra.after for extra in task.require_cost().extra})
    for op in draft.valued.ops:
        if op.name in templates:
            writer.template(templates[op.name], op)
        elif isinstance(op, Rotation) and is_piece(op):
            writer.rotation(op)
        else:
            writer.keep(_tidied(op))
    return task.with_network(rebuilt(task, writer.finish()))


def exact(draft: Candidate, block: Block) -> Ansatz:
    """A block's matrix as CNOTs and turns, with no search and no use of the task."""
    from qneuron.circuits.synthesis import synthesise

    places = tuple(range(block.width))
    whole = Multiplexor(draft.space.unpack(draft.point)[block.name], places[: block.controls], places[block.controls :])
    gates = synthesise(whole, {block.controls + place for place in draft.space.weights[block.name].fresh})
    steps: list[Step] = [(tuple(sorted(g.qubits)), None) if g.controls else (g.qubits, g.matrix) for g in gates]
    template = Ansatz.of(block._replace(controls=0), steps)
    return replace(template, targets=tuple(gate.targets[0] for gate in gates if gate.controls))


def _tidied(op: Op) -> Op:
    """A piece without its name, and a neuron without the inputs that it ignores."""
    if is_piece(op):
        return op.replace_unchecked(name=None)
    if not isinstance(op, RUS) or op.fixed or op.weights is None or op.bias is None:
        return op
    *weights, bias = (
        round(angle / (math.pi / 8)) * math.pi / 8 if single_qubit.is_multiple(angle, math.pi / 8) else angle
        for angle in (*op.weights, op.bias)
    )
    wires = [wire for wire, weight in zip(op.wires, [*weights, 1], strict=True) if weight]
    return op.replace(wires=wires, weights=[weight for weight in weights if weight], bias=bias)


class _Writer:
    """Holds back each wire's one-qubit gates until something else touches it, so that those that meet are joined."""

    def __init__(self, marks: set[str | None]) -> None:
        self._ops: list[Op] = []
        self._waiting: dict[str, Word] = {}
        self._marks = marks - {None}
        self._kept = 0

    def template(self, template: Ansatz, op: Op) -> None:
        assert isinstance(op, Trainable)
        turns, order = to_matrices(template.angles), list(template.order())
        for number, is_link in reversed(order) if op.inverse else order:
            if not is_link:
                turn = dagger(turns[number]) if op.inverse else turns[number]
                self._turn(op.touched[template.slots[number].place], spell(turn))
                continue
            target = template.targets[number]
            wires = [op.touched[place] for place in sorted(template.links[number], key=lambda place: place == target)]
            self._link(wires, "z" if target is None else "x")

    def rotation(self, op: Rotation) -> None:
        assert op.angle is not None
        angle = math.remainder(-op.angle if op.inverse else op.angle, 2 * math.pi)
        axes = {wire: axis for wire, axis in zip(op.wires, op.axis, strict=True) if axis != "i"}
        if len(axes) > 1 and not single_qubit.is_multiple(angle, math.pi):
            return self._add(Rotation(list(axes), "".join(axes.values()), angle))
        for wire, axis in axes.items():
            self._turn(wire, spell(single_qubit.product(rotation(axis, angle))))
        return None

    def keep(self, op: Op) -> None:
        """An identity gate that marks where an extra cost reads gives its name to a new gate just before it."""
        marked = op.name in self._marks
        self._flush(list(self._waiting) if marked else op.touched)
        if marked and isinstance(op, Gate) and op.gate == "i" and len(self._ops) > self._kept:
            op = self._ops.pop().replace(name=op.name)
        self._ops.append(op)
        self._kept = len(self._ops)

    def finish(self) -> list[Op]:
        self._flush(list(self._waiting))
        return self._ops

    def _turn(self, wire: str, word: Word) -> None:
        both = self._waiting.get(wire, ()) + word
        self._waiting[wire] = (
            min(spell(single_qubit.product(both)), both, key=single_qubit.price) if both != word else word
        )

    def _link(self, wires: list[str], letter: str) -> None:
        """A last rotation about the link's own axis passes through it, if the turn that it is part of has three."""
        passed = {}
        for wire in wires:
            word = self._waiting.get(wire, ())
            if len(word) == 3:
                self._waiting[wire], passed[wire] = _split(
                    single_qubit.product(word), letter if wire == wires[-1] else "z"
                )
        self._add(Gate(wires, "c" * (len(wires) - 1) + letter))
        self._waiting |= passed

    def _add(self, op: Op) -> None:
        self._flush(op.touched)
        self._ops.append(op)

    def _flush(self, wires: Iterable[str]) -> None:
        for wire in wires:
            self._ops += _ops(wire, self._waiting.pop(wire, ()))


def _split(turn: Array, axis: str) -> tuple[Word, Word]:
    """A turn as two rotations, and a last one about X or Z."""
    frame = single_qubit.Letter("h" if axis == "x" else "i").matrix
    a, b, c = to_angles(frame @ turn @ frame).tolist()
    return rotation(axis, a) + rotation("y", -b if axis == "x" else b), rotation(axis, c)


def _ops(wire: str, word: Word) -> Iterator[Op]:
    for name, angle in word:
        yield Gate([wire], name) if angle is None else Rotation([wire], name[1], angle)
