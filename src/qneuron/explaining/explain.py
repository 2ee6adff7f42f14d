"""`explain`: what a model's protocol is, in plain text."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine import cores
from qneuron.errors import QneuronError
from qneuron.explaining.encoding import encodings, has_code
from qneuron.explaining.entanglement import sharing
from qneuron.explaining.gauge import fix_gauge
from qneuron.explaining.logic import hidden_neurons
from qneuron.explaining.measurements import measurements
from qneuron.explaining.overall import cases, overall, used
from qneuron.explaining.postselection import filters, postselection
from qneuron.explaining.section import PendingSection, Section
from qneuron.explaining.stabilizers import of_distillation
from qneuron.explaining.stages import shared_states
from qneuron.explaining.symmetry import generators
from qneuron.explaining.timeline import Timeline
from qneuron.quantum.linalg import dagger
from qneuron.tasks.model import Model
from qneuron.tasks.scores import Scores, score
from qneuron.tasks.subjects import Subject, model_of
from qneuron.tasks.task import Task

MOST_OPS = 20_000
_NEARLY_PERFECT = 2e-3
_BASES = "Above, each wire between trained gates is written in its simplest basis, where the task leaves that free."
_CODES = "Code words are given up to a unitary that commutes with the noise."


class Explanation(msgspec.Struct, frozen=True, eq=False):
    """The sections of an explanation, in the order of the protocol. `str` gives the text."""

    sections: tuple[Section, ...]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.sections))

    __repr__ = __str__

    def facts(self, kind: str) -> list[Any]:
        """The figures behind each section of one kind, such as "shared" or "measurement"."""
        return [section.facts for section in self.sections if section.kind == kind]


def explain(model: Subject) -> Explanation:
    """Say what a model does: what is shared, encoded, measured, corrected and accepted, and what that comes to.

    Every statement is computed from the network. Bases that training was free to choose are chosen anew, so two
    models of one protocol read alike.

    >>> from qneuron import train
    >>> print(explain(train("teleport", seed=1)).sections[0])
    What is shared
      alice holds a and bob holds b. Their state is Φ+.
      They are maximally entangled, with 1 ebit.
    """
    return explained(model_of(model))


def explained(model: Model, scores: Scores | None = None) -> Explanation:
    """The same, for a model whose scores may be at hand."""
    task = model.task
    limits.require_at_most(len(task.network.ops), MOST_OPS, "ops to explain", "Explain a part of the network.")
    with cores.one_blas_thread:
        line = Timeline(task if task.data.cases is None else task.case(0), model.origin)
        line.graph.require_values()
        scores, notes = _scored(task) if scores is None else (scores, [])
        protocol = _gauge_fixed(line, _stages(line), scores)
        return Explanation((*cases(task, scores), *protocol, overall(line, task, scores, notes), used(task)))


def _scored(task: Task) -> tuple[Scores | None, list[str]]:
    """The scores, or else a sentence on why there are none. The protocol can be told without them."""
    try:
        return None if task.cost is None else score(task), []
    except limits.TooLarge:
        raise
    except QneuronError as error:
        return None, [f"It has no scores, since {error}"]


def _stages(line: Timeline) -> list[PendingSection]:
    # Without parties, the first gates of an encoder would pass for the source of a shared state.
    shared = [] if not line.network.parties and has_code(line) else shared_states(line)
    barred = {time for state in shared for time in state.times}
    found = [*sharing(line, shared), *encodings(line, shared), *filters(line), *measurements(line, barred)]
    found += [*postselection(line, barred), *of_distillation(line, shared, barred), *hidden_neurons(line)]
    return sorted(found, key=lambda section: section.time)


def _gauge_fixed(line: Timeline, pending: list[PendingSection], scores: Scores | None) -> Iterator[Section]:
    shown = [operators for section in pending for operators in section.operators]
    is_trained = any(step.trained for step in line.steps)
    moves = generators(line, shown) if shown and is_trained else []
    unitaries = iter(fix_gauge(shown, moves, _roughness(scores)))
    sentences = [_BASES]
    for _, operators, write, takes_gauge in pending:
        own = [next(unitaries) for _ in operators]
        stacks = [u @ each.stack @ dagger(u) for u, each in zip(own, operators, strict=True)]
        if (section := write(own if takes_gauge else stacks)) is None:
            continue
        if "code_words" in section.facts and own and not np.array_equal(own[0], np.eye(len(own[0]))):
            sentences = [_BASES, _CODES]
        yield msgspec.structs.replace(section, facts={**section.facts, "bases": own}) if own else section
    if any(stack.size for stack in moves):
        yield Section("bases", "Bases", sentences)


def _roughness(scores: Scores | None) -> float:
    """How far off its amplitudes are, if the model was stopped just short of a fidelity of 1."""
    miss = 0.0 if scores is None or scores.fidelity is None else 1 - scores.fidelity
    return miss**0.5 if miss < _NEARLY_PERFECT else 0.0
