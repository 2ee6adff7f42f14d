"""The search for the circuit with the lowest cost on a device.

Each descent changes one entangling gate at a time, retrains under the device's noise, and keeps what lowers the cost.
Descents start from the circuits at hand and from random ones. The best result is then written in native gates, loses
the single-qubit pulses that do not pay for their noise, and is trained once more under the exact noise.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from qneuron.circuits.gate import TINY, StandardGate, euler_angles
from qneuron.errors import QneuronError
from qneuron.hardware.device import device_of
from qneuron.hardware.native import distance, product
from qneuron.hardware.outline import outline
from qneuron.hardware.routing import CZCircuit, NativeItem, NativeRun, Pair, Router, TrialCircuit
from qneuron.network.network import Network
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array, polar
from qneuron.tasks.model import Model
from qneuron.tasks.objective import Objective, TaskProblem
from qneuron.tasks.task import Task

SECONDS = 24.0
"""The planned work of the descents, at an effort of 1. It is counted, not timed, so that a seed repeats the result."""
LONGEST_START = 120
"""The most entangling gates in a circuit at hand that is worth a descent, where there are random starts too."""
_FINISH = 0.25  # The work of shortening the single-qubit gates, as a fraction of that of the descents.
_STEP_SECONDS, _OP_SECONDS = 8e-5, 6e-4
_STARTS, _FIRST_STEPS, _STRETCH, _STEPS = 3, 12, 10, 1500
_PATIENCE = 12  # Descents in a row that find nothing better, after which the search ends.
_GAIN = 1e-4  # The fraction of the cost above its lower bound that counts as an improvement.


class _Rank(NamedTuple):
    """What orders circuits: any that meets the constraints comes first."""

    infeasible: bool
    cost: float


class _Trained(NamedTuple):
    rank: _Rank
    router: Router
    trial: TrialCircuit


class DeviceSearch:
    """One search. It may be stopped at any time by an exception from `tick`, and `model` then gives the best so far.

    Args:
        stated: The task as the user stated it, with trained values.
        hardware: The device, as `device_of` takes it.
        cnots: The most entangling gates that the circuit may have.
        effort: A factor on the work.
        seed: Where all randomness comes from.
        tick: Called with the stage and the fraction of the work that is spent.
    """

    def __init__(
        self,
        stated: Task,
        hardware: Any,
        cnots: int | None = None,
        effort: float = 1.0,
        seed: int = 0,
        tick: Callable[[str, float], None] = lambda stage, done: None,
    ) -> None:
        for extra in stated.require_cost().extra:
            if extra.after is not None or not set(extra.wires or ()) <= set(stated.network.outputs):
                raise QneuronError(
                    "on a device, a cost can read only the outputs. Remove the extra cost on other wires."
                )
        own = outline(stated, stated.network.ops)
        self.device = device_of(hardware, max(len(own.wires_of(party)) for party in own.parties.values()))
        self._stated, self._task, self._router = stated, stated, Router(own, self.device)
        self._router.qubits_for([() for _ in own.segments])  # A model that does not fit is refused before any work.
        self._most, self._effort, self._tick = math.inf if cnots is None else cnots, effort, tick
        self._rng, self._spent, self._stage = np.random.default_rng(seed), 0.0, "placing the circuit"
        self._best: _Trained | None = None
        self._finished: Model | None = None

    def run(self, circuits: Sequence[Task] = ()) -> None:
        """Search. `circuits` are simplifications of the task without noise, which serve as further starts."""
        routers = [Router(outline(circuit, self._stated.network.ops), self.device) for circuit in circuits]
        wide = any(segment.trainable and len(segment.wires) > 1 for segment in self._router.segments)
        whole = SECONDS * self._effort
        for router in [*routers, self._router]:
            if len(router.outline.parties) <= len(self._router.outline.parties):
                trial = self._exact(router)
                if not wide or router.entangling_gates(trial) <= LONGEST_START:
                    self._descend(router, trial, self._spent + whole / 8)
        self._stage, fruitless = "trying other layouts and gates", 0
        while wide and fruitless < _PATIENCE * self._effort and (self._spent < whole or self._best is None):
            before, mirrored = self._best, self._rng.random() < 0.8
            self._descend(self._router, self._random(mirrored), min(self._spent + whole / 5, whole), mirrored)
            fruitless = 0 if self._best is not before else fruitless + 1
        self._stage = "shortening single-qubit gates"
        self._finish(self._spent + _FINISH * whole)

    def model(self) -> Model:
        """The best circuit so far, in native gates with the device's noise. Its `origin` is the stated task."""
        if self._finished is not None:
            return self._finished
        router, trial = (self._router, self._exact(self._router)) if self._best is None else self._best[1:]
        items, *placed = router.native_items(trial)
        return self._model(router, _exactly_shortened(router, items), *placed)

    def _exact(self, router: Router) -> TrialCircuit:
        circuits = tuple(map(CZCircuit.exact, router.segments))
        return TrialCircuit(router.qubits_for([circuit.pairs for circuit in circuits]), circuits)

    def _random(self, mirrored: bool) -> TrialCircuit:
        """A layout that suits a random tree on each segment's wires, and random gates on the pairs that it couples."""
        router, rng = self._router, self._rng
        circuits = [self._random_tree(index) for index in range(len(router.segments))]
        for index in range(len(circuits)) if mirrored else ():
            circuits = _mirrored(router, circuits, index)
        qubits = router.qubits_for([circuit.pairs for circuit in circuits])
        if self._best is not None and self._best.router is router and rng.random() < 0.3:
            qubits = dict(self._best.trial.qubits)
        for index, segment in enumerate(router.segments):
            if segment.trainable and (pairs := router.direct_pairs(segment, qubits)):
                layers = [rng.permutation(len(pairs)) for _ in range(3)]
                count = (
                    len(segment.wires)
                    - 1
                    + int(rng.geometric(2 / len(segment.wires) ** (1 if mirrored else 2) / 1.5))
                    - 1
                )
                chosen = tuple(pairs[number] for number in np.concatenate(layers)[:count])
                circuits[index] = CZCircuit(chosen, self._haar(2 * len(chosen) + len(segment.wires)))
                circuits = _mirrored(router, circuits, index) if mirrored else circuits
        return TrialCircuit(qubits, tuple(circuits))

    def _random_tree(self, index: int) -> CZCircuit:
        segment = self._router.segments[index]
        if not segment.trainable or len(segment.wires) == 1:
            return CZCircuit.exact(segment)
        order = self._rng.permutation(len(segment.wires)).tolist()
        parents = (index if self._rng.random() < 0.8 else self._rng.integers(index + 1) for index in range(len(order)))
        return CZCircuit(
            tuple((order[parent], wire) for parent, wire in zip(parents, order[1:], strict=False)), np.eye(2)
        )

    def _descend(self, router: Router, trial: TrialCircuit, end: float, mirrored: bool = False) -> None:
        """Take random moves from a trial while some of them help, and the work is not spent."""
        open_segments = [n for n, segment in enumerate(router.segments) if segment.trainable and len(segment.wires) > 1]
        while router.entangling_gates(trial) > self._most:
            if not (longer := [index for index in open_segments if trial.circuits[index].pairs]):
                return
            index = self._rng.choice(longer)
            shorter = trial.circuits[index].without(self._rng.integers(len(trial.circuits[index].pairs)))
            trial = trial._replace(circuits=(*trial.circuits[:index], shorter, *trial.circuits[index + 1 :]))
        now, failures = self._trained(router, [trial], None), 0
        self._note(now)
        while open_segments and self._spent < end:
            gates = sum(len(now.trial.circuits[index].pairs) for index in open_segments)
            behind = self._best is not None and self._is_better(self._best.rank, now.rank)
            if failures > (6 + gates if behind else 12 + 3 * gates):
                break
            trials = self._moved(router, now.trial, self._rng.choice(open_segments), mirrored and failures < 8)
            failures += 1
            if router.entangling_gates(trials[0]) <= self._most:
                found = self._trained(router, trials, now.rank)
                if self._is_improvement(found, now):
                    now, failures = found, 0
                    self._note(now)
        moved = now.trial._replace(qubits=router.qubits_for([circuit.pairs for circuit in now.trial.circuits]))
        if moved.qubits != now.trial.qubits and router.entangling_gates(moved) <= self._most:
            self._note(self._trained(router, [moved], None))

    def _moved(self, router: Router, trial: TrialCircuit, index: int, mirrored: bool) -> list[TrialCircuit]:
        """A few starts for one new arrangement: a CZ less, one more, one moved, two wires swapped, or none of these."""
        rng, segment, circuit = self._rng, router.segments[index], trial.circuits[index]
        move = rng.choice(["remove", "insert", "move", "swap", "restart"], p=[0.25, 0.25, 0.3, 0.1, 0.1])
        if move in ("remove", "move") and circuit.pairs:
            circuit = circuit.without(rng.integers(len(circuit.pairs)))
        elif move == "remove":
            move = "insert"
        if move == "swap":
            trial = _swapped(router, trial, *rng.choice(segment.wires, 2, replace=False).tolist())
            circuit, mirrored = trial.circuits[index], False
        pairs = router.direct_pairs(segment, trial.qubits)
        position, pair = rng.integers(len(circuit.pairs) + 1), pairs[rng.integers(len(pairs))]
        trials = []
        for start in range(_STARTS):
            changed = circuit.inserted(position, pair, self._haar(2)) if move in ("insert", "move") else circuit
            if move == "restart" or start == _STARTS - 1:
                changed = changed._replace(singles=self._haar(len(changed.singles)))
            else:  # Training cannot leave a saddle point that it starts on exactly.
                changed = changed._replace(
                    singles=polar(changed.singles + 0.2 * start * self._haar(len(changed.singles)))
                )
            circuits = [*trial.circuits[:index], changed, *trial.circuits[index + 1 :]]
            trials.append(trial._replace(circuits=tuple(_mirrored(router, circuits, index) if mirrored else circuits)))
        return trials

    def _trained(self, router: Router, trials: Sequence[TrialCircuit], rival: _Rank | None) -> _Trained:
        """The best of some trials that differ only in their single-qubit gates, after training."""
        network, slots = router.coarse(trials[0])
        objective = self._objective(network)
        space, points = objective.space, []
        for trial in trials:
            points.append(np.zeros(space.size))
            for name, (index, slot) in slots.items():
                space.view(points[-1], name)[0] = trial.circuits[index].singles[slot][:, space.columns(name)]
        optimizer = self._optimized(objective, points, rival)
        singles, values = [circuit.singles.copy() for circuit in trials[0].circuits], space.unpack(optimizer.point)
        for name, (index, slot) in slots.items():
            singles[index][slot] = values[name][0]
        circuits = tuple(
            circuit._replace(singles=own) for circuit, own in zip(trials[0].circuits, singles, strict=True)
        )
        return _Trained(_rank(optimizer), router, trials[0]._replace(circuits=circuits))

    def _objective(self, network: Network) -> Objective:
        self._task = self._task.with_network(network)
        self._spend(_OP_SECONDS * len(network.ops))
        return Objective(self._task)

    def _optimized(self, objective: Objective, points: Sequence[Array], rival: _Rank | None) -> Optimizer:
        """Training from the most promising point. It ends early once its pace cannot catch up with a rival."""

        def advance(optimizer: Optimizer, steps: int) -> bool:
            evaluations = optimizer.evaluations
            moving = bool(objective.space.size) and all(optimizer.advance() for _ in range(steps))
            self._spend((objective.seconds + _STEP_SECONDS) * (optimizer.evaluations - evaluations + 1))
            return moving

        starts = [LBFGS().started(TaskProblem(objective), point) for point in points]
        for optimizer in starts:
            advance(optimizer, _FIRST_STEPS)
        optimizer = min(starts, key=lambda start: start.merit)
        for _ in range(_STEPS // _STRETCH):
            before = optimizer.merit
            if not advance(optimizer, _STRETCH):
                break
            gain = abs(before - optimizer.merit)
            if optimizer.feasible and gain < 0.1 * self._resolution(optimizer.cost):
                break
            if rival and not rival.infeasible and optimizer.merit - 10 * gain > rival.cost:
                break
        return optimizer

    def _resolution(self, cost: float) -> float:
        return _GAIN * min(abs(cost - self._stated.lower_bound), self._stated.scale) + 1e-13 * self._stated.scale

    def _is_better(self, rank: _Rank, other: _Rank) -> bool:
        return rank < other._replace(cost=other.cost - self._resolution(other.cost))

    def _is_improvement(self, new: _Trained, old: _Trained) -> bool:
        """Whether a circuit has a lower cost, or as low a cost and fewer entangling gates."""
        if self._is_better(new.rank, old.rank):
            return True
        shorter = new.router.entangling_gates(new.trial) < old.router.entangling_gates(old.trial)
        return shorter and not self._is_better(old.rank, new.rank)

    def _note(self, found: _Trained) -> None:
        if self._best is None or self._is_improvement(found, self._best):
            self._best = found

    def _finish(self, end: float) -> None:
        """Shorten one single-qubit gate at a time, the nearest to a shorter form first, where that does not cost."""
        if self._best is None:
            raise QneuronError(
                f"the fixed gates take more than {self._most} entangling gates on {self.device.name}. Allow more."
            )
        _, router, trial = self._best
        items, *placed = router.native_items(trial)
        rank, items = self._retrained(router, _exactly_shortened(router, items), placed, None)
        tried: set[tuple[int, int]] = set()
        while self._spent < end:
            options = [option for option in _shorter_runs(router, items) if option[1:3] not in tried]
            if not options:
                break
            _, index, form, run = min(options, key=lambda option: option[0])
            tried.add((index, form))
            allowed = rank._replace(cost=rank.cost + 1e-3 * self._resolution(rank.cost))
            found, changed = self._retrained(router, [*items[:index], run, *items[index + 1 :]], placed, allowed)
            if found <= allowed:
                rank, items = found, changed
        if rank.infeasible:
            raise QneuronError(
                f"no circuit was found that meets the task's constraints under the noise of {self.device.name}. "
                "Relax them, or raise the effort."
            )
        self._finished = self._model(router, items, *placed)

    def _retrained(
        self, router: Router, items: list[NativeItem], placed: Sequence[dict[str, int]], rival: _Rank | None
    ) -> tuple[_Rank, list[NativeItem]]:
        network, _, slots = router.native(items, *placed)
        objective = self._objective(network)
        optimizer = self._optimized(objective, [objective.space.given(np.zeros(objective.space.size))], rival)
        values, items = objective.space.unpack(optimizer.point), list(items)
        for name, (index, number) in slots.items():
            run = items[index]
            assert isinstance(run, NativeRun)
            angles = (
                euler_angles(values[name][0]) if np.ndim(values[name]) else (math.remainder(values[name], math.tau),)
            )
            gates = list(run.gates)
            gates[number] = replace(gates[number], angles=angles)
            items[index] = run._replace(gates=gates)
        return _rank(optimizer), items

    def _model(self, router: Router, items: Sequence[NativeItem], *placed: dict[str, int]) -> Model:
        items = [item._replace(gates=_needed(item.gates)) if isinstance(item, NativeRun) else item for item in items]
        network, placement, _ = router.native(items, *placed)
        return Model(self._stated.with_network(network), origin=self._stated, placement=placement)

    def _haar(self, count: int) -> Array:
        return polar(self._rng.standard_normal((count, 2, 4)).view(complex))

    def _spend(self, seconds: float) -> None:
        self._spent += seconds
        self._tick(self._stage, min(self._spent / ((1 + _FINISH) * SECONDS * self._effort), 1.0))


def _rank(optimizer: Optimizer) -> _Rank:
    return _Rank(not optimizer.feasible, optimizer.cost if optimizer.feasible else optimizer.merit)


def _mirrored(router: Router, circuits: Sequence[CZCircuit], index: int) -> list[CZCircuit]:
    """The circuits, with the complex conjugate of one in the same place at each other party.

    U ⊗ U* leaves a Bell pair as it is, so most protocols on shared pairs have this form.
    """
    rows: dict[int, list[int]] = {}
    for number, segment in enumerate(router.segments):
        if segment.trainable and len(segment.wires) > 1:
            rows.setdefault(router.outline.parties[segment.wires[0]], []).append(number)
    twins = next((group for group in zip(*rows.values(), strict=False) if index in group), ())
    circuits, width = list(circuits), len(router.segments[index].wires)
    for twin in twins:
        if twin != index and len(router.segments[twin].wires) == width:
            circuits[twin] = circuits[index]._replace(singles=circuits[index].singles.conj())
    return circuits


def _swapped(router: Router, trial: TrialCircuit, first: str, second: str) -> TrialCircuit:
    """The trial with two wires on each other's qubits. A trainable segment on both leaves its gates in place."""
    circuits = list(trial.circuits)
    for index, segment in enumerate(router.segments):
        if segment.trainable and first in segment.wires and second in segment.wires:
            order = [segment.wires.index({first: second, second: first}.get(wire, wire)) for wire in segment.wires]
            pairs, singles = circuits[index]
            moved: Iterator[Pair] = ((order[a], order[b]) for a, b in pairs)
            circuits[index] = CZCircuit(
                tuple(moved), np.concatenate([singles[: -len(order)], singles[-len(order) :][order]])
            )
    return TrialCircuit({**trial.qubits, first: trial.qubits[second], second: trial.qubits[first]}, tuple(circuits))


def _shorter_runs(router: Router, items: Sequence[NativeItem]) -> Iterator[tuple[float, int, int, NativeRun]]:
    """Each shorter form of each trainable single-qubit run: how far it is, the run's index, and the form's."""
    for index, item in enumerate(items):
        if isinstance(item, NativeRun) and item.trainable and item.gates:
            matrix = product(item.gates)
            for form, gates in enumerate(router.device.basis.sequences(matrix, item.gates[0].qubits[0])):
                if len(gates) < len(item.gates):
                    yield distance(gates, matrix), index, form, item._replace(gates=gates)


def _exactly_shortened(router: Router, items: Sequence[NativeItem]) -> list[NativeItem]:
    """The items, with each single-qubit run in its shortest exact form."""
    items = list(items)
    for index, item in enumerate(items):
        if isinstance(item, NativeRun) and len(item.wires) == 1:
            matrix = product(item.gates)
            forms = router.device.basis.sequences(matrix, item.gates[0].qubits[0])
            items[index] = item._replace(gates=next(form for form in forms if distance(form, matrix) < 1e-9))
    return items


def _needed(gates: Sequence[StandardGate]) -> list[StandardGate]:
    return [gate for gate in gates if len(gate.angles) != 1 or abs(gate.angles[0]) > TINY]
