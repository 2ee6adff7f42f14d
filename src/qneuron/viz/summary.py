"""Tasks, scores and fits in a few lines of text."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from qneuron import limits
from qneuron.costs.distances import FidelityCost
from qneuron.errors import counted, listed, printable
from qneuron.io.sets import is_set
from qneuron.network.network import Network
from qneuron.network.rus import RUS
from qneuron.quantum.labels import AXIS_LABELS, basis_label
from qneuron.tasks.model import Record
from qneuron.tasks.objective import Objective
from qneuron.tasks.resources import idle_ops, resources, used_up_wires
from qneuron.tasks.scores import Scores
from qneuron.tasks.subjects import Subject, task_of
from qneuron.tasks.task import Task
from qneuron.training.fit import Fit

SummaryRows = list[tuple[str, str]]

_LISTED_INPUTS = 32
_ROUNDING = 1e-14
BASELINES = {"nothing": "doing nothing", "constant": "ignoring the input"}
_STOPS = {
    "reached": "reached its goal",
    "agreed": "the starts agreed",
    "exhausted": "ran out of starts, steps or effort",
    "interrupted": "interrupted",
}


def table(rows: Iterable[tuple[str, str]]) -> str:
    """Labelled lines, with their values aligned."""
    rows = list(rows)
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{width}}  {value}".rstrip() for label, value in rows)


def number(value: float) -> str:
    """A cost or a probability to six figures at any scale, or with enough more to show a small distance from 1.

    >>> number(0.8137583), number(1 - 2e-12), number(-2.236068e-24)
    ('0.813758', '0.999999999998', '-2.23607e-24')
    """
    gap = abs(1 - abs(value))
    digits = min(2 - math.floor(math.log10(gap)), 15) if _ROUNDING < gap < 1e-5 else 6
    return f"{value + 0:.{digits}g}"


def cost_text(cost: float, task: Task) -> str:
    """A baseline's cost as text. One that is only rounding error, at the task's scale, is written as 0."""
    return number(cost) if abs(cost) > _ROUNDING / 10 * task.scale else "0"


def score_rows(task: Task, scores: Scores, baselines: Mapping[str, float]) -> SummaryRows:
    """The cost, the fidelity and any success, each with its worst input; the constraints; and the baselines."""
    cost = task.require_cost()
    is_local = isinstance(cost, FidelityCost) and cost.local and len(task.network.outputs) > 1
    kind = f"{'local ' if is_local else ''}{cost.kind}{', worst input' if task.reduction.worst else ''}"
    rows = [("cost", f"{number(scores.cost)} ({kind}{_worst(scores.worst_cost, scores.cost, task.scale, '; {}')})")]
    if (formula := cost.maximized) is not None:
        rows.append(("maximised", f"{number(-scores.cost)} ({printable(formula)})"))
    if scores.fidelity is not None:
        joint = " of all outputs together" if is_local else ""
        rows.append(("fidelity", number(scores.fidelity) + joint + _worst_fidelity(task, scores)))
    if task.network.postselects:
        rows.append(("success", number(scores.success) + _worst(scores.worst_success, scores.success, 1, " ({})")))
    rows += constraint_rows(scores)
    if baselines:
        costs = (f"{cost_text(value, task)} for {BASELINES[name]}" for name, value in baselines.items())
        rows.append(("baselines", "cost " + ", ".join(costs)))
    return rows


def constraint_rows(scores: Scores) -> SummaryRows:
    """Whether each constraint holds, and by how much."""
    rows = []
    for each in scores.constraints:
        if not each.holds:
            verdict = f"fails, by {number(-each.slack)}"
        else:
            verdict = f"holds, by {number(each.slack)}" if each.slack > 0 else "holds"
        rows.append(("constraint", f"{printable(each.text)} {verdict}"))
    return rows


def _worst(worst: float | None, mean: float, scale: float, form: str) -> str:
    """A remark on the worst input, where it reads differently from the mean by more than rounding."""
    if worst is None or number(worst) == number(mean) or abs(worst - mean) <= _ROUNDING * scale:
        return ""
    return form.format(f"worst input {number(worst)}")


def _worst_fidelity(task: Task, scores: Scores) -> str:
    """A remark on the lowest fidelity. Over "haar" data it comes from the worst cost, since no sample need reach it."""
    assert scores.fidelity is not None and scores.fidelities is not None
    cost, worst = task.require_cost(), None
    if not task.data.is_haar and not task.data.has_haar_slots:
        worst = float(scores.fidelities[task.samples.sample_weights > 0].min())
    elif cost.is_infidelity(len(task.network.outputs)) and not cost.extra and scores.worst_cost is not None:
        worst = 1 - scores.worst_cost
    return _worst(worst, scores.fidelity, 1, " ({})")


def input_names(written: Any, count: int, network: Network) -> list[str]:
    """A short name for each of the first few inputs: its label, or else its number."""
    rows, dims = range(min(count, _LISTED_INPUTS)), network.dims_of(network.inputs)
    is_list = isinstance(written, list | tuple)
    if is_list and written and all(isinstance(each, str) and not is_set(each) for each in written):
        return [printable(written[row]) for row in rows]
    if not isinstance(written, str) or written == "haar":
        return [f"#{row + 1}" for row in rows]
    if written == "axis":
        return ["".join(AXIS_LABELS[int(digit)] for digit in basis_label(row, [6] * len(dims))) for row in rows]
    return [basis_label(row, dims) if written == "basis" else written for row in rows]


def sample_names(task: Task) -> list[str]:
    """A short name for each of the first few samples: its input, and its case if there are any."""
    samples, data = task.samples, task.data
    if samples.case_data is None:
        return input_names(data.inputs, len(samples), task.network)
    each = len(samples) // samples.cases
    inputs = input_names(data.inputs, each, task.network) if each > 1 else [""]
    names = []
    for case, row in (divmod(index, each) for index in range(min(len(samples), _LISTED_INPUTS))):
        values = [f"{name}={column[case]:.6g}" for name, column in samples.case_data.values.items()]
        label = ", ".join([f"case {case}", *values] if samples.case_data.slots else values)
        names.append(f"{label}: {inputs[row]}" if each > 1 else label)
    return names


def sample_rows(task: Task, scores: Scores) -> list[list[str]]:
    """A row of headings, and then the scores of each of the first few inputs."""
    successes = scores.successes if task.network.postselects else None
    given = {"cost": scores.costs, "fidelity": scores.fidelities, "success": successes}
    columns = {name: values for name, values in given.items() if values is not None}
    names = sample_names(task)
    rows = ([name, *(number(values[row]) for values in columns.values())] for row, name in enumerate(names))
    return [["input", *columns], *rows]


def placed(wires: Sequence[str], qubits: Sequence[int]) -> str:
    """Which qubit of an export each wire is on."""
    return listed(f"{printable(wire)} on qubit {qubit}" for wire, qubit in zip(wires, qubits, strict=True))


def more_inputs(count: int) -> str:
    """A last line for a table that `input_names` has cut short."""
    left = count - _LISTED_INPUTS
    return f"\n(and {counted(left, 'more input')}; --json gives all)" if left > 0 else ""


def fit_rows(fit: Fit) -> SummaryRows:
    """A fit's scores, how near the best possible they are, and how training ended."""
    task = fit.model.task
    rows = score_rows(task, msgspec.structs.replace(fit.scores, cost=fit.cost), fit.baselines)
    if fit.validation_cost is not None:
        rows.insert(1, ("validation", number(fit.validation_cost)))
    rows.append(("bound", _bound_text(fit)))
    assert fit.model.record is not None
    rows.append(("stop", stop_text(fit.model.record, fit.seconds)))
    rows.append(("seed", f"{fit.seed} ({fit.optimizer})"))
    return rows + _slip_rows(idle_ops(task), used_up_wires(task.network))


