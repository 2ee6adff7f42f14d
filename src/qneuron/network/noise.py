"""The noise op: a fixed channel, given by its name or by its Kraus operators."""

from typing import Any, Self

from qneuron.errors import QneuronError, at, unknown
from qneuron.io.arrays import read_matrix
from qneuron.network.actions import Action, ChannelAction
from qneuron.network.op import Dims, Op, Wires, check_shape, matrix_dim
from qneuron.quantum.checks import check_kraus
from qneuron.quantum.gates import CHANNELS, channel_kraus
from qneuron.spec import Probability


class Noise(Op, frozen=True, tag_field="op", tag="noise"):
    """A named `channel` of strength `p` on each wire separately, or `kraus` operators on the wires jointly.

    The names are "depolarize" (ρ ↦ (1 − p) ρ + p I/d), "bit_flip", "phase_flip", "amplitude_damp" and "phase_damp"
    (coherences times √(1 − p)).
    """

    wires: Wires
    channel: str | None = None
    p: Probability | None = None
    kraus: Any = None

    def _check(self) -> None:
        super()._check()
        if (self.channel is None) != (self.p is None) or (self.channel is None) == (self.kraus is None):
            raise QneuronError("give either channel and p, or kraus.")
        if self.channel is not None and self.channel not in CHANNELS:
            raise unknown("channel", self.channel, CHANNELS)
        if self.kraus is not None:
            with at("kraus"):
                self._set("kraus", check_kraus(read_matrix(self.kraus)))

    def settled(self, dims: Dims) -> Self:
        if self.kraus is not None:
            check_shape(self.kraus[0], (matrix_dim(self.wires, dims),) * 2, self.wires)
        return self

    def actions(self, dims: Dims) -> list[Action]:
        if self.channel is None or self.p is None:
            return [ChannelAction(self.touched, kraus=self.kraus)]
        return [ChannelAction((wire,), kraus=channel_kraus(self.channel, self.p, dims[wire])) for wire in self.wires]
