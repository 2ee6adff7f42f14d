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
from qneuron.errors import QneuronError, at
from qneuron.io.sets import settle
from qneuron.network.checks import check_known
from qneuron.network.graph import WireGraph
from qneuron.network.instruments import SLIGHT_SUCCESS, Dependence, Instrument
from qneuron.network.network import Network
from qneuron.network.slot import Slot
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States, is_basis
from qneuron.spec import Natural, Spec, checked, member
from qneuron.tasks import haar
from qneuron.tasks.cases import settle_cases, slot_degrees, slot_dims, varied_parameters
from qneuron.tasks.data import Data, Samples, copies, in_case, is_map, settle_targets, target_slot
from qneuron.tasks.networks import network_from_table
from qneuron.tasks.sampled_graphs import SampledGraphs
from qneuron.tasks.settings import Settings
from qneuron.tasks.template import Template, changed_params, data_by_case, same_wiring

_TABLES = ("network", "data", "cost", "train")


class Task(Spec, frozen=True):
    """What to train for. Its files are read and its sizes checked as it is built; it then needs no file.

    A network whose ops all have values can be run without `data` or `cost`. With `params`, any number may be a formula
    of them. The task holds its tables with those worked out, and keeps what was written in `template`.
    """

    network: Network
    data: Data = Data()
    cost: Cost | None = None
    train: Settings = Settings()
    params: Any = None
    template: Template | None = None

    def _check(self) -> None:
        self._set("data", Data() if self.data is None else self.data)
        self._expand()
        builders = {"network": network_from_table, "data": Data.from_table, "train": Settings.from_table}
        for (key, build), kind in zip(builders.items(), (Network, Data, Settings), strict=True):
            with at(f"[{key}]"):
                if not isinstance(getattr(self, key), kind):
                    self._set(key, build(getattr(self, key)))
                if key == "network":
                    self.network.resolved()
        if self.cost is not None:
            with at("[cost]"):
                cost = member(Cost, "kind", self.cost).resolved()
                cost.refuse_keys(("weight", "wires", "after", "targets"), "belongs in a [[cost.extra]] table")
                self._set("cost", cost)
        if self.cost is not None or self.data != Data():
            self._set("data", self._settled_data[0])
        if self.cost is not None:
            self._set("cost", self._settled_cost[0])
        with at("[network]"):
            network = self.network.for_cost(self._dependence())
        if network is not self.network:  # The ranks decide how many actions there are, and terms name times.
            self._set("network", network)
            for name in set(vars(self)) - {"_settled_data"}:
                del vars(self)[name]
        _ = self.graph
        if self.cost is not None:
            _ = self.reduction, self.constraints
            if self.validation is not None:
                self._set("data", self.data.replace_unchecked(validation=self.validation.data))

    def _expand(self) -> None:
        """Work out the formulas in the tables, or work them out again if `params` has changed."""
        tables = {key: getattr(self, key) for key in _TABLES}
        if self.template is not None:
            template = self.template if isinstance(self.template, Template) else Template.from_table(self.template)
            template, tables = template.with_params(self.params or {}, tables)
        elif (varied := varied_parameters(self.data)) or self.params is not None:
            given = self.params or {}
            written = {**{k: v for k, v in varied.items() if k not in given}, **given} if varied else given
            template, tables = Template.of(written).with_tables(tables, {})
        else:
            return
        for key, value in (tables | {"params": dict(template.values), "template": template}).items():
            self._set(key, value)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. New tables may use the parameters."""
        if self.template is None or "template" in changes:
            return super().replace(**changes)
        given = {key: changes[key] for key in _TABLES if key in changes}
        template, tables = self.template.with_tables(given, {key: getattr(self, key) for key in given})
        return super().replace(**changes | tables, template=template)

    def with_params(self, /, **values: float | str) -> Self:
        """The task at other values of some parameters. Trained values are kept in the ops that they still fit.

        A parameter that the cases vary takes the one value given.
        """
        changes = changed_params(self.template and self.template.params, self.data, values)
        if not changes or self.template is None:
            return self
        task = self.replace(data=changes["data"]) if "data" in changes else self
        assert task.template is not None
        return task.replace(params=changes["params"], template=task.template.replace(params=changes["params"]))

    def _repr_html_(self) -> str | None:
        return notebook.html(self)

    @cached_property
    def graph(self) -> WireGraph:
        """What the engine simulates: the network's graph, with each sample's own slots and parameters."""
        return self.graph_of(self.network)

    def graph_of(self, network: Network) -> WireGraph:
        """The same for another network, such as this one with other values."""
        return network.graph if self.data.cases is None else self._graphs.of(network)

    def shifted_graph(self, name: str, step: float) -> WireGraph:
        """The graph with one parameter raised by a step in every case. It has the same actions in the same order."""
        return self._graphs.shifted(self.network, name, step)

    @cached_property
    def _graphs(self) -> SampledGraphs:
        samples = self.samples
        with at("[data]: cases"):
            return SampledGraphs(self.network, samples, self.template)

    @property
    def _settings(self) -> list[dict[str, float]]:
        """The parameters in each case, if the cases vary any."""
        return [] if self.data.cases is None else self._graphs.settings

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

    @property
    def samples(self) -> Samples:
        """The states of the data."""
        return self._settled_data[1]

    @property
    def terms(self) -> list[Term]:
        """The terms that the cost adds up."""
        return self._settled_cost[1]

    @cached_property
    def _settled_data(self) -> tuple[Data, Samples]:
        """The data in a form that needs no file, and its samples."""
        settled = self._data_for(1, 2)
        if self.data.has_haar_slots and self.cost is not None:
            probe = self.replace_unchecked()
            vars(probe)["_settled_data"] = settled
            terms = probe.terms
            with at("[cost]"):
                degrees = slot_degrees(self.cost, terms, self.network.postselects)
            return settled if degrees == (1, 2) else self._data_for(*degrees)
        return settled

    def _data_for(self, in_output: int, in_both: int) -> tuple[Data, Samples]:
        """The same for a cost of these degrees in the output alone, and in the output and the target together."""
        data, network, template = self.data, self.network, self.template
        extras = () if self.cost is None else self.cost.extra
        with at("[data]"):
            in_targets = set(filter(None, map(target_slot, [data.targets, *(each.targets for each in extras)])))
            slots = dict.fromkeys(in_targets, network.dims_of(network.inputs)) | slot_dims(network)
            if data.cases is None and not slots:
                return data.settled(network, self._degree())

            def degree(name: str) -> int:
                calls = sum(isinstance(op, Slot) and op.name == name for op in network.ops)
                return max(calls - 1, 0) * in_output + (in_both if name in in_targets else in_output)

            with at("cases"):
                written, cases = settle_cases(data.cases or {}, slots, list(self.params or ()), degree)
                variants = data_by_case(template, cases)
            return data.replace_unchecked(cases=written).settled(network, self._degree(), cases, variants)

    @cached_property
    def _settled_cost(self) -> tuple[Cost, list[Term]]:
        """The cost in a form that needs no file, and its terms."""
        scope = self.scope
        with at("[cost]"):
            cost, terms = assembled(self.require_cost(), scope, self._scoped)
            if self._all_states and cost.over == "mean":
                haar.require_exact_mean(terms, self._copies, self.network.postselects, cost.pooled)
        return cost, terms

    def _dependence(self) -> Dependence:
        """How the cost depends on any one op, which decides the ranks that can be left out at no loss."""
        if (cost := self.cost) is None or not any(isinstance(op, Instrument) for op in self.network.ops):
            return None
        one_ratio = len(self.samples) == 1 or cost.pooled
        linear = all(term.linear for term in self.terms) and not any(each.subject_to for each in (cost, *cost.extra))
        if not linear or cost.over == "worst" or (self.network.postselects and (cost.extra or not one_ratio)):
            return "any"
        return "ratio" if cost.min_success <= SLIGHT_SUCCESS else "linear"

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
            terms,
            samples.inputs.take(samples.case_of == 0).kets,
            samples.sample_weights,
            self._copies,
            self.network.postselects,
        )

    @property
    def success_domain(self) -> Domain:
        """The same for the success probability."""
        return self.domain_of([Failure(Reading(), 1.0)])

    @property
    def scope(self) -> Scope:
        """What the main cost reads."""
        network, samples = self.network, self.samples
        return Scope(network.outputs, network.wires, None, len(samples), samples.targets, self._sample_params)

    @cached_property
    def _sample_params(self) -> dict[str, Any]:
        """Each parameter's value, or its value in each sample where the cases vary it."""
        if not self._settings:
            return self.params or {}
        columns = {name: np.array([values[name] for values in self._settings]) for name in self.params}
        return {name: each[self.samples.case_of] if np.ptp(each) else each[0].item() for name, each in columns.items()}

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
            if held == Data():
                raise QneuronError("it is empty. Give other inputs or other cases.")
            return self.on(held.inputs, held.targets, held.weights, held.cases, held.paired)

    def require_cost(self) -> Cost:
        """The cost, or an error if there is none."""
        if self.cost is None:
            raise QneuronError('the task has no cost. Add a [cost] table, such as kind = "fidelity".')
        return self.cost

    def on(
        self, inputs: Any = None, targets: Any = None, weights: Any = None, cases: Any = None, paired: bool = False
    ) -> "Task":
        """The task on other data. New inputs need targets, unless those are a map of the inputs or one for all."""
        data, samples = self.data, self.samples
        if inputs is None and cases is None:
            if targets is None and weights is None:
                return self
            targets, weights = (
                data.targets if targets is None else targets,
                data.weights if weights is None else weights,
            )
            return self.replace(data=data.replace(targets=targets, weights=weights, validation=None))
        if inputs is None and weights is None and np.size(data.weights) == len(samples) // samples.cases:
            weights = data.weights
        if targets is None and data.targets is not None and not is_map(data.targets):
            count = len(settle(data.targets, self.network.dims_of(self.network.outputs))[1])
            for_all = count == 1 and (len(samples) > samples.cases or inputs is None)
            if not for_all and (inputs is not None or count != len(samples) // samples.cases):
                own = "cases" if inputs is None else "inputs"
                raise QneuronError(f"the task lists a target for each of its own {own}, so new {own} need targets too.")
        for cost in () if self.cost is None else (self.cost, *self.cost.extra):
            listed = cost.targets is not None and not is_map(cost.targets) and len(self._scoped(cost)[1].targets) > 1
            if listed or cost.for_rows(np.arange(1)) != cost:
                raise QneuronError(
                    "the cost lists a value for each of the task's own inputs. Write a task for new ones."
                )
        inputs, targets = data.inputs if inputs is None else inputs, data.targets if targets is None else targets
        return self.replace(data=Data(inputs, targets, weights, None, data.cases if cases is None else cases, paired))

    def subset(self, rows: Array) -> "Task":
        """The task on some of its samples."""
        samples, cost = self.samples, self.require_cost()
        targets = self.data.targets
        if samples.targets is not None and targets is not None and (not is_map(targets) or self._settings):
            targets = samples.targets.take(rows)
        inputs = samples.inputs.take(rows) if self.network.inputs else None
        cases = samples.case_data and samples.case_data.take(samples.case_of[rows]).to_table()
        data = Data(inputs, targets, samples.sample_weights[rows], None, cases, cases is not None)
        extras = []
        for extra in cost.extra:
            given = self._scoped(extra)[1].given if extra.targets is not None else None
            extras.append(extra.for_rows(rows).replace_unchecked(targets=given and given.take(rows)))
        return self.replace(data=data, cost=cost.for_rows(rows).replace_unchecked(extra=tuple(extras)))

    def case(self, number: int) -> "Task":
        """The task in one of its cases, counted from 0. Gates or noise fill its slots, and its parameters are set."""
        samples, data, cost = self.samples, self.data, self.cost
        if checked("case", number, Natural) >= samples.cases:
            raise QneuronError(f"there is no case {number}: they count from 0 to {samples.cases - 1}.")
        if (cases := samples.case_data) is None:
            return self
        rows = np.flatnonzero(samples.case_of == number)

        def picked(written: Any, states: States | None) -> Any:
            if is_map(written):  # One that uses a parameter follows it below.
                return in_case(written, cases, number)
            return None if written is None or states is None else states.take(rows)

        shared = not data.paired and (data.is_haar or "inputs" not in data_by_case(self.template, cases))
        inputs = data.inputs if shared or not self.network.inputs else samples.inputs.take(rows)
        weights = None if data.weights is None or len(rows) == 1 else samples.sample_weights[rows]
        if cost is not None:
            extras = [
                each.for_rows(rows).replace(targets=picked(each.targets, self._scoped(each)[1].given))
                for each in cost.extra
            ]
            cost = cost.for_rows(rows).replace_unchecked(extra=tuple(extras))
        ops = [cases.filled(op, number) if isinstance(op, Slot) else op for op in self.network.ops]
        task = self.replace(
            network=self.network.replace(ops=ops),
            data=Data(inputs, picked(data.targets, samples.targets), weights),
            cost=cost,
        )
        return task.with_params(**{name: values[number].item() for name, values in cases.values.items()})

    def with_network(self, network: Network) -> Self:
        """The task with another network of the same inputs and outputs. Its data is not read again."""
        before, template = self.network, self.template
        alike = (network.inputs, network.outputs, network.dims) == (before.inputs, before.outputs, before.dims)
        if self.data.cases is not None:
            alike &= [op for op in network.ops if isinstance(op, Slot)] == [
                op for op in before.ops if isinstance(op, Slot)
            ]
        reread = self.data.is_haar or self.data.has_haar_slots or (self.cost is not None and self.cost.extra)
        if not alike or network.waits or (reread and not same_wiring(network, before)):
            return self.replace(network=network)
        if template is not None and not same_wiring(network, before):
            template = template.replace_unchecked(network=None)
        task = self.replace_unchecked(network=network, template=template)
        kept = ["_settled_data", "_graphs"]
        if not reread or len(network.graph.actions) == len(before.graph.actions):
            kept.append("_settled_cost")
        vars(task).update({key: value for key, value in vars(self).items() if key in kept})
        if (suited := network.for_cost(task._dependence())) is not network:
            return self.replace(network=suited)
        return task

    def _degree(self) -> int:
        """The degree of the design that stands for "haar" inputs."""
        if not self.data.is_haar:
            return 2
        return haar.design_degree(
            self.cost, max(self._copies, 1), self.network.graph.dim(self.network.inputs), self.params or {}
        )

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
                    extra.targets, samples, network.dims_of(wires), self.data, wires, network.inputs
                )
            extra = extra.replace_unchecked(targets=written)
        elif samples.targets is not None and set(wires) <= set(network.outputs):
            targets = samples.targets.marginal([network.outputs.index(wire) for wire in wires])
        stop = None if stop == network.graph.end else stop
        return extra, Scope(wires, network.wires, stop, len(samples), targets, self._sample_params)
