"""A network: ops on named wires."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

import msgspec

from qneuron import limits, notebook
from qneuron.errors import QneuronError, at, listed, unknown
from qneuron.network import checks, instruments, neuron, noise, parties, repeat, rus, slot, subspace  # noqa: F401  Task files find ops by their classes.
from qneuron.network.actions import Action, MeasureAction
from qneuron.network.channels import Send
from qneuron.network.graph import WireGraph
from qneuron.network.op import Op, Values, Wires, check_distinct
from qneuron.network.parameters import Expander, Parameters, Parametrized
from qneuron.spec import Name, member, same

Dimension = Annotated[int, msgspec.Meta(ge=2, le=limits.MATRIX_DIM)]
_Result = TypeVar("_Result")


class Network(Parametrized, frozen=True):
    """A list of ops on named wires.

    A wire that is not an input starts in |0⟩, and a wire that is not an output is discarded. In every state and
    matrix the first wire listed is the most significant. `dims` gives the wires that are not qubits, and `parties`
    who holds which wires at the start.
    """

    inputs: Sequence[Name]
    outputs: Wires
    ops: Sequence[Op]
    dims: Mapping[Name, Dimension] | None = None
    parties: Mapping[Name, Sequence[Name]] | None = None

    def _check(self) -> None:
        if not isinstance(self.ops, list | tuple):
            raise QneuronError(f"ops must be a list of ops, not {self.ops!r:.60}.")
        limits.require_at_most(len(self.ops), limits.OPS, "ops", "Split the network.")
        if self._has_loops:
            raise QneuronError("its loops are not expanded yet.")
        for key in ("inputs", "outputs"):
            with at(key):
                check_distinct(getattr(self, key))
        self._set("ops", checks.named([_op(number, op) for number, op in enumerate(self.ops)]))
        limits.require_at_most(sum(op.size for op in self.ops), limits.OPS, "ops and gates", "Split the network.")
        limits.require_at_most(len(self.wires), limits.WIRES, "wires", "Split the network.")
        self._set("ops", tuple(checks.shared(self._each(lambda op: op.settled(self.wires)), self.wires)))
        checks.check_known(self.dims or (), self.wires, "dims")
        checks.check_known([wire for held in (self.parties or {}).values() for wire in held], self.wires, "parties")
        checks.check_defined(self.graph, self.ops)
        checks.check_conditions(self.graph, self.ops)
        checks.check_fresh(self.graph, self.ops)

    @property
    def _has_loops(self) -> bool:
        return repeat.has_loops(self.ops)

    def _expanded(self, expander: Expander) -> dict[str, Any]:
        table = expander.table({key: value for key, value in self._given().items() if key != "ops"}, Network)
        return table | {"ops": [each.op for each in repeat.expand(repeat.as_tables(self.ops), expander)]}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and same(self._given(), other._given())  # Ops leave their formulas aside.

    def __hash__(self) -> int:
        return hash(type(self))

    def _repr_html_(self) -> str | None:
        return notebook.html(self)

    @cached_property
    def wires(self) -> dict[str, int]:
        """The dimension of every wire: the inputs first, then the others in order of appearance."""
        self.resolved()
        names = (*self.inputs, *(wire for op in self.ops for wire in op.touched + op.condition_wires))
        dims = dict(self.dims or {})
        for op in self.ops:
            if isinstance(op, Send):
                for wire, copy in zip(op.wires, op.copy or (), strict=False):
                    dims.setdefault(copy, dims.get(wire, 2))
        return {wire: dims.get(wire, 2) for wire in names}

    def dims_of(self, wires: Sequence[str]) -> tuple[int, ...]:
        """The dimensions of some wires."""
        return tuple(self.wires[wire] for wire in wires)

    @cached_property
    def graph(self) -> WireGraph:
        """The network as actions joined by wires."""
        self.resolved()
        handovers = parties.handovers(self.parties, self.inputs, self.ops, self.wires)
        hidden = {wire: dim for op in self.ops for wire, dim in op.hidden(self.wires).items()}
        for wire in hidden.keys() & self.wires:
            raise QneuronError(f"the wire {wire!r} is needed inside an op. Rename yours.")
        unread = set(self.inputs)

        def actions(op: Op) -> list[Action]:
            """An input that a `when` tests before any op has changed it is measured there."""
            measured: list[Action] = [MeasureAction((wire,)) for wire in op.condition_wires if wire in unread]
            own = op.conditioned_actions(self.wires)
            if unread:
                unread.difference_update(op.condition_wires, *(action.wires for action in own))
            return measured + own

        return WireGraph(self.inputs, self.outputs, self._each(actions), self.wires | hidden, handovers, hidden=hidden)

    @property
    def postselects(self) -> bool:
        """Whether any op may reject a run."""
        return bool(self.graph.postselections)

    def __getitem__(self, name: str) -> Op:
        """The first op of a name."""
        return self.ops[self.position(name)]

    def position(self, name: str) -> int:
        """The index in `ops` of the first op of a name."""
        names = [op.name for op in self.ops]
        if name not in names:
            raise unknown("op", name, dict.fromkeys(filter(None, names)))
        return names.index(name)

    def with_values(self, values: Values) -> Self:
        """The network with new weights, as `WeightSpace.unpack` gives them, for every op that is not fixed."""
        ops = (op.with_values(values, self.wires) if op.trainable else op for op in self.ops)
        return self.replace_unchecked(
            ops=tuple(op.replace_unchecked(formulas=None) if op.formulas and op.trainable else op for op in ops)
        )

    def at(self, parameters: Parameters) -> Self:
        """The network with the formulas that its ops keep worked out at other values of the parameters."""
        if not any(op.formulas for op in self.ops):
            return self
        return self.replace(ops=self._each(lambda op: op.at(parameters))).resolved()

    def for_cost(self, dependence: instruments.Dependence) -> Self:
        """The network whose channels, filters and measurements have the default ranks that suit a cost."""
        if not (uses := Counter(op.name for op in self.ops if isinstance(op, instruments.Instrument))):
            return self
        conditional = any(op.when for op in self.ops if isinstance(op, instruments.Instrument))

        def suited(op: Op) -> Op:
            if not isinstance(op, instruments.Instrument):
                return op
            own = "linear" if dependence == "ratio" and conditional else dependence
            return op.for_cost("any" if own and uses[op.name] > 1 else own, self.wires)

        ops = self._each(suited)
        return self if all(map(operator.is_, ops, self.ops)) else self.replace_unchecked(ops=tuple(ops))

    def require_values(self) -> None:
        """Refuse a network that is not yet trained."""
        self.resolved()
        blank = dict.fromkeys(op.name for op in self.ops if not op.has_values)
        if blank:
            raise QneuronError(f"these ops have no values yet: {listed(blank)}. Train the task first, or give them.")

    def _each(self, function: Callable[[Op], _Result]) -> list[_Result]:
        """`function` of each op, with errors naming the op."""
        results = []
        for number, op in enumerate(self.ops):
            try:
                results.append(function(op))
            except QneuronError as error:
                raise QneuronError(f"{checks.place(number, op)}: {error}") from None
        return results


def _op(number: int, op: object) -> Op:
    if isinstance(op, Op) and not op.waits:
        return op
    with at(f"op {number + 1}"):
        return member(Op, "op", op).resolved()
