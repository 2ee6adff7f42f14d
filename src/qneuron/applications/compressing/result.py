"""A trained autoencoder, and how well it gives states back."""

import copy
from functools import cached_property

import msgspec

from qneuron.applications.compressing.principal import PrincipalComponents
from qneuron.applications.compressing.projection import within
from qneuron.applications.split import Halves, split
from qneuron.costs.distances import FidelityCost
from qneuron.io.sets import StateSet
from qneuron.network.network import Network
from qneuron.network.subspace import SubspaceAction
from qneuron.network.unitaries import Unitary
from qneuron.quantum.linalg import Array
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task
from qneuron.training.fit import Fit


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


class BudgetRow(msgspec.Struct, frozen=True):
    """The best fidelity found with this many CNOTs in each half."""

    cnots: int
    fidelity: float


class Autoencoder:
    """A trained autoencoder.

    Attributes:
        model: The whole network, from the states to their reconstructions.
        bottleneck: The qubits of the code.
        widest: The qubits of the widest neuron.
        fidelity: The mean reconstruction fidelity on the training states.
        ceiling: The upper bound on that fidelity: the sum of the mean state's 2^bottleneck largest eigenvalues.
        constant: Its largest eigenvalue: the fidelity of ignoring the input, and always giving that eigenvector.
        is_constant: Whether nothing better was found, so that the model does just that.
        fit: How training went.
        seconds: The time that the whole call took.
        cnots: Under a budget, the CNOTs of the encoder or of the decoder, whichever has more.
        trade_off: Under a budget, the best fidelity found with each of some smaller numbers of CNOTs.
        unrestricted: Under a budget, the best fidelity found without one.
    """

    cnots: int | None = None
    trade_off: tuple[BudgetRow, ...] = ()
    unrestricted: float | None = None

    def __init__(self, trained: Fit, bottleneck: int, principal: PrincipalComponents) -> None:
        self.fit, self.model, self.fidelity = trained, trained.model, 1 - trained.cost
        self.bottleneck, self.seconds = bottleneck, trained.seconds
        ops = self.model.network.ops
        self.widest = max(len(op.touched) for op in ops if op.kind in ("unitary", "project"))
        self.ceiling, self.constant = principal.upper_bound(bottleneck), principal.constant
        self.is_constant = ops[-1].kind == "prepare"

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
        return self._discarded_of(self.fit.model.task)

    def evaluate(self, states: StateSet = None) -> Reconstruction:
        """The scores on other states, by default the training ones."""
        task = self.model.task.on(states)
        scores = Model(task).evaluate()
        return Reconstruction(
            1 - scores.cost, self._discarded_of(task.with_network(self.fit.model.network)), 1 - scores.costs
        )

    def on_device(self, placed: Model) -> "Autoencoder":
        """The same autoencoder as a device runs it. `fit` and `discarded` stay those of the noiseless one."""
        twin = copy.copy(self)
        twin.model, twin.fidelity = placed, 1 - placed.evaluate().cost
        vars(twin).pop("_halves", None)
        return twin

    def _discarded_of(self, task: Task) -> float:
        return Model(task).evaluate().cost if self.is_constant else _discarded(task)

    @cached_property
    def _halves(self) -> Halves:
        return split(self.model)


def _discarded(task: Task) -> float:
    """Run the decoder's neurons backwards on the states: the probability that a wire it takes fresh is not |0⟩."""
    network, samples, weight = task.network, task.samples, 1.0
    if isinstance(last := network.graph.actions[-1], SubspaceAction):
        samples, weight = within(last.basis, samples)
    wires = network.outputs[-len(samples.inputs.dims) :]
    fresh = next((op.touched for op in reversed(network.ops) if op.kind == "reset"), ())
    if not fresh:
        return max(1 - weight, 0.0)
    decoder = [op for op in network.ops if isinstance(op, Unitary) and str(op.name).startswith("decode")]
    undo = Network(wires, fresh, [op.replace_unchecked(inverse=True) for op in reversed(decoder)])
    data = Data(samples.inputs, "0" * len(fresh), samples.sample_weights)
    return max(1 - weight + weight * Model(Task(undo, data, FidelityCost())).evaluate().cost, 0.0)
