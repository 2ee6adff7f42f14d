"""A task: a network, its data, a cost and how to train."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from qneuron import notebook
from qneuron.costs import distances, observable  # noqa: F401  Task files find costs by their classes.
from qneuron.costs.cost import Cost, Scope
from qneuron.costs.reductions import Pooled, Reduction
from qneuron.costs.terms import Term
from qneuron.errors import QneuronError, at
from qneuron.network.checks import check_known
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.spec import Spec, member
from qneuron.tasks.data import Data, Samples, copies, is_map, settle_targets
from qneuron.tasks.networks import network_from_table
from qneuron.tasks.settings import Settings


class Task(Spec, frozen=True):
    """What to train for. Its files are read and its sizes checked as it is built; it then needs no file.

    A network whose ops all have values can be run without `data` or `cost`.
    """

    network: Network
    data: Data = Data()
    cost: Cost | None = None
    train: Settings = Settings()

    def _check(self) -> None:
        self._set("data", Data() if self.data is None else self.data)
        builders = {"network": network_from_table, "data": Data.from_table, "train": Settings.from_table}
        for (key, build), kind in zip(builders.items(), (Network, Data, Settings), strict=True):
            if not isinstance(getattr(self, key), kind):
                with at(f"[{key}]"):
                    self._set(key, build(getattr(self, key)))
        if self.cost is not None:
            with at("[cost]"):
                cost = member(Cost, "kind", self.cost)
                cost.refuse_keys(("weight", "wires", "after", "targets"), "belongs in a [[cost.extra]] table")
                self._set("cost", cost)
        if self.cost is not None or self.data != Data():
            _ = self.samples
        if self.cost is not None:
            _ = self.terms, self.validation

    def _repr_html_(self) -> str | None:
        return notebook.html(self)

    @property
    def graph(self) -> WireGraph:
        """What the engine simulates."""
        return self.network.graph

    @property
    def classical_inputs(self) -> frozenset[str]:
        """The inputs that are basis states in every sample."""
        inputs = self.samples.inputs
        spans = (span for factor, span in zip(inputs.factors, inputs.spans, strict=True) if is_basis(factor))
        return frozenset(self.network.inputs[index] for span in spans for index in span)

    @property
    def reduction(self) -> Reduction:
        """How the samples' costs become one number."""
        pooled = self.require_cost().pooled and self.network.postselects and len(self.samples) > 1
        return Pooled() if pooled else Reduction()

    @property
    def scale(self) -> float:
        """The size of the cost's variation over all output states: 1 for a fidelity, and in its unit for an energy."""
        return sum(term.scale for term in self.terms) or 1.0

    @cached_property
    def lower_bound(self) -> float:
        """The least value that the cost's own range allows, whatever the network. It is −∞ if none is declared."""
        return self.lower_bound_of(self.terms)

    def lower_bound_of(self, terms: Sequence[Term]) -> float:
        """The same for some terms alone."""
        weights, reduction = self.samples.sample_weights, self.reduction
        return sum((reduction.lower_bound(term.lower_bound() + 0 * weights, weights) for term in terms), 0.0)

    @cached_property
    def samples(self) -> Samples:
        """The states of the data."""
        with at("[data]"):
            data, samples = self.data.settled(self.network, self._degree())
        self._set("data", data)
        return samples

    @cached_property
    def terms(self) -> list[Term]:
        """The terms that the cost adds up."""
        cost, network, samples = self.require_cost(), self.network, self.samples
        with at("[cost]"):
            terms = cost.terms(self.scope)
            extras = []
            for number, extra in enumerate(cost.extra, 1):
                with at(f"extra {number}"):
                    extra, scope = self._scoped(extra)
                    terms += extra.terms(scope)
                    extras.append(extra)
            self._set("cost", cost.replace_unchecked(extra=tuple(extras)))
            most = (1 if cost.pooled else 0) if network.postselects else 2
            if self.data.is_haar and len(samples) > 1 and max(term.degree for term in terms) > most:
                raise QneuronError(
                    'the "haar" average is exact only for a cost that is a polynomial in the input: not log_loss, '
                    "mixed targets (which local makes of entangled ones) or post-selection (unless the cost is linear "
                    "and pooled). Use { random = N }."
                )
        return terms

    @property
    def scope(self) -> Scope:
        """What the main cost reads."""
        return Scope(self.network.outputs, self.network.wires, None, len(self.samples), self.samples.targets)

    @property
    def wanted(self) -> States | None:
        """The targets, if they were given or the cost has a use for them."""
        meant = self.data.targets is not None or (self.cost is not None and self.cost.needs_targets)
        return self.samples.targets if meant else None

    @cached_property
    def validation(self) -> "Task | None":
        """The same task on the validation data, if there is any."""
        held = self.data.validation
        if held is None:
            return None
        with at("validation"):
            task = self.on(held.inputs, held.targets, held.weights)
        self._set("data", self.data.replace_unchecked(validation=task.data))
        return task

    def require_cost(self) -> Cost:
        """The cost, or an error if there is none."""
        if self.cost is None:
            raise QneuronError('the task has no cost. Add a [cost] table, such as kind = "fidelity".')
        return self.cost

    def on(self, inputs: Any = None, targets: Any = None, weights: Any = None) -> "Task":
        """The task on other data. New inputs need targets, unless those are a map of the inputs or one for all."""
        if inputs is None and targets is None and weights is None:
            return self
        if inputs is None:
            kept = self.data.targets if targets is None else targets
            return self.replace(data=Data(self.data.inputs, kept, self.data.weights if weights is None else weights))
        if targets is None and self.data.targets is not None:
            if not is_map(self.data.targets) and not len(self.samples.targets or ()) == 1 < len(self.samples):
                raise QneuronError(
                    "the task lists a target for each of its own inputs, so new inputs need targets too."
                )
            targets = self.data.targets
        for cost in () if self.cost is None else (self.cost, *self.cost.extra):
            listed = cost.targets is not None and not is_map(cost.targets) and len(self._scoped(cost)[1].targets) > 1
            if listed or cost.for_rows(np.arange(1)) != cost:
                raise QneuronError(
                    "the cost lists a value for each of the task's own inputs. Write a task for new ones."
                )
        return self.replace(data=Data(inputs, targets, weights))

    def subset(self, rows: Array) -> "Task":
        """The task on some of its samples."""
        samples, cost = self.samples, self.require_cost()
        targets = self.data.targets
        if samples.targets is not None and targets is not None and not is_map(targets):
            targets = samples.targets.take(rows)
        data = Data(samples.inputs.take(rows), targets, samples.sample_weights[rows])
        extras = []
        for extra in cost.extra:
            given = self._scoped(extra)[1].given if extra.targets is not None else None
            extras.append(extra.for_rows(rows).replace_unchecked(targets=given and given.take(rows)))
        return Task(self.network, data, cost.for_rows(rows).replace_unchecked(extra=tuple(extras)), self.train)

    def with_network(self, network: Network) -> Self:
        """The task with another network of the same inputs and outputs. Its data is not read again."""
        before = self.network
        alike = (network.inputs, network.outputs, network.dims) == (before.inputs, before.outputs, before.dims)
        if not alike or self.data.is_haar or (self.cost is not None and self.cost.extra):
            return self.replace(network=network)
        task = self.replace_unchecked(network=network)
        vars(task).update({key: value for key, value in vars(self).items() if key in ("samples", "terms")})
        return task

    def _degree(self) -> int:
        """A bound on the cost's degree in the input state, where it is a polynomial."""
        costs = [] if self.cost is None else [self.cost, *self.cost.extra]
        most = max(copies(targets) for targets in (self.data.targets, *(cost.targets for cost in costs)))
        return max((cost.haar_degree(most) for cost in costs), default=most + 1)

    def _scoped(self, extra: Cost) -> tuple[Cost, Scope]:
        """An extra cost with its targets' files read, and what it reads."""
        network, samples = self.network, self.samples
        wires = extra.wires or network.outputs
        check_known(wires, network.wires, "wires")
        stop = None if extra.after is None else network.graph.time_of(network.position(extra.after) + 1)
        targets: States | None = None
        if extra.targets is not None:
            with at("targets"):
                written, targets = settle_targets(
                    extra.targets, samples.inputs, network.dims_of(wires), self.data.is_haar, wires
                )
            extra = extra.replace_unchecked(targets=written)
        elif samples.targets is not None and set(wires) <= set(network.outputs):
            targets = samples.targets.marginal([network.outputs.index(wire) for wire in wires])
        return extra, Scope(wires, network.wires, None if stop == network.graph.end else stop, len(samples), targets)
