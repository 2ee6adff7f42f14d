"""`simplify`: from a trained model to the shortest circuit of standard gates found that does as well."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec

from qneuron import limits
from qneuron.engine import cores
from qneuron.errors import at
from qneuron.keeping import Keeper
from qneuron.network.checks import place
from qneuron.network.unitaries import Switch, Unitary
from qneuron.seeds import seed_or_new
from qneuron.simplifying.counts import Counts, count
from qneuron.simplifying.opening import owner
from qneuron.simplifying.pareto import BETTER
from qneuron.simplifying.search import Search
from qneuron.simplifying.writing import written
from qneuron.spec import Natural, NonNegative, Positive, checked
from qneuron.tasks.model import Model
from qneuron.tasks.objective import Objective
from qneuron.tasks.scores import Scores, score
from qneuron.tasks.subjects import task_of
from qneuron.tasks.task import Task

WIDEST = 6
"""The most qubits in one trainable unitary."""
MOST_OPS = 500
MOST_WORK = 10_000_000
"""The most multiply-adds in one training step, at an effort of 1."""
_ROUNDING = 1e-12


class Progress(NamedTuple):
    """What the search is doing, and the share of its work that is gone. It mostly ends long before that reaches 1."""

    stage: str
    done: float


class Row(msgspec.Struct, frozen=True):
    """The best circuit found with that many CNOTs."""

    cnots: int
    cost: float
    fidelity: float | None
    success: float


class Report(msgspec.Struct, frozen=True):
    """How a search ended."""

    scores: Scores
    before: Scores
    """The scores of the model that was given."""
    counts: Counts
    trade_off: tuple[Row, ...]
    """Each row is better than all those with fewer CNOTs."""
    decomposed: tuple[str, ...]
    """The ops for which no short circuit was found, and whose matrices were decomposed exactly."""
    stop: Literal["finished", "interrupted"]
    seed: int
    seconds: float


class Simplified(Model, frozen=True, kw_only=True):
    """A model of standard gates, with the `report` of its search. It is saved as a plain model."""

    report: Report

    def to_table(self) -> dict[str, Any]:
        return Model(self.task).to_table()


def simplify(
    model: Model,
    *,
    tolerance: float = 1e-6,
    cnots: int | None = None,
    effort: float = 1.0,
    seed: int | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Simplified:
    """The shortest circuit of standard gates found that does as well as a model. Ctrl-C gives the best so far.

    Only trainable ops on qubits change, and each stays on its own wires, so the parties stay apart.

    Args:
        model: A trained model, with a cost.
        tolerance: How far the cost may rise. The joint fidelity, the chance of success and the cost on validation
            data may slip as far, or by 1e-4 if that is more.
        cnots: Give the best circuit with at most this many CNOTs, even if it is worse than the tolerance allows.
        effort: A factor on the work that the search may do.
        seed: The same seed gives the same circuit.
        progress: Called after each training step.

    >>> from qneuron import load_task, train
    >>> circuit = simplify(train(load_task("distill"), seed=1).model, seed=1)
    >>> circuit.report.counts.gates, round(circuit.evaluate().fidelity, 6)
    ({'cx': 2}, 0.813758)
    """
    began, task = time.perf_counter(), Model(task_of(model)).task
    tolerance = max(checked("tolerance", tolerance, NonNegative), _ROUNDING)
    cnots, effort = checked("cnots", cnots, Natural | None), checked("effort", effort, Positive)
    seed = seed_or_new(seed)
    _check_size(task, effort)
    before, finished = score(task), False
    with cores.one_blas_thread, Keeper() as keeper:

        def tick(stage: str, done: float) -> None:
            if progress is not None:
                progress(Progress(stage, done))
            if keeper.interrupted:
                raise KeyboardInterrupt

        search = Search(task, tolerance, effort, seed, tick)
        with suppress(KeyboardInterrupt):
            search.run(cnots)
            finished = True
        circuit = written(task, search.best)
        front = [written(task, draft) for draft in search.front]
    report = Report(
        scores=score(circuit),
        before=before,
        counts=count(circuit.network),
        trade_off=_table([circuit, *front]),
        decomposed=tuple(dict.fromkeys(map(owner, search.missing))),
        stop="finished" if finished else "interrupted",
        seed=seed,
        seconds=time.perf_counter() - began,
    )
    return Simplified(circuit, report=report)


def _check_size(task: Task, effort: float) -> None:
    task.require_cost()
    advice = "Export the model as it is, which decomposes each op exactly."
    limits.require_at_most(sum(op.size for op in task.network.ops), MOST_OPS, "ops and gates to simplify", advice)
    for number, op in enumerate(task.network.ops):
        whole = isinstance(op, Unitary | Switch) and not op.fixed and getattr(op, "form", None) != "circuit"
        if whole and set(task.network.dims_of(op.touched)) == {2}:
            with at(place(number, op)):
                limits.require_at_most(len(op.touched), WIDEST, "qubits in an op to simplify", advice)
    advice = "Raise the effort, use fewer samples, or export the model as it is."
    work, most = Objective(task).plan.work, int(MOST_WORK * max(effort, 1))
    limits.require_at_most(work, most, "multiply-adds in a training step", advice)


def _table(circuits: list[Task]) -> tuple[Row, ...]:
    """A row for each circuit that beats all shorter ones. Of those as long, the first counts unless it is beaten."""
    scored = ((count(circuit.network).cnots, score(circuit)) for circuit in circuits)
    rows: dict[int, Row] = {}
    for cnots, scores in sorted(scored, key=lambda pair: pair[0]):
        if all(scores.cost < row.cost - 2 * BETTER for row in rows.values()):
            rows[cnots] = Row(cnots, scores.cost, scores.fidelity, scores.success)
    return tuple(rows.values())
