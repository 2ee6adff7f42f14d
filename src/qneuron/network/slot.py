"""The slot: an unknown operation, which the data supplies."""

from typing import Self

from qneuron.errors import QneuronError
from qneuron.network.actions import Action, CaseAction
from qneuron.network.op import Dims, Reversible, Wires, matrix_dim


class Slot(Reversible, frozen=True, tag_field="op", tag="slot"):
    """An unknown unitary or channel on `wires`, given under its `name` in `[data.cases]`.

    Slots of one name get the same operation, so a network with several is a quantum comb.
    """

    wires: Wires

    def _check(self) -> None:
        super()._check()
        if self.name is None:
            raise QneuronError('a slot needs the name under which [data.cases] gives it. Add one, as in name = "U".')

    def settled(self, dims: Dims) -> Self:
        matrix_dim(self.wires, dims)
        return self

    def actions(self, dims: Dims) -> list[Action]:
        return [CaseAction(self.touched, slot=self.name, kraus=None, inverse=self.inverse, conjugate=self.conjugate)]
