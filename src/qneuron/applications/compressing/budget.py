"""The best autoencoder under a budget of CNOTs, by growing a circuit and training it at each size."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from qneuron import limits
from qneuron.applications.compressing.circuit import CNOTS_A_GATE, CircuitFidelity, circuit_network, staircases
from qneuron.applications.compressing.result import Autoencoder, BudgetRow
from qneuron.applications.compressing.search import CLOSE, AutoencoderSearch
from qneuron.applications.compressing.sweep import sweeps
from qneuron.applications.split import split
from qneuron.circuits.compile import to_circuit
from qneuron.network.op import Values
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array, dagger
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task
from qneuron.training.train import Progress

if TYPE_CHECKING:
    from qneuron.hardware.device import Device

_SECONDS, _LAST = 2.5, 3  # Planned for each size of circuit, and the factor on that for the largest.
_MOST_STEPS, _FEWEST_STEPS, _MOST_STARTS = 1500, 20, 8
_NUDGE = 0.01  # Moves new gates off the identity, which may be a saddle point.
_JUMPS = 0.1, 0.2  # Out of a local minimum.
_MOST_GATES = 3000
_RETRAINED, _PLACING = 5, 0.1  # Qubits up to which a circuit is retrained on a device, and the effort of that.
_COUNTED = 1 << 17  # Entries in a model's neurons up to which it is compiled, in case it fits the budget as it is.


def within_budget(
    search: AutoencoderSearch, unrestricted: Autoencoder, cnots: int, device: "Device | None"
) -> Autoencoder:
    """The best autoencoder found whose encoder and decoder each have at most that many CNOTs, with its `trade_off`.

    On a device each circuit is scored under the device's noise, and none is grown once two in a row have lost by it.
    The constant is left out there, since nothing of its encoder would remain.
    """
    found: list[Autoencoder] = []
    growth = _CircuitGrowth(search if device is None else search.without_saving(), unrestricted.bottleneck)
    for candidates in (growth.grown(cnots), _known(search, unrestricted)):
        for each in candidates:
            if (each.is_constant and device is not None) or _cnots(each) > cnots:
                continue
            each = each if device is None else _placed(each, device, search)
            each.cnots = _cnots(each)
            if each.cnots <= cnots:
                found.append(search.offer(each))
                search.keep(lambda: found[-1])
            if device is not None and len(found) > 3 and search.best not in found[-2:]:
                break
    front: list[Autoencoder] = []
    for each in sorted(found, key=lambda each: (each.cnots, -each.fidelity)):
        if not front or each.fidelity > front[-1].fidelity + CLOSE:
            front.append(each)
    best = front[-1]
    best.trade_off = tuple(BudgetRow(each.cnots or 0, each.fidelity) for each in front)
    best.unrestricted = max(unrestricted.fidelity, best.fidelity)
    return best


def _cnots(found: Autoencoder) -> int:
    return max(
        to_circuit(half).counts.cnots
        for half in split(Model(Task(found.model.network), placement=found.model.placement))
    )


def _placed(found: Autoencoder, device: "Device", search: AutoencoderSearch) -> Autoencoder:
    """The autoencoder in the device's gates. A small one is also retrained under its noise, and may lose gates."""
    from qneuron.hardware.search import DeviceSearch

    settings = search.bare.train
    placing = DeviceSearch(found.model.task, device, effort=_PLACING * (settings.effort or 1), seed=settings.seed or 0)
    if search.principal.qubits <= _RETRAINED and not search.keeper.interrupted:
        placing.run()
    return found.on_device(placing.model())


def _known(search: AutoencoderSearch, unrestricted: Autoencoder) -> Iterator[Autoencoder]:
    """The unrestricted model and the constant, where they are small enough that they might fit."""
    if search.keeper.interrupted:
        return
    if len(unrestricted.model.network.ops) * 4**unrestricted.widest <= _COUNTED and not unrestricted.is_constant:
        yield unrestricted
    if 2**search.principal.qubits <= 1024:
        yield search.constant(unrestricted.bottleneck)


