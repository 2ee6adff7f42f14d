"""A task: a network, its data, a cost and how to train."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from qneuron import notebook
from qneuron.costs.assembly import assembled, constraints_of
from qneuron.costs.constraints import Constraint
from qneuron.costs.cost import Cost, Scope
from qneuron.costs.domains import Domain
from qneuron.costs.reductions import Pooled, Reduction, Worst
from qneuron.costs.terms import Failure, Term
from qneuron.engine.readings import Reading
from qneuron.errors import QneuronError, at, unknown
from qneuron.network.checks import check_known
from qneuron.network.graph import WireGraph
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.spec import Spec, member
from qneuron.tasks import haar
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
            _ = self.terms, self.reduction, self.constraints, self.validation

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

    @cached_property
    def reduction(self) -> Reduction:
        """How the samples' costs become one number."""
        if self.require_cost().over == "worst" and len(self.samples) > 1:
            terms = self.terms
            with at('[cost]: over = "worst"'):
                return Worst(self.domain_of(terms))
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
        weights = self.samples.sample_weights
        return self.reduction.lower_bound_of_sum([term.lower_bound() + 0 * weights for term in terms], weights)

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
        samples = self.samples
        with at("[cost]"):
            cost, terms = assembled(self.require_cost(), self.scope, self._scoped)
            self._set("cost", cost)
            if self.data.is_haar and len(samples) > 1 and cost.over == "mean":
                haar.require_exact_mean(terms, self._copies, self.network.postselects, cost.pooled)
        return terms

    @cached_property
    def constraints(self) -> list[Constraint]:
        """What every input must meet: the conditions in `subject_to`, and with "haar" inputs `min_success` too."""
        _ = self.terms
        cost = self.require_cost()
        with at("[cost]"):
            constraints = list(constraints_of(cost, self.scope, self._scoped, self.domain_of))
        if self._all_states and self.network.postselects and cost.min_success:
            shortfall = Failure(Reading(), 1.0, cost.least_success - 1)
            constraints.append(Constraint(f"success >= {cost.min_success:g}", [shortfall], False, self.success_domain))
        return constraints

    def domain_of(self, terms: Sequence[Term]) -> Domain:
        """The inputs over which the worst case of a sum of terms is taken: the samples, or all pure states."""
        samples = self.samples
        if not self._all_states:
            return Domain(samples.sample_weights)
        return haar.all_states(
            terms, samples.inputs.kets, samples.sample_weights, self._copies, self.network.postselects
        )

    @property
    def success_domain(self) -> Domain:
        """The same for the success probability."""
        return self.domain_of([Failure(Reading(), 1.0)])

    def shifted_graph(self, name: str, step: float) -> WireGraph:
        """The graph with one parameter raised by a step."""
        raise unknown("parameter", name, ())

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
        """The degree of the design that stands for "haar" inputs."""
        if not self.data.is_haar:
            return 2
        return haar.design_degree(self.cost, max(self._copies, 1), self.graph.dim(self.network.inputs), {})

    @property
    def _all_states(self) -> bool:
        """Whether the samples stand for all pure states."""
        return self.data.is_haar and bool(self.network.inputs)

    @property
    def _copies(self) -> int:
        """The most copies of the input that any targets hold. It is zero where they are all fixed states."""
        extras = () if self.cost is None else self.cost.extra
        given = [self.data.targets, *(extra.targets for extra in extras if extra.targets is not None)]
        return max(copies(targets) if targets is None or is_map(targets) else 0 for targets in given)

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
