"""The noise op: a fixed channel, given by its name, its Kraus operators or its Choi matrix."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from qneuron.errors import QneuronError, at, listed, unknown
from qneuron.io.arrays import needs_dims, read_choi, read_kraus
from qneuron.network.actions import Action, ChannelAction
from qneuron.network.op import Dims, Op, Wires, check_qubits, check_shape, matrix_dim
from qneuron.quantum import channels
from qneuron.quantum.linalg import Array
from qneuron.quantum.paulis import check_string
from qneuron.spec import NonNegative, Positive, Probability

_KEYS = {  # The keys that each channel needs, and those that it may have.
    "depolarize": (["p"], ["joint"]),
    "bit_flip": (["p"], []),
    "phase_flip": (["p"], []),
    "pauli": (["p"], []),
    "amplitude_damp": (["p"], ["excited_population"]),
    "phase_damp": (["p"], []),
    "thermal": (["T1", "T2", "time"], ["excited_population"]),
    "erasure": (["p"], []),
    "loss": (["p"], []),
}
_ANY_DIMENSION = {"depolarize": channels.depolarizing, "erasure": channels.erasure, "loss": channels.photon_loss}


class Noise(Op, frozen=True, tag_field="op", tag="noise"):
    """A named `channel` on each wire separately, or `kraus` operators or a `choi` matrix on the wires jointly.

    | `channel` | action |
    |---|---|
    | "depolarize" | ρ ↦ (1 − p) ρ + p I/d; with `joint`, on all the wires as one system |
    | "bit_flip", "phase_flip" | X, or Z, with probability `p` |
    | "pauli" | `p` is `[px, py, pz]`, or a table such as `{"X": 0.1}` or, on two wires jointly, `{"ZZ": 0.1}` |
    | "amplitude_damp" | with probability `p`, relaxation to a state with `excited_population` (default 0) in level 1 |
    | "phase_damp" | coherences times √(1 − p) |
    | "thermal" | relaxation for `time` with the constants `T1` and `T2`, towards `excited_population` |
    | "erasure" | with probability `p`, the state is replaced by the wire's last level |
    | "loss" | an oscillator loses each photon with probability `p` |

    A Choi matrix is Σ |i⟩⟨j| ⊗ Λ(|i⟩⟨j|): the input comes first, and the trace is d. It is stored as `kraus`.
    """

    wires: Wires
    channel: str | None = None
    p: Probability | Sequence[Probability] | Mapping[str, Probability] | None = None
    kraus: Any = None
    choi: Any = None
    joint: bool = False
    excited_population: Probability | None = None
    T1: Positive | None = None
    T2: Positive | None = None
    time: NonNegative | None = None

    def _check(self) -> None:
        super()._check()
        if sum(given is not None for given in (self.channel, self.kraus, self.choi)) != 1:
            raise QneuronError("give either channel and p, or kraus, or choi.")
        if self.channel is not None and self.channel not in _KEYS:
            raise unknown("channel", self.channel, _KEYS)
        self._check_keys()
        if self.channel == "pauli":
            self._set("p", self._pauli_errors())
        elif isinstance(self.p, Sequence | Mapping):
            raise QneuronError(f"{self.channel} takes one number as p.")
        if self.T1 and self.T2 and self.T2 > 2 * self.T1:
            raise QneuronError(f"T2 = {self.T2:g} is over twice T1 = {self.T1:g}, which no channel allows. Lower it.")
        if self.channel is None and not (needs_dims(self.kraus) or needs_dims(self.choi)):
            self._set("kraus", self._given_kraus(None))
            self._set("choi", None)

    def _given_kraus(self, dims: Sequence[int] | None) -> Array:
        with at("kraus" if self.choi is None else "choi"):
            return read_kraus(self.kraus, dims) if self.choi is None else read_choi(self.choi, dims)

    def _check_keys(self) -> None:
        needed, optional = _KEYS.get(self.channel or "", ([], ["joint"]))
        given = [key for key in ("p", "excited_population", "T1", "T2", "time") if getattr(self, key) is not None]
        if missing := [key for key in needed if key not in given]:
            raise QneuronError(f"give either channel and {listed(needed)}, or kraus, or choi. Add {listed(missing)}.")
        for key in [*given, "joint"] if self.joint else given:
            if key not in needed + optional:
                raise QneuronError(f"{self.channel or 'a channel given as a matrix'} takes no {key}. Remove it.")

    def _pauli_errors(self) -> dict[str, float]:
        given = dict(zip("XYZ", self.p, strict=True)) if isinstance(self.p, Sequence) and len(self.p) == 3 else self.p
        if not isinstance(given, Mapping) or not given:
            raise QneuronError("pauli takes p = [px, py, pz], or a table such as p = { X = 0.1, Z = 0.05 }.")
        width = 1 if all(len(string) == 1 for string in given) else len(self.wires)
        errors = {check_string(string, width): p for string, p in given.items()}
        if len(errors) < len(given) or "I" * width in errors:
            raise QneuronError("list each Pauli error once, and leave out the identity, which takes what is left.")
        if sum(errors.values()) > 1 + 1e-12:
            raise QneuronError(f"the probabilities add up to {sum(errors.values()):g}. Keep the sum at most 1.")
        return errors

    @property
    def acts_jointly(self) -> bool:
        """Whether it is one channel on all its wires, rather than a copy on each."""
        correlated = isinstance(self.p, Mapping) and len(next(iter(self.p))) > 1
        return self.joint or self.channel is None or correlated

    @property
    def label(self) -> str:
        """The channel's name and strength, for diagrams."""
        name = (self.channel or "noise").replace("_", " ")
        if isinstance(self.p, Mapping):
            return " ".join([name, *(f"{string} {p:.3g}" for string, p in self.p.items() if p)])
        strength = self.time if self.p is None else self.p
        return name if strength is None else f"{name} {strength:.3g}"

    def settled(self, dims: Dims) -> Self:
        if needs_dims(self.kraus) or needs_dims(self.choi):
            kraus = self._given_kraus([dims[wire] for wire in self.wires])
            return self.replace_unchecked(kraus=kraus, choi=None).settled(dims)
        if self.kraus is not None:
            check_shape(self.kraus[0], (matrix_dim(self.wires, dims),) * 2, self.wires)
        elif self.channel not in _ANY_DIMENSION:
            check_qubits(self.wires, dims, str(self.channel))
        return self

    def actions(self, dims: Dims) -> list[Action]:
        if self.acts_jointly:
            return [ChannelAction(self.touched, kraus=self._operators(matrix_dim(self.wires, dims)))]
        return [ChannelAction((wire,), kraus=self._operators(dims[wire])) for wire in self.wires]

    def _operators(self, dim: int) -> Array:
        p: Any = self.p
        match self.channel:
            case None:
                return self.kraus
            case "bit_flip":
                return channels.pauli_channel({"X": p})
            case "phase_flip":
                return channels.pauli_channel({"Z": p})
            case "pauli":
                return channels.pauli_channel(p)
            case "amplitude_damp":
                return channels.amplitude_damping(p, self.excited_population or 0)
            case "phase_damp":
                return channels.phase_damping(p)
            case "thermal":
                assert self.T1 and self.T2 and self.time is not None
                return channels.thermal_relaxation(self.T1, self.T2, self.time, self.excited_population or 0)
        return _ANY_DIMENSION[self.channel](p, dim)
