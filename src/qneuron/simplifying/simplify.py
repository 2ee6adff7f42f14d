"""`simplify`: from a trained model to the shortest circuit of standard gates found that does as well."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec

from qneuron import limits
from qneuron.circuits.compile import to_circuit
from qneuron.engine import cores
from qneuron.errors import QneuronError, at
from qneuron.files import PathLike, check_writable
from qneuron.keeping import Keeper
from qneuron.network.checks import place
from qneuron.network.instruments import Instrument
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.unitaries import Switch, Unitary
from qneuron.simplifying.blocks import Coupling, is_open, owner, untied
from qneuron.simplifying.counts import GateCounts, count, count_native
from qneuron.simplifying.dilation import instruments
from qneuron.simplifying.pareto import RESOLUTION
from qneuron.simplifying.search import CircuitSearch
from qneuron.spec import Natural, NonNegative, Positive, checked, seed_or_new
from qneuron.tasks.model import Model
from qneuron.tasks.objective import Objective
from qneuron.tasks.scores import Scores, score
from qneuron.tasks.subjects import Subject, model_of, stated_task
from qneuron.tasks.task import Task

WIDEST = 9
"""The most qubits in one trainable unitary."""
MOST_OPS = 500
MOST_WORK = 5_000_000_000
"""The most multiply-adds in one training step, at an effort of 1."""
_SHORTER = 6  # The rows of the trade-off that are tried on a device.
_PLACING = 0.002  # The effort of only putting a finished circuit on a device.


class SimplifyProgress(NamedTuple):
    """What the search is doing, and the fraction of its work that is spent. It often ends long before that is 1."""

    stage: str
    done: float


class TradeOffRow(msgspec.Struct, frozen=True):
    """The best circuit found with that many CNOTs."""

    cnots: int
    cost: float
    fidelity: float | None
    success: float


class SimplifyReport(msgspec.Struct, frozen=True):
    """How a search ended."""

    scores: Scores
    before: Scores
    """The scores of the model that was given."""
    counts: GateCounts
    trade_off: tuple[TradeOffRow, ...]
    """Each row is better than all those with fewer CNOTs."""
    decomposed: tuple[str, ...]
    """The ops for which no short circuit was found, and whose matrices were decomposed exactly."""
    unchanged: Mapping[str, str]
    """The trainable ops that are still matrices, each with the reason."""
    stop: Literal["finished", "interrupted"]
    seed: int
    seconds: float


class Simplified(Model, frozen=True, kw_only=True):
    """A model of standard gates, with the `report` of its search. It is saved as a plain model."""

    report: SimplifyReport

    def to_table(self) -> dict[str, Any]:
        return Model(self.task, origin=self.origin, placement=self.placement).to_table()


def simplify(
    model: Subject,
    *,
    tolerance: float = 1e-6,
    cnots: int | None = None,
    hardware: Any = None,
    effort: float = 1.0,
    seed: int | None = None,
    output: PathLike | None = None,
    progress: Callable[[SimplifyProgress], None] | None = None,
) -> Simplified:
    """The shortest circuit of standard gates found that does as well as a model. Ctrl-C gives the best so far.

    Only trainable ops on qubits change, and each stays on its own wires, so the parties stay apart. The result
    has no more CNOTs than the plain export of the model, and its `origin` is the task as the user stated it.

    Args:
        model: A fit, a model, a task whose ops have values, or the path of one. It needs a cost.
        tolerance: How far the cost may rise, as a fraction of what is at stake: the distance from the best baseline
            down to the least value that the cost can have.
        cnots: Give the best circuit with at most this many CNOTs, even if it is worse than the tolerance allows.
        hardware: Give the circuit with the lowest cost on this device, under its noise and in its native gates. It is
            the name of a fake backend, a Qiskit backend or target, or the path of a device file.
        effort: A factor on the work that the search may do.
        seed: The same seed gives the same circuit.
        output: A model file that holds the best circuit so far while the search runs, and the result at its end.
        progress: Called after each training step.

    >>> from qneuron import load_task, train
    >>> circuit = simplify(train(load_task("distill"), seed=1).model, seed=1)
    >>> circuit.report.counts.gates, round(circuit.evaluate().fidelity, 6)
    ({'cx': 2}, 0.813758)
    """
    began, given = time.perf_counter(), model_of(model)
    task, stated = given.task, stated_task(given)
    tolerance, effort = checked("tolerance", tolerance, NonNegative), checked("effort", effort, Positive)
    cnots, seed = checked("cnots", cnots, Natural | None), seed_or_new(seed)
    is_too_long = cnots is not None and count(task.network).cnots > cnots
    if hardware is not None or given.placement is not None or is_too_long:
        task = stated  # The gates of an earlier simplification were trained, so they may go.
    if output is not None:
        check_writable(output)
    with cores.one_blas_thread, Keeper() as keeper:
        job = _Job(task, stated, tolerance, effort, seed, keeper, output, progress)
        with suppress(KeyboardInterrupt):
            if hardware is None:
                job.find_shortest(cnots)
            else:
                job.find_best_on_device(hardware, cnots)
        if job.best is None:
            raise KeyboardInterrupt
        best = job.best()
        if output is not None:
            best.save(output)
    scores, search = score(best.task), job.search
    counts = count(best.network) if search else count_native(best)
    report = SimplifyReport(
        scores=scores,
        before=score(task),
        counts=counts,
        trade_off=_trade_off(counts.cnots, scores, search) if search else (),
        decomposed=tuple(dict.fromkeys(map(owner, search.decomposed))) if search else (),
        unchanged=_still_matrices(best.network) if search else {},
        stop="finished" if job.finished else "interrupted",
        seed=seed,
        seconds=time.perf_counter() - began,
    )
    return Simplified(best.task, origin=best.origin, placement=best.placement, report=report)


class _Job(msgspec.Struct):
    """One call of `simplify`. Once a search has begun, `best` gives its best model so far."""

    task: Task
    stated: Task
    tolerance: float
    effort: float
    seed: int
    keeper: Keeper
    output: PathLike | None
    progress: Callable[[SimplifyProgress], None] | None
    best: Callable[[], Model] | None = None
    search: CircuitSearch | None = None
    finished: bool = False

    def find_shortest(self, cnots: int | None) -> None:
        """Ops of one name get the same gates, unless the plain export does better by treating each use by itself."""
        self._adopt(search := self._search(self.task, self.effort))
        search.run(cnots)
        if cnots is None and (apart := untied(self.task)) is not None:
            tied = _exported_cnots(search.circuit())
            if tied > _exported_cnots(self.task):
                search = self._search(apart, self.effort)
                search.run()
                if _exported_cnots(search.circuit()) < tied:
                    self._adopt(search)
        self.finished = True

    def _adopt(self, search: CircuitSearch) -> None:
        self.search, self.best = search, lambda: Model(search.circuit(), origin=self.stated)

    def find_best_on_device(self, hardware: Any, cnots: int | None) -> None:
        """The shortest circuit without noise is one start of the search on the device."""
        from qneuron.hardware.search import DeviceSearch

        placing = DeviceSearch(self.stated, hardware, cnots, self.effort, self.seed, self._tick)
        starts: list[Task] = []
        shorter: list[Task] = []
        device, self.best = placing.device, placing.model
        with suppress(limits.TooLarge):
            effort = self.effort if device.is_ideal else self.effort / 3
            search = self._search(self.task, effort, device.patch)
            search.run()
            starts, shorter = [search.circuit()], [] if device.is_ideal else search.shorter_circuits(_SHORTER)
            if device.is_ideal and search.is_synthesis and cnots is None:  # It fits, and no noise is to be weighed.
                placing = DeviceSearch(self.stated, hardware, cnots, self.effort * _PLACING, self.seed, self._tick)
                self.best = placing.model
        placing.run(starts, shorter)
        self.finished = True

    def _search(self, task: Task, effort: float, coupling: Coupling = lambda qubits: None) -> CircuitSearch:
        step = _checked_step(task, self.effort)
        return CircuitSearch(task, self.stated.network, self.tolerance, effort, step, self.seed, self._tick, coupling)

    def _tick(self, stage: str, done: float) -> None:
        if self.progress is not None:
            self.progress(SimplifyProgress(stage, done))
        if self.keeper.interrupted:
            raise KeyboardInterrupt
        if (best := self.best) is not None and (output := self.output) is not None:
            self.keeper.keep(lambda: self._save(best(), output))

    def _save(self, model: Model, output: PathLike) -> None:
        """Keep the best so far, unless a device's noise takes it past a constraint: that is no result."""
        if model.placement is None or score(model.task).feasible:
            model.save(output)


