"""Finishing a Pauli cost by way of the fidelity.

Against pure targets the two are zero at the same points. But there the Pauli cost is partly the square of 1 − F, so
flat that L-BFGS crawls, while 1 − F itself is a plain bowl.
"""

from qneuron.costs.kinds import PauliCost
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array
from qneuron.tasks.objective import Objective
from qneuron.tasks.task import Task

NEAR = 1e-3
"""A Pauli cost below this is probably on its way to zero."""


def shares_its_zeros(task: Task) -> bool:
    """Whether the cost is the whole Pauli cost, against pure targets and with every run kept."""
    targets = task.samples.targets
    return task.cost == PauliCost() and targets is not None and targets.pure and not task.network.postselects


class ByFidelity(Optimizer):
    """Steps by L-BFGS on the objective `fidelity`, and reports the cost of the objective `pauli`."""

    def __init__(self, pauli: Objective, fidelity: Objective, point: Array) -> None:
        self._pauli, self.guide = pauli, LBFGS(fidelity, point, 0.0)
        self._follow(0)

    def step(self) -> bool:
        counted = self.guide.evaluations
        moved = self.guide.step()
        self._follow(counted)
        return moved

    def _follow(self, counted: int) -> None:
        self.point, self.cost = self.guide.point, self._pauli.judge(self.guide.point)[0]
        self.evaluations += self.guide.evaluations - counted + 1
