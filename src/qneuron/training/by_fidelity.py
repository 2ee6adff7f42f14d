"""Finishing a Pauli cost by way of the fidelity.

Against pure targets the two are zero at the same points. But there the Pauli cost is partly the square of 1 − F, so
flat that L-BFGS crawls, while 1 − F itself is a plain bowl.
"""

from qneuron.costs.distances import PauliCost
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.problem import Evaluation
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective
from qneuron.tasks.task import Task

NEAR = 1e-3
"""A Pauli cost below this is probably on its way to zero."""


def shares_its_zeros(task: Task) -> bool:
    """Whether the cost is the whole Pauli cost, against pure targets and with every run kept."""
    targets = task.samples.targets
    return task.cost == PauliCost() and targets is not None and targets.pure and not task.network.postselects


class ByFidelity(LBFGS):
    """Steps by L-BFGS on the problem of 1 − F, and reports the cost of the objective `pauli`."""

    def __init__(self, pauli: Objective) -> None:
        super().__init__()
        self._pauli = pauli

    def __deepcopy__(self, _: object) -> "ByFidelity":
        return ByFidelity(self._pauli)

    def accept(self, point: Array, evaluation: Evaluation) -> None:
        super().accept(point, evaluation)
        self.cost = self._pauli.judge(point)[0]
        self.evaluations += 1