def _exported_cnots(task: Task) -> float:
    """The CNOTs of a task's export, or infinity if it has none."""
    try:
        return to_circuit(task).counts.cnots
    except QneuronError:
        return math.inf


def _checked_step(task: Task, effort: float) -> float:
    """The planned time of one training step, once the task has proved to be within the limits."""
    task.require_cost()
    advice = "Export the model as it is, which decomposes each op exactly."
    limits.require_at_most(sum(op.size for op in task.network.ops), MOST_OPS, "ops and gates to simplify", advice)
    for number, op in enumerate(task.network.ops):
        if isinstance(op, Unitary | Switch) and is_open(op, task.network) and getattr(op, "form", None) != "circuit":
            with at(place(number, op)):
                limits.require_at_most(len(op.touched), WIDEST, "qubits in an op to simplify", advice)
    trainable = [op for op in task.network.ops if op.trainable]
    if trainable and all(isinstance(op, Instrument) for op in trainable) and not instruments(task.network):
        raise QneuronError(
            f"a circuit holds only qubits, and the op {trainable[0].name!r} cannot become gates: "
            f"{_reason(trainable[0], task.network)}. Export the matrices, to npz."
        )
    for name, op in instruments(task.network).items():
        with at(f"op {name!r}"):
            limits.require_at_most(len(op.takes), WIDEST, "qubits in an op to simplify", advice)
    advice = "Raise the effort, use fewer samples, or export the model as it is."
    objective, most = Objective(task), int(MOST_WORK * max(effort, 1))
    limits.require_at_most(objective.plan.work, most, "multiply-adds in a training step", advice)
    return objective.seconds


def _still_matrices(network: Network) -> dict[str, str]:
    ops = (op for op in network.ops if op.trainable and isinstance(op, Unitary | Switch | Instrument))
    return {str(op.name): _reason(op, network) for op in ops}


def _reason(op: Op, network: Network) -> str:
    for wire in op.touched:
        if network.wires[wire] != 2:
            return f"its wire {wire!r} has {network.wires[wire]} levels"
    return "no Clifford circuit was found, and its decomposition would take thousands of gates"


def _trade_off(cnots: int, scores: Scores, search: CircuitSearch) -> tuple[TradeOffRow, ...]:
    """A row for each circuit that beats all shorter ones. The result, with its CNOTs and scores, wins any tie."""
    scored = [(cnots, scores), *((fewer, score(task)) for fewer, task in search.pareto_front())]
    rows: dict[int, TradeOffRow] = {}
    for length, each in sorted(scored, key=lambda pair: pair[0]):
        if all(each.cost < row.cost - 2 * RESOLUTION * search.stake for row in rows.values()):
            rows[length] = TradeOffRow(length, each.cost, each.fidelity, each.success)
    return tuple(rows.values())
