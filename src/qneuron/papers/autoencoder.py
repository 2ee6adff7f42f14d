"""The quantum autoencoder (Wan et al., Fig. 4)."""

import numpy as np

from qneuron.applications.split import split
from qneuron.costs.distances import PauliCost
from qneuron.network.channels import Dephase
from qneuron.papers.findings import ZERO, Experiment, Finding, compared, seeds
from qneuron.quantum import families
from qneuron.tasks.task import Task
from qneuron.tasks.taskfile import load_task
from qneuron.training.fit import Fit
from qneuron.training.train import fit
from qneuron.viz.density import plot_density
from qneuron.viz.drawing import draw
from qneuron.viz.history import plot_history

_PAIRS, _STARTS = 6, 8
_RATE = 0.01  # The default, which suits one output qubit, overshoots on two.
_OVERLAPPING = ["00", "0+"]


def experiment(rng: np.random.Generator) -> Experiment:
    """Two Bell states, other orthogonal pairs, a diagonal code, and a pair that is not orthogonal."""
    task, (seed, *others) = load_task("bell_autoencoder"), seeds(rng, 1 + _PAIRS)
    bell = _train_as_published(task, seed)
    pairs = (np.linalg.qr(families.random((2, 2), 2, each).kets.T)[0].T for each in others)
    costs = np.array([_train_as_published(task.on(pair), each).cost for pair, each in zip(pairs, others, strict=True)])
    findings = [
        compared(
            "bell_autoencoder",
            "Two Bell states",
            "It learns to compress them. No cost is given.",
            "Cost {cost:.1e} and fidelity {fidelity:.4f} after {steps:,} steps.",
            bell.cost < ZERO,
            cost=bell.cost,
            fidelity=bell.fidelity or 0.0,
            steps=bell.steps,
        ),
        compared(
            "orthogonal_pairs",
            "Other orthogonal pairs",
            "The cost converged towards zero in every case.",
            "{converged} of {pairs} random pairs converge. The highest cost is {worst:.1e}.",
            (costs < ZERO).all(),
            converged=(costs < ZERO).sum(),
            pairs=_PAIRS,
            worst=costs.max(),
        ),
        _diagonal(task, bell, seed),
        *_restricted(task, seed),
    ]
    return Experiment(
        "Quantum autoencoder",
        "Wan et al., Fig. 4 and Eq. 10. The first two rows use the paper's training, to a cost of 1e-4 or for 10,000 "
        f"steps. The others ask what the network can do at best, from up to {_STARTS} starts of the default optimiser.",
        findings,
        {
            "The network of Fig. 4.": draw(task, "circuit"),
            "Training on the two Bell states.": plot_history(bell),
            "The Bell states, and what comes back.": plot_density(bell),
        },
    )


def _train_as_published(task: Task, seed: int) -> Fit:
    return fit(task, optimizer="momentum", rate=_RATE, stop_at=ZERO / 10, seed=seed)


def _diagonal(task: Task, free: Fit, seed: int) -> Finding:
    term = PauliCost(coefficients={"X": 1, "Y": 1}, wires=["h"], after="bottleneck", targets=["0"])
    pushed = fit(task.replace(cost=PauliCost(extra=[term])), seed=seed, restarts=_STARTS)
    without, coherence = (np.abs(split(each.model).encoder.run().rho[:, 0, 1]).max() for each in (free, pushed))
    return compared(
        "diagonal_bottleneck",
        "A diagonal code",
        "A term that asks for ⟨X⟩ = ⟨Y⟩ = 0 makes the code diagonal in Z.",
        "Its off-diagonal entry is {coherence:.1e}, against {without:.2f} without the term, at a cost of {cost:.1e}.",
        coherence < ZERO and pushed.cost < ZERO,
        coherence=coherence,
        without=without,
        cost=pushed.cost,
    )


def _restricted(task: Task, seed: int) -> list[Finding]:
    """The bottleneck neuron in the general form, in that of Eq. 6, and followed by a measurement."""
    first, *rest = task.network.ops
    controlled, measured = (
        task.with_network(task.network.replace(ops=[*ops, *rest]))
        for ops in ([first.replace(form="controlled")], [first, Dephase(["h"])])
    )
    tasks = [controlled, *(each.on(_OVERLAPPING) for each in (task, controlled, measured))]
    bell, general, eq6, dephased = (fit(each, seed=seed, restarts=_STARTS, max_steps=300).cost for each in tasks)
    claim = "With two inputs that are not orthogonal, the cost will not converge to zero."
    return [
        compared(
            "controlled_neuron",
            "The simpler neuron",
            "The form of Eq. 6 is enough.",
            "As the bottleneck, it takes the Bell states to a cost of {cost:.1e}.",
            bell < ZERO,
            cost=bell,
        ),
        compared(
            "non_orthogonal",
            "Non-orthogonal inputs, general neurons",
            claim,
            "Cost {cost:.1e} on |00⟩ and |0+⟩.",
            general >= ZERO,
            "Any two pure states span a qubit, so a general neuron (Eq. 4) can compress them exactly.",
            cost=general,
        ),
        compared(
            "non_orthogonal_measured",
            "Non-orthogonal inputs, measured code",
            claim,
            "Cost {controlled:.3g} with the neuron of Eq. 6, and {dephased:.3g} with a dephased code.",
            min(eq6, dephased) >= ZERO,
            "Once its inputs are discarded, the neuron of Eq. 6 has measured them. The statement holds for such codes.",
            controlled=eq6,
            dephased=dephased,
        ),
    ]
