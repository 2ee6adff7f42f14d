"""`qneuron compress`."""

from typing import Any

import click
import msgspec

from qneuron.applications.compressing.autoencoder import FIDELITY, PARTS, autoencoder, bare_task, is_subject
from qneuron.applications.compressing.result import Autoencoder, Reconstruction
from qneuron.cli import common
from qneuron.cli.common import progress_bar, settings_options
from qneuron.cli.split import halves_options
from qneuron.cli.train import training_words
from qneuron.errors import QneuronError, at, counted
from qneuron.files import claim
from qneuron.tasks.settings import Settings
from qneuron.tasks.subjects import task_of
from qneuron.viz.summary import SummaryRows, duration, number, table


@click.command("compress", epilog=f"STATES: {common.STATES_HELP} A task or a model gives its inputs.")
@click.argument("states")
@click.option("--bottleneck", type=int, metavar="QUBITS", help="Default: the fewest that reach --fidelity.")
@click.option("--fidelity", type=float, help=f"The mean fidelity to reach. Default: {FIDELITY}.")
@click.option("--diagonal", is_flag=True, help="Measure the code, so that it is a string of bits.")
@click.option(
    "--widest", type=int, metavar="QUBITS", help="The most qubits in a neuron. They pass 6 only where needed."
)
@click.option("--cnots", type=int, metavar="N", help="The most CNOTs in each half. Adds a table of CNOTs and fidelity.")
@click.option("--hardware", metavar="DEVICE", help="A fake backend or a device file, under whose noise to choose.")
@click.option("--wires", type=int, help="The qubits of each state, for families such as haar.")
@click.option("--test", metavar="STATES", help="Unseen states to score as well.")
@click.option("-o", "--output", "model", metavar="MODEL", help="Save the whole autoencoder.")
@halves_options
@settings_options
@common.set_option
@common.json_option
def command(
    states: str, test: str | None, wires: int | None, params: dict[str, str], as_json: bool, **options: Any
) -> None:
    """Build and train an autoencoder for some states."""
    files = {part: path for part in PARTS if (path := options.pop(part)) is not None}
    claim(*files.values())
    if params and not is_subject(states):
        raise QneuronError("--set changes the parameters of a task, and these are plain states. Remove it.")
    bare = bare_task(task_of(states, params) if is_subject(states) else common.states(states), wires, None, Settings())
    with at("--test"):
        unseen = None if test is None else bare.on(common.states(test)).data.inputs
    with progress_bar(training_words) as progress:
        found = autoencoder(bare, output=files, progress=progress, **options)
    scored = None if unseen is None else found.evaluate(unseen)
    common.emit(as_json, lambda: _result(found, scored) | files, lambda: table([*_rows(found, scored), *files.items()]))
    if found.fit.stop == "interrupted":
        raise SystemExit(130)


def _result(found: Autoencoder, test: Reconstruction | None) -> dict[str, Any]:
    keys = (
        "bottleneck",
        "widest",
        "fidelity",
        "discarded",
        "ceiling",
        "constant",
        "seconds",
        "cnots",
        "unrestricted",
        "trade_off",
    )
    return {key: getattr(found, key) for key in keys} | {
        "seed": found.fit.seed,
        "stop": found.fit.stop,
        "test": test and msgspec.structs.asdict(test),
    }


def _rows(found: Autoencoder, test: Reconstruction | None) -> SummaryRows:
    wires = len(found.model.network.inputs)
    exactly = "" if found.cnots is None else ", with any number of perfect gates"
    rows = [
        ("qubits", f"{wires} → {found.bottleneck} → {wires}, with neurons of {counted(found.widest, 'qubit')}"),
        ("fidelity", f"{number(found.fidelity)} (worst state {number(1 - found.model.evaluate().costs.max())})"),
        ("discarded", f"{number(round(found.discarded, 14))} of the weight"),
        ("bound", f"fidelity at most {number(found.ceiling)}"),
        ("baseline", f"{number(found.constant)} for always giving the first principal component{exactly}"),
    ]
    if found.is_constant:
        limit = "--widest" if found.cnots is None else "--cnots"
        rows.append(("note", f"nothing better was found, so the decoder does just that. Raise {limit}."))
    if found.unrestricted is not None:
        rows.append(("CNOTs", f"{found.cnots:,} in each half at most"))
        rows += [("", f"{row.cnots:>6,}  fidelity {number(row.fidelity)}") for row in found.trade_off]
        rows.append(("", f"{'any':>6}  fidelity {number(found.unrestricted)}"))
    if found.fit.stop == "interrupted":
        rows.append(("stop", "interrupted, so this is the best so far"))
    if test is not None:
        worst, discarded = number(test.fidelities.min()), number(round(test.discarded, 14))
        rows.append(("test", f"fidelity {number(test.fidelity)} (worst state {worst}), discarded {discarded}"))
    return [*rows, ("seed", f"{found.fit.seed} ({duration(found.seconds)})")]
