"""The unitary neuron of Wan et al., in its general and its three restricted forms."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, Self

from msgspec.structs import replace

from qneuron.errors import QneuronError, at, listed
from qneuron.network.actions import Action, Apply, Rotate
from qneuron.network.gates import gate_matrix
from qneuron.network.op import Dims, Op, Trainable, Values, check_qubits
from qneuron.network.unitary_ops import Gate, Rotation, Switch, Unitary
from qneuron.spec import Count, Name, keyed

_KEYS = {"general": {"matrix"}, "controlled": {"parts"}, "projector": {"parts"}, "circuit": {"parts", "depth", "gates"}}


class Neuron(Unitary, frozen=True, tag="neuron", kw_only=True):
    """A trainable unitary whose last wire is fresh and is its output.

    | `form` | unitary | `parts` |
    |---|---|---|
    | `"general"` | any (Eq. 4) | none: its weights are `matrix` |
    | `"controlled"` | Σ V\\|j⟩⟨j\\|V† ⊗ T_j (Eq. 6) | `basis` is V, `targets` the stack of T_j |
    | `"projector"` | \\|τ⟩⟨τ\\| ⊗ I + \\|τ⊥⟩⟨τ⊥\\| ⊗ X (Eq. 12) | `theta` and `phi`, the Bloch angles of τ |
    | `"circuit"` | `depth` brick layers of two-wire unitaries, or of `gates` | `"0"`, `"1"`, ... in order |

    `gates` names the gates of one layer, such as `["ry", "rz", "cz"]`; "r" and a Pauli string is a trainable rotation,
    and "unitary" a general two-wire gate.
    """

    form: Literal["general", "controlled", "projector", "circuit"] = "general"
    depth: Count | None = None
    gates: Sequence[Name] | None = None
    parts: Any = None

    value_keys: ClassVar[tuple[str, ...]] = ("matrix", "parts")

    def _check(self) -> None:
        super()._check()
        for key in ("matrix", "parts", "depth", "gates"):
            if getattr(self, key) is not None and key not in _KEYS[self.form]:
                raise QneuronError(f"a neuron of form {self.form!r} takes no {key}. Remove it, or change the form.")
        if self.form == "projector" and len(self.wires) != 2:
            raise QneuronError(f"a projector neuron has one input and one output, not the wires {listed(self.wires)}.")
        if self.form != "general" and len(self.wires) < 2:
            raise QneuronError(f"a neuron of form {self.form!r} needs an input and an output. List at least two wires.")
        if self.form == "circuit" and (self.depth is None or self.gates == ()):
            raise QneuronError("a circuit neuron needs depth, its number of layers, and any gates must name some.")

    @property
    def size(self) -> int:
        layer = len(self.wires) // 2 if self.gates is None else len(self.wires) * len(self.gates)
        return 1 if self.depth is None else self.depth * layer

    @property
    def needs_fresh(self) -> Sequence[str]:
        return () if self.inverse else self.wires[-1:]

    @property
    def has_values(self) -> bool:
        return self.matrix is not None or self.parts is not None

    def settled(self, dims: Dims) -> Self:
        if self.form == "general":
            return super().settled(dims)
        if self.form == "projector":
            check_qubits(self.wires, dims, "a projector neuron")
        pieces = [piece.settled(dims) for piece in self._pieces()]
        if self.parts is None:
            return self
        names = list(dict.fromkeys(str(piece.name) for piece in pieces if isinstance(piece, Trainable)))
        with at("parts"):
            given = keyed(self.parts, names, names)
        parts = {}
        for piece in pieces:
            if isinstance(piece, Trainable):
                key = piece.value_keys[0]
                with at(f"part {piece.name!r}"):
                    parts[piece.name] = getattr(piece.replace(**{key: given[str(piece.name)]}).settled(dims), key)
        return self._trusting(parts=parts)

    def actions(self, dims: Dims) -> list[Action]:
        if self.form == "general":
            return super().actions(dims)
        actions = []
        for piece in self._pieces():
            if isinstance(piece, Trainable):
                given = {} if self.parts is None else {piece.value_keys[0]: self.parts[piece.name]}
                piece = piece._trusting(name=f"{self.name}/{piece.name}", fixed=self.fixed, **given)
            actions += piece.actions(dims)
        return [_inverted(action) for action in reversed(actions)] if self.inverse else actions

    def with_values(self, values: Values) -> Self:
        if self.form == "general":
            return super().with_values(values)
        parts = {}
        for piece in self._pieces():
            if isinstance(piece, Trainable):
                trained = piece.with_values({str(piece.name): values[f"{self.name}/{piece.name}"]})
                parts[piece.name] = getattr(trained, piece.value_keys[0])
        return self._trusting(parts=parts)

    def shape(self, dims: Dims) -> object:
        plain = super().shape(dims)
        return plain if self.form == "general" else (self.form, self.depth, self.gates, plain)

    def _pieces(self) -> list[Op]:
        """The plainer ops that a restricted form is made of, named by their keys in `parts`."""
        inputs, output = self.wires[:-1], self.wires[-1:]
        if self.form == "circuit":
            return list(_brick_layers(self.wires, self.depth or 0, self.gates))
        if self.form == "controlled":
            basis: list[Trainable] = [Unitary(inputs, name="basis")]
            middle: Op = Switch(inputs, output, name="targets")
        else:
            basis = [Rotation(inputs, "y", name="theta"), Rotation(inputs, "z", name="phi")]
            middle = Gate(self.wires, "cx")
        return [*(piece._trusting(inverse=True) for piece in reversed(basis)), middle, *basis]


def brick_pairs(wires: Sequence[str], layer: int) -> list[Sequence[str]]:
    """The neighbouring pairs of one brick layer. Two wires are paired in every layer."""
    return [wires[first : first + 2] for first in range(layer % 2 if len(wires) > 2 else 0, len(wires) - 1, 2)]


def _brick_layers(wires: Sequence[str], depth: int, gates: Sequence[str] | None) -> Iterator[Op]:
    count = 0
    for layer in range(depth):
        # Counted from the output's end, so that the last layer always reaches it.
        pairs = brick_pairs(wires, len(wires) + depth - 1 - layer)
        for gate in gates or ["unitary"]:
            rotates = gate.lower().startswith("r") and len(gate) > 1
            width = 2 if gate == "unitary" else len(gate) - 1 if rotates else int(math.log2(len(gate_matrix(gate))))
            if width > 2:
                raise QneuronError(
                    f"the gate {gate!r} is too wide for a circuit neuron. Use gates on one or two wires."
                )
            for place in pairs if width == 2 else [[wire] for wire in wires]:
                if gate != "unitary" and not rotates:
                    yield Gate(place, gate)
                    continue
                yield Unitary(place, name=str(count)) if not rotates else Rotation(place, gate[1:], name=str(count))
                count += 1


def _inverted(action: Action) -> Action:
    assert isinstance(action, Apply | Rotate)
    return replace(action, inverse=not action.inverse)
