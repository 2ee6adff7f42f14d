"""The stages of `simplify`, in order."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from qneuron.errors import QneuronError, counted
from qneuron.network.network import Network
from qneuron.simplifying import structure
from qneuron.simplifying.blocks import Coupling, in_pieces
from qneuron.simplifying.budget import Budget
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.clifford import with_clifford_circuits, with_pauli_tables
from qneuron.simplifying.counts import count
from qneuron.simplifying.dilation import Ancillas, ancilla_choices, dilated, instruments, trimmed
from qneuron.simplifying.exact import exact_cnots
from qneuron.simplifying.pareto import ParetoSearch
from qneuron.simplifying.requirements import requirements
from qneuron.simplifying.snapping import snapped, without_residues
from qneuron.simplifying.trainer import Trainer
from qneuron.simplifying.writing import written
from qneuron.tasks.task import Task

SECONDS = 10.0
"""The planned work of a whole search."""
_SYNTHESIS_ROUNDING = 0.005  # Where the task is one matrix, the search is short, and so is the rounding.
_LEAST_STEPS = 100  # It is more where it would not cover so many training steps.


class CircuitSearch:
    """One run. Its best candidate is always acceptable, so the run can be stopped at any time.

    Args:
        task: Its ops all have values.
        stated: The network as the user stated it, whose baselines set what is at stake.
        tolerance: The fraction of the stake by which the cost may rise.
        effort: A factor on the work.
        step_seconds: The planned time of one training step of the task.
        seed: Where all randomness comes from.
        tick: Called with the stage and the fraction of the work that is spent.
        coupling: What a device allows, which the search for a given matrix keeps to.
    """

    def __init__(
        self,
        task: Task,
        stated: Network,
        tolerance: float,
        effort: float,
        step_seconds: float,
        seed: int,
        tick: Callable[[str, float], None],
        coupling: Coupling = lambda qubits: None,
    ) -> None:
        self._stated, self._tolerance = stated, tolerance
        self._budget = Budget(max(SECONDS, _LEAST_STEPS * step_seconds) * effort, tick)
        self._trainer = Trainer(requirements(task, tolerance, stated), self._budget)
        self._rng = np.random.default_rng(seed)
        self._seen: list[Candidate] = []
        self._front: list[Candidate] = []
        self._task, self._coupling = trimmed(task), coupling
        network = self._task.network
        self._choices = {name: ancilla_choices(op, network) for name, op in instruments(network).items()}
        lossless = self._dilated({name: choices[-1] for name, choices in self._choices.items()})
        self._given = self._best = replace(lossless, acceptable=True)
        self._written: tuple[Candidate, Task] | None = None
        self.stake = self._trainer.requirements.cost.stake

    def run(self, cnots: int | None = None) -> None:
        """Find the entangling gates, the Pareto front, and then the single-qubit gates.

        With `cnots`, the last are those of the best circuit that has at most so many.
        """
        budget = self._budget
        with budget.part(0.45):
            budget.stage = "trying simpler ops"
            with budget.part(0.5):
                self._find_fewest_ancillas()
                self._follow(structure.with_simpler_ops(self._trainer, self._best))
            with budget.part(0.8):
                self._follow(with_clifford_circuits(self._trainer, self._best, self._rng))
            self._follow(structure.with_ansatzes(self._trainer, self._best, self._coupling, self._rng))
        budget.stage = "trading CNOTs for cost"
        is_synthesis = self.is_synthesis and cnots is None
        if is_synthesis:
            self._front = [each for each in self._seen if each.feasible and each.ansatzes]
        else:
            with budget.part(0.8 if _with_cnots(self._best) else 0.5):
                self._find_pareto_front()
        if cnots is not None and count(self.circuit().network).cnots > cnots:
            self._settle_for(cnots)
            with budget.part(0.3):
                self._follow(structure.with_ansatzes(self._trainer, self._best, self._coupling, self._rng))
        budget.stage = "rounding angles"
        with budget.part(1, most=budget.whole * (_SYNTHESIS_ROUNDING if is_synthesis else 0.25)):
            if (tabled := with_pauli_tables(self._trainer, self._best)) is not self._best:
                self._follow([self._trainer.train(tabled, pace=0.3)])
            self._follow(snapped(self._trainer, self._best, self._rng))
        self._follow([self._trainer.train(self._best, pace=0, polish=True)])
        self._follow([self._trainer.train(without_residues(self._best), pace=1)])

    @property
    def is_synthesis(self) -> bool:
        """Whether the task has proved to ask for one given matrix, and an ansatz for it was found."""
        blocks = self._best.blocks
        return len(blocks) == len(self._best.ansatzes) == 1 and self._trainer.rigid.get(blocks[0].name, False)

    def circuit(self) -> Task:
        """The best circuit so far."""
        if self._written is None or self._written[0] is not self._best:
            self._written = self._best, written(self._chosen())
        return self._written[1]

    @property
    def decomposed(self) -> list[str]:
        """The blocks of that circuit for which no ansatz was found, and whose decompositions have CNOTs."""
        return _with_cnots(self._chosen())

    def pareto_front(self) -> list[tuple[int, Task]]:
        """The best circuits found with fewer CNOTs: their number, and the task with each block as its matrix."""
        return [
            (self._cnots(each), each.task.with_network(replace(each, point=each.weights()).network))
            for each in self._front
        ]

    def shorter_circuits(self, most: int) -> list[Task]:
        """At most so many of those circuits as gates, evenly spread."""
        return [written(each) for each in self._front[::-1][:: max(-(-len(self._front) // most), 1)]]

    def _chosen(self) -> Candidate:
        """The best candidate, unless retraining has cost a matrix more CNOTs than the ansätze have saved."""
        if self._best is self._given or any(ansatz.block.pairs for ansatz in self._best.ansatzes.values()):
            return self._best
        return self._best if _cnots_in_blocks(self._best) <= self._plain_cnots else self._given

    @cached_property
    def _plain_cnots(self) -> float:
        return _cnots_in_blocks(self._given)

    def _dilated(self, choices: Mapping[str, Ancillas]) -> Candidate:
        return Candidate.of(in_pieces(dilated(self._task, choices)))

    def _find_fewest_ancillas(self) -> None:
        """Give each channel, filter and measurement in turn the narrowest dilation that will do."""
        chosen = {name: choices[-1] for name, choices in self._choices.items()}
        for name, choices in self._choices.items():
            for choice in choices[:-1]:
                if self._budget.left and (found := self._trainer.first([self._dilated(chosen | {name: choice})])):
                    chosen[name], self._best = choice, found
                    break

    def _follow(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            self._seen.append(candidate)
            if candidate.acceptable:
                self._best = candidate

    def _find_pareto_front(self) -> None:
        """A block that has no ansatz takes its last near miss. A point of the front may be acceptable, and shorter."""
        top, missing = self._best, _with_cnots(self._best)
        alike = [candidate for candidate in self._seen if candidate.space is top.space]
        latest = {name: ansatz for candidate in alike for name, ansatz in candidate.ansatzes.items()}
        if not self._budget.left or not latest.keys() >= set(missing):
            return
        for name in missing:
            top = top.using(latest[name])
        for block in top.matrix_blocks:
            top = top.with_matrix_fixed(block.name, False)
        if not top.cnots or any(ansatz.block.width > structure.WIDEST for ansatz in top.ansatzes.values()):
            return
        pareto = ParetoSearch(Trainer(self._trainer.requirements.unguarded(), self._budget), top, self._rng)
        try:
            pareto.search(candidate for candidate in alike if candidate.ansatzes.keys() == top.ansatzes.keys())
        finally:
            self._front = pareto.front
        for candidate in self._front:
            if candidate.acceptable and (_with_cnots(self._best) or candidate.price < self._best.price):
                self._follow([self._trainer.train(candidate.released())])

    def _settle_for(self, cnots: int) -> None:
        """The best circuit within a number of CNOTs sets the requirements from here on."""
        front = [candidate for candidate in self._front if self._cnots(candidate) <= cnots]
        if not front:
            raise QneuronError(
                f"no circuit was found with at most {counted(cnots, 'CNOT')}, counting those of the task's fixed "
                "gates, that succeeds as often as the model. Allow more, or raise the effort."
            )
        self._given = self._best = replace(front[-1].released(), acceptable=True)
        self._plain_cnots = self._best.cnots
        self._trainer = Trainer(requirements(self.circuit(), self._tolerance, self._stated), self._budget)

    def _cnots(self, candidate: Candidate) -> int:
        """Those of a candidate whose blocks all have ansätze or are tables, and those of the task's fixed gates."""
        return candidate.cnots + count(candidate.task.network).cnots


def _with_cnots(candidate: Candidate) -> list[str]:
    """The blocks that have no ansatz, and whose decompositions have CNOTs."""
    return [block.name for block in candidate.matrix_blocks if exact_cnots(candidate, block)]


def _cnots_in_blocks(candidate: Candidate) -> float:
    return candidate.cnots + sum(exact_cnots(candidate, block) * block.uses for block in candidate.matrix_blocks)
