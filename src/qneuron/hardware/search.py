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

from qneuron import limits
from qneuron.circuits.gate import TINY, euler_angles
from qneuron.errors import QneuronError
from qneuron.hardware.device import device_of
from qneuron.hardware.moves import Moves, MoveStyle
from qneuron.hardware.native import distance, product
from qneuron.hardware.outline import outline
from qneuron.hardware.routing import CZCircuit, NativeItem, NativeRun, Pair, Router, TrialCircuit
from qneuron.network.network import Network
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.optimizer import Optimizer
from qneuron.quantum.linalg import Array
from qneuron.tasks.model import Model
from qneuron.tasks.objective import Objective, TaskProblem
from qneuron.tasks.task import Task

SECONDS = 20.0
"""The planned work of the descents, at an effort of 1. It is counted, not timed, so that a seed repeats the result."""
MOST_WORK = 500_000_000
"""The most multiply-adds in one training step, at an effort of 1."""
LONGEST_START = 120
"""The most entangling gates in a circuit at hand that is worth a descent, where there are random starts too."""
_FINISH = 0.25  # The work of shortening the single-qubit gates, as a fraction of that of the descents.
_STEP_SECONDS, _OP_SECONDS = 8e-5, 6e-4
_HEATS = ((8, 3), (12, 1))  # How many steps every start takes, and how many of the best go on.
_STRETCH, _STEPS = 10, 1500
_PLANS = 48
_MIRRORED, _SAME_QUBITS = 0.85, 0.3  # The fractions of random starts that are mirrored, and on the best layout so far.
_PATIENCE = 24  # Descents in a row that find nothing better, after which the search ends.
_GAIN = 1e-4  # The fraction of the cost above its lower bound that counts as an improvement.


class _Rank(NamedTuple):
    """What orders circuits: any that meets the constraints comes first."""

    infeasible: bool
    cost: float


