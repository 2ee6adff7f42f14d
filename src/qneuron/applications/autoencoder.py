"""`autoencoder`: from a set of states to an encoder and a decoder (Wan et al., Fig. 4)."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any

import msgspec

from qneuron import limits
from qneuron.applications.split import Halves, split
from qneuron.applications.svd_start import principal_states, started, weight
from qneuron.costs.distances import FidelityCost
from qneuron.engine import cores
from qneuron.errors import QneuronError, at
from qneuron.io.sets import StateSet
from qneuron.io.sizes import count_qubits
from qneuron.network.autoencoder import check_bottleneck
from qneuron.network.network import Network
from qneuron.network.unitaries import Unitary
from qneuron.quantum.linalg import Array
from qneuron.spec import Count, checked
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.objective import Objective
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task
from qneuron.training.fit import Fit
from qneuron.training.train import Progress, fit

FIDELITY = 0.999
"""What the smallest bottleneck must reach, unless another figure is given."""

_MOST_QUBITS = 26
_CLOSE = 1e-10  # A fidelity this near to a goal has reached it.
_BUDGET = 1.5  # Planned seconds of training for one size of bottleneck.
_STEPS_A_START, _MOST_STEPS, _MOST_STARTS = 300, 3000, 12


class Reconstruction(msgspec.Struct, frozen=True, eq=False):
    """How well some states come back.

    Attributes:
        fidelity: The mean fidelity of the decoder's output with the input.
        discarded: The mean weight of the inputs outside all that the decoder can give. It is only a proxy:
            `fidelity` is at most 1 − `discarded`, and may be much less.
        fidelities: Each state's own fidelity.
    """

    fidelity: float
    discarded: float
    fidelities: Array

    def __repr__(self) -> str:
        return f"Reconstruction(fidelity={self.fidelity:.10g}, discarded={self.discarded:.3g})"


class Autoencoder:
    """A trained autoencoder.

    Attributes:
        model: The whole network, from the states to their reconstructions.
        bottleneck: The qubits of the code.
        widest: The qubits of the widest neuron.
        fidelity: The mean reconstruction fidelity on the training states.
        ceiling: The weight of the mean state's 2^bottleneck leading eigenvectors. No fidelity is higher.
        constant: Its largest eigenvalue: the fidelity of ignoring the input, and always giving that eigenvector.
        fit: How training went.
        seconds: The time that the whole call took.
    """

    def __init__(self, trained: Fit, bottleneck: int, principal: Array, seconds: float) -> None:
        self.fit, self.model, self.fidelity = trained, trained.model, 1 - trained.scores.cost
        self.bottleneck, self.seconds = bottleneck, seconds
        self.widest = max(len(op.wires) for op in self.model.network.ops if isinstance(op, Unitary))
        self.ceiling, self.constant = weight(principal[: 2**bottleneck]), weight(principal[:1])

    def __repr__(self) -> str:
        wires = len(self.model.network.inputs)
        return f"<autoencoder {wires} → {self.bottleneck} → {wires}, fidelity {self.fidelity:.10g}>"

    @property
    def encoder(self) -> Model:
        """From a state to its code."""
        return self._halves.encoder

    @property
    def decoder(self) -> Model:
        """From a code back to a state."""
        return self._halves.decoder

    @cached_property
    def discarded(self) -> float:
        """The weight of the training states outside all that the decoder can give."""
        return _discarded(self.model.task, self.bottleneck)

    def evaluate(self, states: StateSet = None) -> Reconstruction:
        """The scores on other states, by default the training ones."""
        task = self.model.task.on(states)
        scores = Model(task).evaluate()
        return Reconstruction(1 - scores.cost, _discarded(task, self.bottleneck), 1 - scores.costs)

    @cached_property
    def _halves(self) -> Halves:
        return split(self.model)


def autoencoder(
    states: StateSet,
    bottleneck: int | None = None,
    *,
    fidelity: float | None = None,
    diagonal: bool = False,
    widest: int | None = None,
    wires: int | None = None,
    weights: Any = None,
    progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> Autoencoder:
    """Build an autoencoder for some states of qubits, start it by sequential SVD, and train its true fidelity.

    Args:
        states: Labels, an array or `{"file": path}`, pure or mixed.
        bottleneck: The qubits of the code. By default, the fewest that reach `fidelity`.
        fidelity: The mean fidelity to reach on these states; 0.999 by default.
        diagonal: Measure the code, so that it is a string of bits.
        widest: The most qubits in a neuron. Neurons pass 6 only where 6 would lose weight.
        wires: The qubits of each state, for families such as "haar".
        weights: How often each state comes.
        progress: Called after each step.
        **settings: Any field of `Settings`. By default, starts and steps are kept to a few seconds' work.

    >>> found = autoencoder(["phi+ 0", "phi- 0", "psi+ 1"], seed=0)
    >>> found.bottleneck, found.decoder.run(found.encoder.run("psi+ 1")).probabilities.round(6)
    (2, array([[0. , 0. , 0. , 0.5, 0. , 0.5, 0. , 0. ]]))
    """
    began = time.perf_counter()
    bottleneck, widest = checked("bottleneck", bottleneck, Count | None), checked("widest", widest, Count | None)
    fidelity = checked("fidelity", fidelity, Annotated[float, msgspec.Meta(gt=0, le=1)] | None)
    diagonal = checked("diagonal", diagonal, bool)
    if bottleneck is not None and fidelity is not None:
        raise QneuronError("fidelity is for finding the smallest bottleneck. Give one or the other.")
    asked = Settings.from_table({key: value for key, value in settings.items() if value is not None})
    if asked.validation or asked.folds:
        raise QneuronError("the start is made from all the states, so none can be held out. Score unseen ones instead.")
    with cores.one_blas_thread:
        bare = bare_task(Data(states, weights=weights), wires, asked)
        sizes, principal = _sizes(len(bare.network.inputs), bottleneck, widest), principal_states(bare.samples)
        goal, best = 0 if bottleneck else (fidelity or FIDELITY) - _CLOSE, 0.0
        for size in sizes:
            if (ceiling := weight(principal[: 2**size])) >= goal:
                task = bare.with_network(started(bare.samples, principal, size, widest, diagonal))
                trained = fit(task, progress=progress, **_defaults(task, ceiling))
                if (best := max(best, 1 - trained.scores.cost)) >= goal:
                    return Autoencoder(trained, size, principal, time.perf_counter() - began)
    cause = f"the best was {best:.6g}" if best else f"it must be narrower than the widest neuron, of {widest}"
    raise QneuronError(f"no bottleneck reached the fidelity {goal:.6g}: {cause}. Lower it, or give bottleneck.")


def _sizes(qubits: int, bottleneck: int | None, widest: int | None) -> Sequence[int]:
    """The bottlenecks to try, in order."""
    if bottleneck is not None:
        check_bottleneck(qubits, bottleneck, widest or qubits)
        return [bottleneck]
    return range(1, qubits + 1 if widest is None or widest >= qubits else widest)


def bare_task(data: Data, qubits: int | None, settings: Settings) -> Task:
    """The task on a network with no ops, which reads and checks the states."""
    qubits = checked("wires", qubits, Count | None)
    with at("states"):
        qubits = qubits or count_qubits(data.inputs)
    limits.require_at_most(qubits, _MOST_QUBITS, "qubits", "Compress the states in parts.")
    wires = [f"q{place}" for place in range(qubits)]
    return Task(Network(wires, wires, []), data, FidelityCost(), settings)


def _defaults(task: Task, ceiling: float) -> dict[str, Any]:
    """Stop at the ceiling, or when the planned work is spent: a clock would make results depend on the machine."""
    if task.train.first_order_keys or task.train.optimizer not in ("auto", "lm", "lbfgs"):
        return {}
    objective = Objective(task)
    retracting = sum(math.prod(each.shape) * each.shape[-1] for each in objective.space.weights.values()) * 6e-10
    steps = int(_BUDGET / (objective.seconds + retracting + 1e-4))
    restarts = min(max(steps // _STEPS_A_START, 1), _MOST_STARTS)
    defaults = {"stop_at": 1 - ceiling + _CLOSE, "max_steps": min(steps, _MOST_STEPS), "restarts": restarts}
    return {key: value for key, value in defaults.items() if getattr(task.train, key) is None}


def _discarded(task: Task, bottleneck: int) -> float:
    """Run the decoder's neurons backwards on the states: the chance that a wire which it takes fresh is not |0⟩."""
    outputs = task.network.outputs
    undo = [
        op.replace_unchecked(inverse=True) for op in reversed(task.network.ops) if str(op.name).startswith("decode")
    ]
    fresh = [wire for wire in outputs if wire not in undo[-1].touched[-bottleneck:]]
    if not fresh:
        return 0.0
    data = Data(task.samples.inputs, "0" * len(fresh), task.samples.sample_weights)
    return Model(Task(Network(outputs, fresh, undo), data, FidelityCost())).evaluate().cost
