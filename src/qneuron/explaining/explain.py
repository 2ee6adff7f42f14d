"""`explain`: what a model's protocol is, in plain text."""

from collections.abc import Iterator
from typing import Any

import msgspec

from qneuron import limits
from qneuron.engine import cores
from qneuron.explaining.bases import plainest
from qneuron.explaining.encoding import encodings
from qneuron.explaining.entanglement import shared
from qneuron.explaining.keeping import keeping
from qneuron.explaining.logic import hidden_neurons
from qneuron.explaining.measuring import measurements
from qneuron.explaining.overall import overall, used
from qneuron.explaining.section import Finding, Section
from qneuron.explaining.stages import sources
from qneuron.explaining.symmetry import generators
from qneuron.explaining.timeline import Timeline
from qneuron.quantum.linalg import dagger
from qneuron.tasks.model import Model
from qneuron.tasks.scores import Scores, score
from qneuron.tasks.subjects import task_of

MOST_OPS = 5000
_NEARLY_PERFECT = 2e-3
_BASES = "Above, each wire is written in the basis that is plainest, where the task leaves that choice free."
_CODES = "Code words are given up to a unitary that passes through the noise unseen."


class Explanation(msgspec.Struct, frozen=True, eq=False):
    """The sections of an explanation, in the order of the protocol. `str` gives the text."""

    sections: tuple[Section, ...]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.sections))

    __repr__ = __str__

    def facts(self, kind: str) -> list[Any]:
        """The figures behind each section of one kind, such as "shared" or "measurement"."""
        return [section.facts for section in self.sections if section.kind == kind]


def explain(model: Model) -> Explanation:
    """Say what a model does: what is shared, encoded, measured, corrected and kept, and what that comes to.

    Every statement is computed from the network. Bases that training was free to choose are chosen anew, so two
    models of one protocol read alike.

    >>> from qneuron import load_task, train
    >>> print(explain(train(load_task("teleport"), seed=1).model).sections[0])
    What is shared
      alice holds a and bob holds b. Their state is Φ+.
      They are maximally entangled, with 1 ebit.
    """
    task = Model(task_of(model)).task
    limits.require_at_most(len(task.network.ops), MOST_OPS, "ops to explain", "Explain a part of the network.")
    with cores.one_blas_thread:
        line = Timeline(task)
        scores = None if task.cost is None else score(task)
        return Explanation((*_in_plain_bases(line, _findings(line), scores), overall(line, scores), used(line)))


def _findings(line: Timeline) -> list[Finding]:
    given = sources(line)
    barred = {time for source in given for time in source.times}
    found = [*shared(line, given), *encodings(line, given), *measurements(line, barred), *keeping(line, barred)]
    return sorted([*found, *hidden_neurons(line)], key=lambda finding: finding.time)


def _in_plain_bases(line: Timeline, findings: list[Finding], scores: Scores | None) -> Iterator[Section]:
    pictures = [picture for finding in findings for picture in finding.pictures]
    moves = generators(line, pictures) if pictures else []
    turns = iter(plainest(pictures, moves, _roughness(scores)))
    coded = False
    for finding in findings:
        own = [next(turns) for _ in finding.pictures]
        section = finding.write(
            [u @ picture.stack @ dagger(u) for u, picture in zip(own, finding.pictures, strict=True)]
        )
        coded |= section.title == "Code"
        yield msgspec.structs.replace(section, facts={**section.facts, "bases": own}) if own else section
    if any(stack.size for stack in moves):
        yield Section("bases", "Bases", [_BASES, *[_CODES] * coded])


def _roughness(scores: Scores | None) -> float:
    """How far off its amplitudes are, if the model was stopped just short of a fidelity of 1."""
    miss = 0.0 if scores is None or scores.fidelity is None else 1 - scores.fidelity
    return miss**0.5 if miss < _NEARLY_PERFECT else 0.0
