"""What the training loop needs of an optimiser."""

from qneuron.optimize.state import Stateful
from qneuron.quantum.linalg import Array


class Optimizer(Stateful):
    """Moves a point downhill. `point` is never changed in place, so callers may keep it."""

    point: Array
    cost: float
    """The cost at `point`, or for a first-order optimiser its latest estimate."""
    feasible: bool = True
    """Whether enough runs are kept at `point`."""
    evaluations: int = 0
    shots: int = 0

    def step(self) -> bool:
        """Take one step. Says whether there was one to take."""
        raise NotImplementedError
