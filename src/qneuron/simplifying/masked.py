"""The cost of a draft as a function of its free numbers alone. Pinning an angle takes no new plan."""

from collections.abc import Iterator, Sequence

import numpy as np

from qneuron.costs.constraints import MinSuccess
from qneuron.engine.weights import WeightSpace
from qneuron.network.op import Op, Trainable
from qneuron.network.unitaries import Gate, Unitary
from qneuron.optimize.problem import Evaluation
from qneuron.quantum.linalg import Array
from qneuron.simplifying.ansatz import Ansatz
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.euler import RATES, TERMS
from qneuron.simplifying.opening import piece_name
from qneuron.tasks.objective import Objective
from qneuron.tasks.task import Task


class Masked(Objective):
    """A task on the gates of a draft. It serves every draft that has the same network and links.

    Each slot is a one-qubit unitary to the engine, and three Euler angles to the optimiser.
    """

    def __init__(self, task: Task, draft: Candidate) -> None:
        ops = [gate for op in draft.network.ops for gate in _gates(op, draft.templates.get(op.name or ""))]
        super().__init__(task.with_network(draft.network.replace(ops=ops)))
        self.whole = whole = self.space
        others = [name for name in draft.space.weights if name not in draft.templates]
        self._own, self._engines = (_places(space, others) for space in (draft.space, whole))
        slots = [piece_name(name, n) for name, part in draft.templates.items() for n in range(len(part.slots))]
        self._entries = _places(whole, slots)[::2] // 2
        fresh = np.array([bool(whole.weights[name].fresh) for name in slots], bool)
        self._held = np.flatnonzero(~np.outer(fresh, [False, True, False, True]))  # A fresh wire needs one column.
        self._point, self._slopes = np.zeros(whole.size), np.zeros((len(slots), 4, 1), complex)

    def load(self, draft: Candidate) -> Array:
        """Take the values and pins of a draft, and give its free numbers."""
        self._draft, self._size = draft, len(draft.point)
        self._numbers, self._free = draft.numbers, np.flatnonzero(draft.freedom)
        self._terms = np.concatenate([np.empty((0, 8, 4)), *map(_terms, draft.templates.values())])
        self.space = _Free(draft, len(self._free))
        return self._numbers[self._free]

    def draft(self, point: Array) -> Candidate:
        """The loaded draft with other free numbers."""
        numbers = self._numbers.copy()
        numbers[self._free] = point
        return self._draft.at(numbers, self._draft.freedom)

    def weights(self, point: Array) -> Array:
        """The engine's weights for some free numbers."""
        numbers = self._numbers
        numbers[self._free] = point
        self._point[self._engines] = numbers[self._own]
        self._waves = np.exp(numbers[self._size :].reshape(-1, 3).dot(RATES))
        self._complex(self._point)[self._entries] = (self._waves[:, None] @ self._terms).ravel()[self._held]
        return self._point

    def evaluate(self, point: Array, constraints: MinSuccess | None = None, rows: Array | None = None) -> Evaluation:
        cost, merit, feasible, gradient = self.weighed(self.weights(point), constraints)
        self._slopes.ravel()[self._held] = self._complex(gradient)[self._entries].conj()
        slopes = np.zeros(len(self._numbers))
        slopes[self._own] = gradient[self._engines]
        slopes[self._size :] = ((self._terms @ self._slopes)[..., 0] * self._waves).dot(RATES.T).real.ravel()
        return Evaluation(cost, merit, feasible, slopes[self._free])

    def weighed(self, weights: Array, constraints: MinSuccess | None) -> Evaluation:
        """The evaluation at the engine's weights."""
        return super().evaluate(weights, constraints)

    def costs(
        self, points: Array, rows: Array | None = None, shots: int | None = None, rng: np.random.Generator | None = None
    ) -> tuple[Array, Array | None]:
        return super().costs(self.weights(points))

    def _complex(self, weights: Array) -> Array:
        return weights[: 2 * self.whole.entries].view(complex)


class _Free(WeightSpace):
    """The manifold of a draft's free numbers: the isometries that are left, and then angles."""

    def __init__(self, draft: Candidate, size: int) -> None:
        self.weights, self.size, self.blocks = draft.space.weights, size, []
        start = 0
        for cut, shape in draft.space.blocks:
            if count := int(draft.free[cut].sum()):
                self.blocks.append((slice(start, start := start + count), shape))


def _gates(op: Op, template: Ansatz | None) -> Iterator[Op]:
    """An op as the slots and links of its template, if it has one."""
    if template is None:
        yield op
        return
    assert isinstance(op, Trainable)
    order = list(template.order())
    for number, is_link in reversed(order) if op.inverse else order:
        if is_link:
            yield _link(tuple(op.touched[place] for place in template.links[number]))
        else:
            wires, name = (op.touched[template.slots[number].place],), piece_name(str(op.name), number)
            yield _TURN.replace_unchecked(wires=wires, name=name, inverse=op.inverse)


_TURN = Unitary(["wire"])


def _link(wires: tuple[str, ...]) -> Op:
    return Gate(wires, "c" * (len(wires) - 1) + "z")


def _terms(template: Ansatz) -> Array:
    later, earlier = template.frames()
    return (later[:, None] @ TERMS @ earlier[:, None]).reshape(-1, 8, 4)


def _places(space: WeightSpace, names: Sequence[str]) -> Array:
    return np.array([place for name in names for place in range(space.size)[space.span(name)]], int)