class _Trained(NamedTuple):
    rank: _Rank
    router: Router
    trial: TrialCircuit
    clifford: bool = False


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
        self.device, self._rng = device_of(hardware, own.qubits_needed), np.random.default_rng(seed)
        self._stated, self._task, self._moves = stated, stated, Moves(Router(own, self.device), self._rng)
        self._moves.exact()  # A model that does not fit is refused before any work.
        self._most, self._effort, self._tick = math.inf if cnots is None else cnots, effort, tick
        self._spent, self._stage = 0.0, "placing the circuit"
        self._best: _Trained | None = None
        self._finished: Model | None = None
        self._plans: dict[object, tuple[Objective, dict[str, Pair]]] = {}

    def run(self, circuits: Sequence[Task] = (), shorter: Sequence[Task] = ()) -> None:
        """Search. `circuits` are simplifications of the task without noise, which serve as further starts.

        `shorter` circuits trade some of the cost for fewer gates. The best is a last start, if it beats all else.
        """
        own, whole = self._moves, SECONDS * self._effort
        for moves in [*self._fitting(circuits), own]:
            gates = moves.router.entangling_gates(trial := moves.exact())
            if not own.open or gates <= (LONGEST_START // 4 if moves is own else LONGEST_START):
                self._descend(moves, [trial], MoveStyle(), self._spent + whole / 10)
        if own.open:
            self._stage = "trying other layouts and gates"
            self._descend_from_random_starts(whole)
            empty = own.empty()  # It may be that no gate pays for its noise.
            if own.router.entangling_gates(empty) <= self._most:
                self._note(self._trained(own.router, [empty], MoveStyle()))
        self._descend_from_the_best_of(shorter, whole / 5)
        self._stage = "shortening single-qubit gates"
        self._finish(self._spent + _FINISH * whole)

    def model(self) -> Model:
        """The best circuit so far, in native gates with the device's noise. Its `origin` is the stated task."""
        if self._finished is not None:
            return self._finished
        router, trial = (self._moves.router, self._moves.exact()) if self._best is None else self._best[1:3]
        items, *placed = router.native_items(trial)
        return self._model(router, _exactly_shortened(router, items), *placed)

    def _fitting(self, circuits: Sequence[Task]) -> list[Moves]:
        """The moves of each circuit that has no more qubits than the device."""
        outlines = [outline(circuit, self._stated.network.ops) for circuit in circuits]
        fitting = [each for each in outlines if each.qubits_needed <= self.device.qubits]
        return [Moves(Router(each, self.device), self._rng) for each in fitting]

    def _descend_from_the_best_of(self, circuits: Sequence[Task], work: float) -> None:
        """The circuits are scored as they are, and only a winner is trained."""
        scored = []
        for moves in self._fitting(circuits):
            if moves.router.entangling_gates(trial := moves.exact()) <= min(LONGEST_START, self._most):
                scored.append((self._trained(moves.router, [trial], MoveStyle(clifford=True)).rank, moves))
        if scored:
            rank, moves = min(scored, key=lambda pair: pair[0])
            if self._best is None or self._is_better(rank, self._best.rank):
                self._descend(moves, [moves.exact()], MoveStyle(), self._spent + work)

    def _descend_from_random_starts(self, end: float) -> None:
        """Two thirds of the work go to the kind of gates, Clifford or general, that gave the best circuit.

        Between parties, Clifford gates are favoured from the start.
        """
        moves, rng, fruitless = self._moves, self._rng, 0
        favours_clifford, on_clifford, on_general = max(moves.router.outline.parties.values()) > 0, 0.0, 0.0
        while fruitless < _PATIENCE * self._effort and (self._spent < end or not fruitless):
            clifford = on_clifford <= 2 * on_general if favours_clifford else on_clifford < on_general / 2
            style, best, began = MoveStyle(rng.random() < _MIRRORED, clifford), self._best, self._spent
            if best is not None and best.router is moves.router and rng.random() < _SAME_QUBITS:
                qubits = best.trial.qubits
            else:
                qubits = moves.random_qubits(style)
            self._descend(moves, moves.random(qubits, style), style, min(began + end / 5, end))
            if clifford:
                on_clifford += self._spent - began + _OP_SECONDS
            else:
                on_general += self._spent - began + _OP_SECONDS
            if self._best is best:
                fruitless += 1
            else:
                favours_clifford, fruitless = clifford, 0

    def _descend(self, moves: Moves, starts: Sequence[TrialCircuit], style: MoveStyle, end: float) -> None:
        """Take random moves while some of them help, and the work is not spent."""
        router = moves.router
        while router.entangling_gates(starts[0]) > self._most:
            if (shorter := moves.shortened(starts[0])) is None:
                return
            starts = [shorter]
        now, failures = self._trained(router, starts, style), 0
        self._note(now)
        while moves.open and self._spent < end:
            gates = sum(len(now.trial.circuits[index].pairs) for index in moves.open)
            behind = self._best is not None and self._is_better(self._best.rank, now.rank)
            if failures > (6 + gates if behind and not style.clifford else 10 + 2 * gates):
                break
            trials = moves.moved(now.trial, style if self._rng.random() < 0.9 else style._replace(mirrored=False))
            failures += 1
            if router.entangling_gates(trials[0]) <= self._most:
                found = self._trained(router, trials, style, now.rank)
                if self._is_improvement(found, now):
                    now, failures = found, 0
                    self._note(now)
        if style.clifford and now is self._best:  # Gates that are not Clifford may do better still.
            self._descend(moves, [now.trial], style._replace(clifford=False), min(end, self._spent + 1))
        moved = now.trial._replace(qubits=router.qubits_for([circuit.pairs for circuit in now.trial.circuits]))
        if moved.qubits != now.trial.qubits and router.entangling_gates(moved) <= self._most:
            self._note(self._trained(router, [moved], MoveStyle()))

    def _trained(
        self, router: Router, trials: Sequence[TrialCircuit], style: MoveStyle, rival: _Rank | None = None
    ) -> _Trained:
        """The best of some trials that differ only in their single-qubit gates. Clifford gates are not trained."""
        objective, slots = self._coarse(router, trials[0])
        space, points = objective.space, np.zeros((len(trials), objective.space.size))
        stacks = [np.array([each.singles for each in own]) for own in zip(*(t.circuits for t in trials), strict=True)]
        for name, (index, slot) in slots.items():
            space.view(points, name)[:, 0] = stacks[index][:, slot][..., space.columns(name)]
        if style.clifford:
            ranks = [_Rank(not feasible, cost) for cost, feasible in map(objective.judge, points)]
            self._spend(len(points) * (objective.seconds + _STEP_SECONDS) / 2)
            return _Trained(min(ranks), router, trials[ranks.index(min(ranks))], clifford=True)
        optimizer = self._optimized(objective, list(points), rival)
        values = space.unpack(optimizer.point)
        for name, (index, slot) in slots.items():
            stacks[index][0, slot] = values[name][0]
        circuits = (CZCircuit(each.pairs, stack[0]) for each, stack in zip(trials[0].circuits, stacks, strict=True))
        return _Trained(_rank(optimizer), router, TrialCircuit(trials[0].qubits, tuple(circuits)))

    def _coarse(self, router: Router, trial: TrialCircuit) -> tuple[Objective, dict[str, Pair]]:
        """The objective of an arrangement of gates. The latest are kept, since planning takes as long as training."""
        key = router, tuple(sorted(trial.qubits.items())), tuple(circuit.pairs for circuit in trial.circuits)
        if (found := self._plans.pop(key, None)) is None:
            network, slots = router.coarse(trial)
            found = self._objective(network), slots
        self._plans[key] = found
        if len(self._plans) > _PLANS or found[0].seconds > 100 * _STEP_SECONDS:  # A slow one has large buffers.
            del self._plans[next(iter(self._plans))]
        return found

    def _objective(self, network: Network) -> Objective:
        self._task = self._task.with_network(network)
        objective, most = Objective(self._task), int(MOST_WORK * max(self._effort, 1))
        advice = "Raise the effort, use fewer qubits, or simplify it without a device."
        limits.require_at_most(objective.plan.work, most, "multiply-adds in a training step under the noise", advice)
        self._spend(_OP_SECONDS * len(network.ops))
        return objective

    def _optimized(self, objective: Objective, points: Sequence[Array], rival: _Rank | None) -> Optimizer:
        """Training from the most promising point. It ends early once its pace cannot catch up with a rival."""

        def advance(optimizer: Optimizer, steps: int) -> bool:
            evaluations = optimizer.evaluations
            moving = bool(objective.space.size) and all(optimizer.advance() for _ in range(steps))
            self._spend((objective.seconds + _STEP_SECONDS) * (optimizer.evaluations - evaluations + 1))
            return moving

        starts = [LBFGS().started(TaskProblem(objective), point) for point in points]
        end = self._spent + SECONDS * max(self._effort, 0.1) / 5
        for steps, survivors in _HEATS:
            for optimizer in starts:
                advance(optimizer, steps)
            starts = sorted(starts, key=lambda start: start.merit)[:survivors]
        (optimizer,) = starts
        for _ in range(_STEPS // _STRETCH):
            before = optimizer.merit
            if self._spent > end or not advance(optimizer, _STRETCH):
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
        """Whether a circuit has a lower cost, or as low a cost with fewer entangling gates or with Clifford gates."""
        if self._is_better(new.rank, old.rank):
            return True
        ours, theirs = ((each.router.entangling_gates(each.trial), not each.clifford) for each in (new, old))
        return ours < theirs and not self._is_better(old.rank, new.rank)

    def _note(self, found: _Trained) -> None:
        if self._best is None or self._is_improvement(found, self._best):
            self._best = found

    def _finish(self, end: float) -> None:
        """Shorten one single-qubit gate at a time, the nearest to a shorter form first, where that does not cost."""
        if self._best is None:
            raise QneuronError(
                f"the fixed gates take more than {self._most} entangling gates on {self.device.name}. Allow more."
            )
        _, router, trial, _ = self._best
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
        items = [_rounded(item) if isinstance(item, NativeRun) else item for item in items]
        network, placement, _ = router.native(items, *placed)
        return Model(self._stated.with_network(network), origin=self._stated, placement=placement)

    def _spend(self, seconds: float) -> None:
        self._spent += seconds
        self._tick(self._stage, min(self._spent / ((1 + _FINISH) * SECONDS * self._effort), 1.0))


def _rank(optimizer: Optimizer) -> _Rank:
    return _Rank(not optimizer.feasible, optimizer.cost if optimizer.feasible else optimizer.merit)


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


def _rounded(run: NativeRun) -> NativeRun:
    """A run with nearly round angles made multiples of π/4, and without its rotations by zero.

    Training leaves an angle about 1e-7 from a minimum, and the cost changes by the square of that.
    """
    tolerance, gates = 1e-6 if run.trainable else TINY, []
    for gate in run.gates:
        offsets = [math.remainder(angle, math.pi / 4) for angle in gate.angles]
        angles = tuple(a - off if abs(off) < tolerance else a for a, off in zip(gate.angles, offsets, strict=True))
        if angles != (0,):
            gates.append(replace(gate, angles=angles))
    return run._replace(gates=gates)
