"""`autoencoder`: its arguments, and the search over bottlenecks."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from qneuron import limits
from qneuron.applications.compressing.budget import within_budget
from qneuron.applications.compressing.principal import principal_components
from qneuron.applications.compressing.result import Autoencoder
from qneuron.applications.compressing.search import CLOSE, AutoencoderSearch
from qneuron.costs.distances import FidelityCost
from qneuron.engine import cores
from qneuron.errors import QneuronError, at
from qneuron.files import PathLike, check_writable
from qneuron.io.sets import StateSet
from qneuron.io.sizes import count_qubits
from qneuron.keeping import Keeper
from qneuron.network.autoencoder import check_bottleneck
from qneuron.network.network import Network
from qneuron.network.op import check_qubits
from qneuron.spec import Count, Natural, checked, keyed, seed_or_new
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.settings import Settings
from qneuron.tasks.subjects import Subject, task_of
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import examples
from qneuron.training.train import Progress

FIDELITY = 0.999
"""What the smallest bottleneck must reach, unless another figure is given."""
PARTS = ["model", "encoder", "decoder"]
"""What can be saved."""

_DEVICE_CNOTS = 300  # The budget on a device, unless one is given.
_MOST_QUBITS = 26  # For states that are written out as vectors.


def autoencoder(
    states: StateSet | Subject,
    bottleneck: int | None = None,
    *,
    fidelity: float | None = None,
    diagonal: bool = False,
    widest: int | None = None,
    cnots: int | None = None,
    hardware: Any = None,
    wires: int | None = None,
    weights: Any = None,
    output: PathLike | Mapping[str, PathLike] | None = None,
    progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> Autoencoder:
    """Build an autoencoder for some states of qubits, start it from their principal components, and train its fidelity.

    Ctrl-C, SIGTERM or SIGHUP ends it early with the best so far, and `fit.stop` is then "interrupted".

    Args:
        states: Labels, an array, `{"file": path}` or matrix product states. A task, a model or a fit gives its inputs.
        bottleneck: The qubits of the code. By default, the fewest that reach `fidelity`.
        fidelity: The mean fidelity to reach on these states; 0.999 by default.
        diagonal: Measure the code, so that it is a string of bits.
        widest: The most qubits in a neuron. Neurons pass 6 only where 6 would lose weight.
        cnots: The most CNOTs in the encoder, and in the decoder. The result then has a `trade_off`.
        hardware: A device, as `simplify` takes it. The model is then the circuit that does best under its noise.
        wires: The qubits of each state, for families such as "haar".
        weights: How often each state comes.
        output: A file for the model, or a table of files for any of "model", "encoder" and "decoder". A long run saves
            its best so far there.
        progress: Called after each step.
        **settings: Any field of `Settings`. By default, starts and steps are kept to a few seconds' work.

    >>> found = autoencoder(["phi+ 0", "phi- 0", "psi+ 1"], seed=0)
    >>> found.bottleneck, found.decoder.run(found.encoder.run("psi+ 1")).probabilities.round(6)
    (2, array([[0. , 0. , 0. , 0.5, 0. , 0.5, 0. , 0. ]]))
    """
    began = time.perf_counter()
    bottleneck, widest = checked("bottleneck", bottleneck, Count | None), checked("widest", widest, Count | None)
    fidelity = checked("fidelity", fidelity, Annotated[float, msgspec.Meta(gt=0, le=1)] | None)
    diagonal, cnots = checked("diagonal", diagonal, bool), checked("cnots", cnots, Natural | None)
    if diagonal and (cnots is not None or hardware is not None):
        raise QneuronError(
            "cnots and hardware are for a quantum code. Remove diagonal, or simplify the halves afterwards."
        )
    if bottleneck is not None and fidelity is not None:
        raise QneuronError("fidelity is for finding the smallest bottleneck. Give one or the other.")
    asked = Settings.from_table({key: value for key, value in settings.items() if value is not None})
    if asked.validation or asked.folds:
        raise QneuronError("the start is made from all the states, so none can be held out. Score unseen ones instead.")
    files = _files(output)
    bare = bare_task(states, wires, weights, asked.replace_unchecked(seed=seed_or_new(asked.seed)))
    sizes = _sizes(len(bare.network.inputs), bottleneck, widest)
    device = None
    if hardware is not None:
        from qneuron.hardware.device import device_of

        device, cnots = device_of(hardware, len(bare.network.inputs) + 1), _DEVICE_CNOTS if cnots is None else cnots
    principal = principal_components(bare.samples)
    with cores.one_blas_thread, Keeper() as keeper:
        search = AutoencoderSearch(bare, principal, keeper, partial(_save, files) if files else None, progress)
        found = _smallest(
            search if cnots is None else search.without_saving(),
            sizes,
            0 if bottleneck else fidelity or FIDELITY,
            widest,
            diagonal,
        )
        if cnots is not None:
            found = within_budget(search, found, cnots, device)
        if keeper.interrupted:
            found.fit.stop = "interrupted"
        found.seconds = time.perf_counter() - began
        _save(files, found)
    return found


def bare_task(states: StateSet | Subject, qubits: int | None, weights: Any, settings: Settings) -> Task:
    """The task on a network with no ops, which reads and checks the states."""
    qubits = checked("wires", qubits, Count | None)
    if is_subject(states):
        given = task_of(states)
        if not given.network.inputs or given.data.inputs is None:
            raise QneuronError("this task has no input states to compress. Give the states themselves.")
        check_qubits(given.network.inputs, given.network.wires, "an autoencoder")
        qubits, states = qubits or len(given.network.inputs), "haar"
        if not given.data.is_haar:
            states, weights = given.samples.inputs, given.samples.sample_weights if weights is None else weights
    with at("states"):
        qubits = qubits or count_qubits(states)
    limits.require_at_most(qubits, limits.WIRES, "qubits", "Compress the states in parts.")
    wires = [f"q{index}" for index in range(qubits)]
    task = Task(Network(wires, wires, []), Data(states, weights=weights), FidelityCost(), settings)
    if not task.samples.inputs.has_mps:
        limits.require_at_most(qubits, _MOST_QUBITS, "qubits", "Give the states as matrix product states.")
    return task


def is_subject(states: object) -> bool:
    """Whether something stands for a task, rather than for a set of states."""
    if isinstance(states, str | os.PathLike):
        return Path(states).suffix.lower() in (".toml", ".qnn") or states in examples()
    return isinstance(states, Task | Model | Network) or isinstance(getattr(states, "model", None), Model)


def _sizes(qubits: int, bottleneck: int | None, widest: int | None) -> Sequence[int]:
    """The bottlenecks to try, in order."""
    if bottleneck is not None:
        check_bottleneck(qubits, bottleneck, widest or qubits)
        return [bottleneck]
    return range(1, qubits + 1 if widest is None or widest >= qubits else widest)


def _smallest(
    search: AutoencoderSearch, sizes: Sequence[int], goal: float, widest: int | None, diagonal: bool
) -> Autoencoder:
    """The first size that reaches the goal, or the best so far if the search is interrupted."""
    for size in sizes:
        if search.principal.upper_bound(size) >= goal - CLOSE:
            found = search.attempt(size, widest, diagonal)
            if found.fidelity >= goal - CLOSE or search.keeper.interrupted:
                return search.best or found
    if search.best is not None:
        cause = f"the best was {search.best.fidelity:.6g}"
    else:
        cause = f"it must be narrower than the widest neuron, of {widest}" if widest else "the states vary too much"
    raise QneuronError(f"no bottleneck reached the fidelity {goal:.6g}: {cause}. Lower it, or give bottleneck.")


def _files(output: PathLike | Mapping[str, PathLike] | None) -> dict[str, PathLike]:
    """The file for each part that is to be saved, once all of them have proved writable."""
    if output is None:
        return {}
    with at("output"):
        files = keyed({"model": output} if isinstance(output, str | os.PathLike) else output, PARTS, [])
    for path in files.values():
        check_writable(path)
    return files


def _save(files: Mapping[str, PathLike], found: Autoencoder) -> None:
    for part, path in files.items():
        getattr(found, part).save(path)
