"""`qneuron simplify`."""

import shutil
from typing import Any

import click
import msgspec

from qneuron.circuits.compile import to_circuit
from qneuron.cli.common import emit, json_option, progress_bar, set_option
from qneuron.errors import counted, listed, printable
from qneuron.files import claim
from qneuron.simplifying.simplify import Simplified, SimplifyProgress, SimplifyReport, simplify
from qneuron.tasks.subjects import model_of
from qneuron.viz.diagram import diagram
from qneuron.viz.summary import SummaryRows, constraint_rows, duration, number, table

_DRAWN_OPS = 150


@click.command("simplify")
@click.argument("model")
@click.option("-o", "--output", metavar="MODEL", help="Save the circuit, and the best so far on the way.")
@click.option(
    "--tolerance", type=float, default=1e-6, show_default=True, help="The allowed rise in cost, over the stake."
)
@click.option("--cnots", type=int, help="The best circuit with at most this many CNOTs, whatever its cost.")
@click.option(
    "--hardware", metavar="DEVICE", help="A fake backend or a device file, under whose noise to find the best."
)
@click.option("--effort", type=float, default=1.0, show_default=True, help="A factor on the work of the search.")
@click.option("--seed", type=int, help="Where all randomness comes from. Default: drawn anew.")
@set_option
@json_option
def command(model: str, output: str | None, params: dict[str, str], as_json: bool, **settings: Any) -> None:
    """Find the shortest circuit of standard gates that does as well as a model."""
    claim(output)
    with progress_bar(_words) as progress:
        circuit = simplify(model_of(model, params), output=output, progress=progress, **settings)
    emit(
        as_json, lambda: _result(circuit.report) | _placed(circuit) | {"model": output}, lambda: _text(circuit, output)
    )
    if circuit.report.stop == "interrupted":
        raise SystemExit(130)


def _words(progress: SimplifyProgress) -> tuple[str, float, float]:
    return printable(progress.stage), progress.done, 1


def _result(report: SimplifyReport) -> dict[str, Any]:
    after, before = (
        {key: getattr(scores, key) for key in ("cost", "fidelity", "success")}
        for scores in (report.scores, report.before)
    )
    rest = {key: getattr(report, key) for key in ("trade_off", "decomposed", "unchanged", "stop", "seed", "seconds")}
    return after | msgspec.structs.asdict(report.counts) | {"before": before} | rest


def _placed(circuit: Simplified) -> dict[str, Any]:
    """On a device, its name and the physical qubits of the inputs and the outputs."""
    if circuit.placement is None:
        return {}
    layout = to_circuit(circuit).layout
    return {"device": circuit.placement.device, "inputs": layout["inputs"], "outputs": layout["outputs"]}


def _text(circuit: Simplified, output: str | None) -> str:
    report, network = circuit.report, circuit.network
    rows = [*_gate_rows(report), *_score_rows(circuit), *constraint_rows(report.scores)]
    rows += [("search", f"{report.stop} after {duration(report.seconds)}, seed {report.seed}")]
    rows += [("saved", output or "no; add -o MODEL")]
    if placed := _placed(circuit):
        qubits = [(key, f"qubits {placed[key]}") for key in ("inputs", "outputs") if placed[key]]
        return table([("device", printable(placed["device"])), *qubits, *rows])
    drawn = f"(The circuit has {counted(len(network.ops), 'op')}, too many to draw.)"
    if len(network.ops) <= _DRAWN_OPS:
        drawn = diagram(network, shutil.get_terminal_size((110, 24)).columns)
    parts = [drawn, table(rows)]
    if len(report.trade_off) > 1:
        parts.append(_trade_off(circuit))
    return "\n\n".join(parts)


def _gate_rows(report: SimplifyReport) -> SummaryRows:
    counts = report.counts
    totals = [
        counted(count, noun)
        for count, noun in (
            (counts.cnots, "CNOT"),
            (counts.one_qubit, "single-qubit gate"),
            (counts.measurements, "measurement"),
            (counts.conditionals, "conditional gate"),
            (counts.others, "other op"),
        )
        if count
    ]
    names = ", ".join(f"{count} {name}" for name, count in counts.gates.items())
    rows = [("circuit", ", ".join(totals) or "empty")]
    if names:
        rows.append(("gates", f"{names}, all Clifford" if counts.clifford else names))
    if report.decomposed:
        ops = printable(listed(report.decomposed))
        rows.append(("decomposed", f"{ops}: no short circuit was found within the tolerance"))
    return rows + [("not gates", printable(f"{name!r}: {reason}")) for name, reason in report.unchanged.items()]


def _score_keys(circuit: Simplified) -> list[str]:
    shown = {
        "cost": True,
        "fidelity": circuit.report.scores.fidelity is not None,
        "success": circuit.network.postselects,
    }
    return [key for key, show in shown.items() if show]


def _score_rows(circuit: Simplified) -> SummaryRows:
    after, before = circuit.report.scores, circuit.report.before
    form = "{} (was {})" if circuit.placement is None else "{} on the device (the model had {} without noise)"
    return [
        (key, form.format(_figure(circuit, after, key), _figure(circuit, before, key))) for key in _score_keys(circuit)
    ]


def _trade_off(circuit: Simplified) -> str:
    rows, keys = circuit.report.trade_off, _score_keys(circuit)
    lines = [("CNOTs", "".join(f"{key:14}" for key in keys))]
    lines += [(str(row.cnots), "".join(f"{_figure(circuit, row, key):14}" for key in keys)) for row in rows]
    return f"{table(lines)}\nThese are the best found. Add --cnots N --seed {circuit.report.seed} to take a row."


def _figure(circuit: Simplified, scores: object, key: str) -> str:
    """One score, with rounding error shown as zero."""
    value, scale = getattr(scores, key), circuit.task.scale if key == "cost" else 1
    return number(value if abs(value) > 5e-15 * scale else 0)