class _CircuitGrowth:
    """Trains circuits of doubling size. Each starts from the last, and then from random gates while there is time."""

    def __init__(self, search: AutoencoderSearch, bottleneck: int) -> None:
        self._search, self._bottleneck, self._settings = search, bottleneck, search.bare.train
        self._rng, self._qubits = np.random.default_rng(self._settings.seed), search.principal.qubits
        self._least = 1 - search.principal.upper_bound(bottleneck)
        self._goal = max(self._least + CLOSE, self._settings.stop_at or 0)

    def grown(self, cnots: int) -> Iterator[Autoencoder]:
        values: Values = {}
        for gates in (sizes := self._sizes(cnots)):
            try:
                problem = CircuitFidelity(self._search.bare.samples, self._bottleneck, gates, self._least)
                best = self._trained(problem, values, _LAST if gates == sizes[-1] else 1)
                found = self._result(problem, best)
            except limits.TooLarge:
                if not values:
                    raise
                return
            values = problem.space.unpack(best.point)
            yield found
            if best.cost <= self._goal or self._search.keeper.interrupted:
                return

    def _sizes(self, cnots: int) -> list[int]:
        """Numbers of gates, up to what the budget allows or what any isometry would need."""
        if self._qubits == self._bottleneck:
            return [0]
        sizes = [min(cnots // CNOTS_A_GATE, 2 ** (self._qubits + self._bottleneck) // 2, _MOST_GATES)]
        staircase = self._qubits - 1
        while sizes[-1] > 3 * staircase:
            sizes.append(sizes[-1] // 2)
        return sorted({0, min(staircase, sizes[0]), *sizes})

    def _starts(self, problem: CircuitFidelity, values: Values, best: Callable[[], Optimizer]) -> Iterator[Array]:
        """The last circuit and, for one staircase, the sequential SVD. Then jumps from the best, and random gates."""
        space, points = problem.space, [problem.start(values)]
        if len(space.weights) == 2 * self._qubits - 1 > 1:
            bases = next(sweeps(self._search.principal, 1, range(2, 3))).bases
            names = (gate.name for gate in staircases(self._qubits, len(bases))[self._qubits :])
            points.append(problem.start({str(name): dagger(basis) for name, basis in zip(names, bases, strict=True)}))
        for point in sorted(points, key=problem.judge):
            yield space.retract(point, space.project(point, _NUDGE * self._rng.normal(size=space.size)))
        while True:
            for jump in _JUMPS:
                point = best().point
                yield space.retract(point, space.project(point, jump * self._rng.normal(size=space.size)))
            yield space.random(self._rng)

    def _trained(self, problem: CircuitFidelity, values: Values, share: float) -> Optimizer:
        search, settings = self._search, self._settings
        effort = share * (settings.effort or 1)
        budget = max(int(effort * _SECONDS / problem.seconds), _FEWEST_STEPS)
        steps = min(budget, int(effort * _MOST_STEPS)) if settings.max_steps is None else settings.max_steps
        best = LBFGS().started(problem, problem.start(values))
        starts = self._starts(problem, values, lambda: best)
        for start, point in enumerate(islice(starts, settings.restarts or _MOST_STARTS), 1):
            running = LBFGS().started(problem, point)
            for step in range(steps + 1):
                if running.cost < best.cost:
                    best = running
                result = partial(self._result, problem, best)
                search.keep(result)
                counts = start, step, steps, running.evaluations
                search.report(Progress(*counts, running.cost, best.cost, lambda result=result: result().fit))  # type: ignore[misc]
                if best.cost <= self._goal or search.keeper.interrupted:
                    return best
                if step == steps or not running.advance():
                    break
            budget -= running.evaluations
            if settings.restarts is None and budget < running.evaluations:
                break
        return best

    def _result(self, problem: CircuitFidelity, best: Optimizer) -> Autoencoder:
        bare = self._search.bare
        task = bare.with_network(circuit_network(self._qubits, self._bottleneck, problem.space.unpack(best.point)))
        cost = best.cost if bare.samples.inputs.pure else Model(task).evaluate().cost
        return self._search.computed(task, self._bottleneck, 1 - cost, "lbfgs")