def stop_text(record: Record, seconds: float | None = None) -> str:
    """How training ended, and how many of its starts reached the best cost."""
    work = [counted(record.starts, "start"), counted(record.steps, "step")]
    if record.shots:
        work.append(counted(record.shots, "shot"))
    if seconds is not None:
        work.append(duration(seconds))
    text = f"{_STOPS[record.stop]} after {', '.join(work[:-1])} and {work[-1]}"
    if record.starts > 1 and record.strategies:  # Older files do not say.
        text += f"; {record.best_starts:,} of {record.starts:,} starts reached this cost"
        if record.next_best is not None:
            text += f" (next best {number(record.next_best)})"
        if (others := len(record.strategies) - 1) and record.stop in ("agreed", "exhausted"):
            text += f", and {others} other {'strategy' if others == 1 else 'strategies'} did no better"
    return text


def _bound_text(fit: Fit) -> str:
    lower = fit.bound.bound
    if lower == -math.inf:
        return "none is known for this cost"
    verdict = "so this is optimal" if fit.optimal else f"a gap of {number(fit.cost - lower)} that `bound` may narrow"
    return f"{number(lower)} ({fit.bound.method}), {verdict}"


def _slip_rows(idle: Sequence[str], used_up: Mapping[str, str]) -> SummaryRows:
    """What is allowed in a network, but is usually a mistake."""
    rows = [("idle", f"{listed(map(repr, idle), 6)} cannot change the cost")] if idle else []
    if used_up:
        wires = listed((f"{op!r} leaves {wire!r} in |0⟩" for wire, op in used_up.items()), 6)
        rows.append(("used up", f"{wires}; to keep a wire, list it in the op's outputs"))
    return rows


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} µs"


