"""The unitary neuron of Wan et al., in its general and its three restricted forms."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from msgspec.structs import replace

from qneuron.errors import QneuronError, at, listed
from qneuron.io.arrays import needs_dims
from qneuron.network import forms
from qneuron.network.actions import Action, RotationAction, UnitaryAction
from qneuron.network.op import Dims, Op, Trainable, Values, check_qubits
from qneuron.network.unitaries import Unitary
from qneuron.spec import Count, keyed

_KEYS = {"general": (), "controlled": ("parts",), "projector": ("parts",), "circuit": ("parts", "depth", "gates")}


class Neuron(Unitary, frozen=True, tag="neuron", kw_only=True):
    """A trainable unitary whose last wire is fresh and is its output.

    | `form` | unitary | `parts` |
    |---|---|---|
    | `"general"` | any (Eq. 4) | none: its weights are `matrix` |
    | `"controlled"` | Σ V\\|j⟩⟨j\\|V† ⊗ T_j (Eq. 6) | `basis` is V, `targets` the stack of T_j |
    | `"projector"` | \\|τ⟩⟨τ\\| ⊗ I + \\|τ⊥⟩⟨τ⊥\\| ⊗ X (Eq. 12) | `theta` and `phi`, the Bloch angles of τ |
    | `"circuit"` | `depth` brick layers of two-wire unitaries, or of `gates` | `"0"`, `"1"`, ... in order |

    `gates` lists the gates of one layer, such as `["ry", "rz", "cz"]`. "r" and a Pauli string is a trainable rotation,
    "unitary" a general two-wire gate, and any other name or a matrix a fixed gate.

    Every form can be set from a whole `matrix`, such as `{"alphas": {"ZX": 0.3}}`, if it has parts that make that.

    >>> from qneuron import Network
    >>> cnot = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    >>> Network(["x"], ["y"], [Neuron(["x", "y"], cnot, form="projector")]).ops[0].parts
    {'phi': 0.0, 'theta': 0.0}
    """

    form: Literal["general", "controlled", "projector", "circuit"] = "general"
    depth: Count | None = None
    gates: Any = None
    parts: Any = None

    value_keys: ClassVar[tuple[str, ...]] = ("matrix", "parts")

    def _check(self) -> None:
        super()._check()
        for key in ("parts", "depth", "gates"):
            if getattr(self, key) is not None and key not in _KEYS[self.form]:
                raise QneuronError(f"a neuron of form {self.form!r} takes no {key}. Remove it, or change the form.")
        if self.form == "projector" and len(self.wires) != 2:
            raise QneuronError(f"a projector neuron has one input and one output, not the wires {listed(self.wires)}.")
        if self.form != "general" and len(self.wires) < 2:
            raise QneuronError(f"a neuron of form {self.form!r} needs an input and an output. List at least two wires.")
        if self.form == "circuit" and self.depth is None:
            raise QneuronError("a circuit neuron needs depth, its number of layers. Add it.")
        if self.matrix is not None and self.parts is not None:
            raise QneuronError("matrix and parts both set its weights. Keep one.")
        if self.gates is not None:
            self._set("gates", forms.checked_gates(self.gates, len(self.wires)))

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
        if self.form == "general" or needs_dims(self.matrix):
            return super().settled(dims)
        if self.form == "projector":
            check_qubits(self.wires, dims, "a projector neuron")
        pieces = [piece.settled(dims) for piece in self._pieces()]
        if not self.has_values:
            return self
        trainable = {str(piece.name): piece for piece in pieces if isinstance(piece, Trainable)}
        given = self.parts if self.matrix is None else self._matching(pieces, dims)
        with at("parts"):
            given = keyed(given, list(trainable), list(trainable))
        parts = {}
        for name, piece in trainable.items():
            key = piece.value_keys[0]
            with at(f"part {name!r}"):
                parts[name] = getattr(piece.replace(**{key: given[name]}).settled(dims), key)
                if parts[name] is None:
                    raise QneuronError(f"it has no value. Give its {key}.")
        return self.replace_unchecked(matrix=None, parts=parts)

    def actions(self, dims: Dims) -> list[Action]:
        if self.form == "general":
            return super().actions(dims)
        actions = []
        for piece in self._pieces():
            if isinstance(piece, Trainable):
                given = {} if self.parts is None else {piece.value_keys[0]: self.parts[piece.name]}
                piece = piece.replace_unchecked(name=f"{self.name}/{piece.name}", fixed=self.fixed, **given)
            actions += piece.replace_unchecked(conjugate=self.conjugate).actions(dims)
        return [_inverted(action) for action in reversed(actions)] if self.inverse else actions

    def with_values(self, values: Values, dims: Dims) -> Self:
        if self.form == "general":
            return super().with_values(values, dims)
        parts = {}
        for piece in self._pieces():
            if isinstance(piece, Trainable):
                trained = piece.with_values({str(piece.name): values[f"{self.name}/{piece.name}"]}, dims)
                parts[piece.name] = getattr(trained, piece.value_keys[0])
        return self.replace_unchecked(parts=parts)

    def shape(self, dims: Dims) -> object:
        plain = super().shape(dims)
        gates = [gate if isinstance(gate, str) else gate.tolist() for gate in self.gates or ()]
        return plain if self.form == "general" else (self.form, self.depth, gates, plain)

    def _pieces(self) -> list[Op]:
        if self.form == "circuit":
            return list(forms.circuit_pieces(self.wires, self.depth or 0, self.gates))
        return (forms.controlled_pieces if self.form == "controlled" else forms.projector_pieces)(self.wires)

    def _matching(self, pieces: list[Op], dims: Dims) -> dict[str, Any]:
        """The parts that make the given `matrix`."""
        from qneuron.network import matching

        super().settled(dims)
        with at("matrix"):
            if self.form == "controlled":
                return matching.controlled_parts(self.matrix, dims[self.wires[-1]])
            if self.form == "projector":
                return matching.projector_parts(self.matrix)
            check_qubits(self.wires, dims, "finding a circuit")
            return matching.circuit_parts(self.matrix, pieces, self.wires)


def _inverted(action: Action) -> Action:
    assert isinstance(action, UnitaryAction | RotationAction)
    return replace(action, inverse=not action.inverse)
