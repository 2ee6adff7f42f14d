"""A network's graph in each sample, where slots are filled and parameters take the values of the sample's case."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple, replace

from qneuron.errors import QneuronError, at, listed, unknown
from qneuron.network.actions import Action, CaseAction, PrepareAction
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.network.op import Dims, Op
from qneuron.network.parameters import Parameters
from qneuron.network.slot import Slot
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States
from qneuron.spec import same
from qneuron.tasks.cases import kraus_of, padded_kraus
from qneuron.tasks.data import Samples
from qneuron.tasks.template import Template, case_settings


class SampledGraphs:
    """Gives the graphs of networks in a task's samples. It works out the fixed ops of the task's `network` once."""

    def __init__(self, network: Network, samples: Samples, template: Template | None) -> None:
        self._cases, self._case_of, self._template = samples.case_data, samples.case_of, template
        self.settings = case_settings(template, self._cases)
        """The parameters in each case, if the cases vary any."""
        self._ops = network.ops  # While they are held, their identities are their own.
        self._known = {
            id(op): self._actions(op, network.wires, self.settings) for op in network.ops if not op.trainable
        }

    def of(self, network: Network) -> WireGraph:
        """The graph of a network that has the task's slots."""
        known, dims = self._known, network.wires
        return _with_actions(
            network,
            [known[id(op)] if id(op) in known else self._actions(op, dims, self.settings) for op in network.ops],
        )

    def shifted(self, network: Network, name: str, step: float) -> WireGraph:
        """The graph with one parameter raised by a step in every case."""
        template = self._template
        if template is None or name not in template.values:
            raise unknown("parameter", name, () if template is None else template.values)
        moved = template.dependents([name])
        if not moved.isdisjoint(template.structural):
            raise QneuronError(f"{name} decides the shape of the network, so it has no derivative.")
        if keys := {"inputs", "cases"}.intersection(template.keys_using("data", moved)):
            raise QneuronError(f"{name} is used in the data's {min(keys)}. For a derivative, use it in fixed ops only.")
        if not any(op.formulas and not op.trainable and op.formulas.uses(moved) for op in network.ops):
            raise QneuronError(f"no fixed op uses {name}. Use it in one, such as a rotation with fixed = true.")
        varied = () if self._cases is None else self._cases.values
        settings = [
            template.values_with({key: values[key] for key in varied} | {name: values[name] + step})
            for values in self.settings or [dict(template.values)]
        ]
        return _with_actions(network, [self._actions(op, network.wires, settings) for op in network.ops])

    def _actions(self, op: Op, dims: Dims, settings: Sequence[Parameters]) -> list[Action]:
        """An op's actions, or none if they are the network's own. `settings` holds those of each case, or of all."""
        if isinstance(op, Slot) and self._cases is not None:
            kraus = self._cases.operators(str(op.name), op.inverse, op.conjugate)[self._case_of]
            filled = replace(op.conditioned_actions(dims)[0], kraus=kraus)
            return [filled if len(self._cases) > 1 else filled.take(self._case_of[:1])]
        if op.formulas is None or op.trainable or not settings:
            return []
        used = [name for name in settings[0] if op.formulas.uses([name])]
        keys = [tuple(values[name] for name in used) for values in settings]
        variants = {}
        for key, values in dict(zip(keys, settings, strict=True)).items():
            with at(f"{op.kind} at {listed(f'{name} = {values[name]:g}' for name in used)}"):
                variants[key] = op.at(values).settled(dims).conditioned_actions(dims)
        order = {key: index for index, key in enumerate(variants)}
        rows = np.array([order[key] for key in keys])[self._case_of % len(settings)]
        return [_across_cases(each, rows) for each in zip(*variants.values(), strict=True)]


def _with_actions(network: Network, changed: Sequence[Sequence[Action]]) -> WireGraph:
    """The network's graph with the last actions of each op replaced. Any before them measure inputs for a `when`."""
    pairs = zip(network.graph.op_actions, changed, strict=True)
    return network.graph.with_actions([[*own[: len(own) - len(new)], *new] for own, new in pairs])


def _across_cases(variants: Sequence[Action], rows: Array) -> Action:
    """One action that is `variants[rows[s]]` in the sample s."""
    first = variants[0]
    if len(variants) == 1 or all(map(_alike, variants, variants[1:])):
        return first
    if isinstance(first, PrepareAction):
        states = States.concatenate([each.state for each in variants if isinstance(each, PrepareAction)])
        return replace(first, state=states.take(rows))
    stacks = [kraus for each in variants if (kraus := kraus_of(each)) is not None]
    if not stacks:
        raise QneuronError("only noise, gates, rotations and prepared states can differ from case to case.")
    return CaseAction(first.controls + first.wires, when=first.when, kraus=padded_kraus(stacks)[rows])


def _alike(a: Action, b: Action) -> bool:
    if isinstance(a, PrepareAction) and isinstance(b, PrepareAction):
        return same(a.state.factors, b.state.factors)
    return same(astuple(a.conditioned(None)), astuple(b.conditioned(None)))