def facts(task: Task) -> dict[str, Any]:
    """A task's resources and, if it has a cost, the planned work and memory of one training step."""
    found = msgspec.structs.asdict(resources(task.network)) | {"used_up": used_up_wires(task.network)}
    if any(isinstance(op, RUS) for op in task.network.ops):
        from qneuron.circuits.effort import rus_facts

        found |= rus_facts(task)
    cases = task.samples.case_data if task.data.cases else None
    if task.params:
        found["params"] = {name: value for name, value in task.params.items() if not cases or name not in cases.values}
    if cases is not None:
        found |= {"cases": len(cases), "varied": [*cases.slots, *cases.values]}
    if task.cost is not None:
        objective = Objective(task)
        plan = objective.plan
        found |= {"samples": len(task.samples), "lowering": plan.lowering, "batches": plan.passes}
        found |= {"work": plan.work, "seconds": objective.seconds, "memory": plan.memory, "idle": idle_ops(task)}
    return found


def parameters_text(params: Mapping[str, float]) -> str:
    """Parameters with their values."""
    return listed(f"{name} = {value:.12g}" for name, value in params.items())


def fact_rows(found: Mapping[str, Any]) -> SummaryRows:
    """The lines that `show` prints for what `facts` gives."""
    sizes = [
        counted(found[key], key.removesuffix("s")) for key in ("wires", "ops", "weights", "measurements") if found[key]
    ]
    shared = [
        f"{found[key]:.3g} {noun}{'' if found[key] == 1 else 's'} sent"
        for key, noun in (("bits_sent", "bit"), ("qubits_sent", "qubit"))
        if found[key]
    ]
    shared += [
        counted(found[key], noun)
        for key, noun in (("shared_states", "shared state"), ("joint_postselections", "joint post-selection"))
        if found[key]
    ]
    rows = [("size", ", ".join(sizes))]
    if found.get("params"):
        rows.append(("parameters", parameters_text(found["params"])))
    if "cases" in found:
        rows.append(("cases", f"{found['cases']:,}, of {printable(listed(found['varied']))}"))
    if shared:
        rows.append(("between parties", ", ".join(shared)))
    if "qubits" in found:
        qubits, ancillas = counted(found["qubits"], "qubit"), counted(found["ancillas"], "ancilla")
        rows.append(("real circuit", f"{qubits}, with {ancillas}"))
    if found.get("attempts") is not None:
        rows.append(("mean run", f"{found['attempts']:,.4g} innermost attempts, {found['gates']:,.0f} gates"))
    if "work" in found:
        batches = f" in {found['batches']:,} batches" if found["batches"] > 1 else ""
        rows.append(("plan", f"{found['lowering']}, {counted(found['samples'], 'sample')}{batches}"))
        work = f"{limits.figure(found['work'])} multiply-adds, roughly {duration(found['seconds'])}"
        if found["weights"]:
            rows.append(("work a step", work))
        rows.append(("memory", limits.in_bytes(found["memory"])))
    return rows + _slip_rows(found.get("idle", ()), found.get("used_up", {}))


def describe(subject: Subject, width: int = 100) -> str:
    """A fit's summary, or a network's diagram with its resources and the work that is planned for it."""
    from qneuron.viz.diagram import diagram

    if isinstance(subject, Fit):
        return table(fit_rows(subject))
    task = task_of(subject)
    return f"{diagram(task.network, width)}\n\n{table(fact_rows(facts(task)))}"
