"""The cost that is a formula, and the constraints of `subject_to`, which are formulas too."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from qneuron import formulas
from qneuron.costs.cost import Cost, Scope
from qneuron.costs.properties import Shape, degree_of, domain_conditions, is_multiple_of, shape_of, summands
from qneuron.costs.quantities import NAMES, OF_TARGETS, Quantities, Quantity, highest_degree
from qneuron.costs.terms import Degree, Rows, Score, Term
from qneuron.engine.readings import Reading
from qneuron.errors import QneuronError, at
from qneuron.formulas import Application, Formula, Number, Symbol, operation
from qneuron.quantum.linalg import Array

_UNDEFINED = 1e3  # In training, a formula that has no finite value counts as this many times its scale.


class FormulaCost(Cost, frozen=True, tag_field="kind", tag="formula"):
    """A formula of each sample's output, such as "success * coherent_information(b)", to `maximize` or `minimize`.

    The cost is the formula, or minus the formula if it is maximised. As an extra cost it may have neither, and then
    only adds its `subject_to`.
    """

    maximize: str | None = None
    minimize: str | None = None

    def _check(self) -> None:
        super()._check()
        if self.maximize is not None and self.minimize is not None:
            raise QneuronError("give maximize or minimize, not both. Subtract one formula from the other.")
        if self.maximize is None and self.minimize is None and not self.subject_to:
            raise QneuronError('a formula cost needs maximize or minimize, such as maximize = "fidelity".')

    @property
    def needs_targets(self) -> bool:  # type: ignore[override]
        texts = (self.maximize or self.minimize or "", *self.subject_to)
        return any(not formulas.names_in(text).isdisjoint(OF_TARGETS) for text in texts)

    @property
    def maximized(self) -> str | None:
        return None if any(extra.adds_terms for extra in self.extra) else self.maximize

    @property
    def adds_terms(self) -> bool:
        return self.weight > 0 and (self.maximize is not None or self.minimize is not None)

    def haar_degree(self, copies: int, parameters: Mapping[str, Any]) -> int:
        formula, found = self.formula(parameters), [copies + 1.0]
        for postselected in (False, True):
            degrees = {symbol: highest_degree(symbol, copies, postselected) for symbol in formula.symbols}
            found.append(degree_of(formula, degrees).times_success(int(self.pooled and postselected)))
        return int(max(degree for degree in found if degree < math.inf))

    def terms(self, scope: Scope) -> list[Term]:
        if self.maximize is None and self.minimize is None:
            return []
        formula = self.formula(scope.parameters)
        with at(self._key):
            return formula_terms(formula, self.weight, scope, self.observables or {})

    @property
    def _key(self) -> str:
        return "minimize" if self.maximize is None else "maximize"

    def formula(self, parameters: Mapping[str, Any]) -> Formula:
        text = getattr(self, self._key)
        with at(self._key):
            formula = formulas.parse("0" if text is None else text, *_names(parameters))
        return formula if self.maximize is None else operation("*", Number(-1.0), formula)


def violations(text: str, scope: Scope, observables: Mapping[str, Any]) -> list[tuple[list[Term], bool]]:
    """For each comparison in a condition, terms whose sum must be at most zero, and whether it must equal zero."""
    comparisons = formulas.parse_comparisons(text, *_names(scope.parameters))
    return [
        (formula_terms(operation("-", right, left), 1.0, scope, observables), equality)
        for left, right, equality in comparisons
    ]


def expectations_in(cost: Cost, parameters: Mapping[str, Any]) -> list[Symbol]:
    """Each `expect(...)` in the formulas of any kind of cost."""
    with at("subject_to"):
        comparisons = [
            each for text in cost.subject_to for each in formulas.parse_comparisons(text, *_names(parameters))
        ]
    sides = [cost.formula(parameters), *(side for each in comparisons for side in each[:2])]
    return [symbol for side in sides if side for symbol in side.symbols if symbol.name == "expect" and symbol.arguments]


def formula_terms(formula: Formula, weight: float, scope: Scope, observables: Mapping[str, Any]) -> list[Term]:
    """Terms that add up to weight · formula.

    A summand that is a multiple of a fidelity, an expectation or the success becomes the plain term of that kind, and
    so trains as fast and is bounded as well. All the rest is one `FormulaTerm`.
    """
    if all(symbol.name not in NAMES for symbol in formula.symbols):
        raise QneuronError("the formula does not depend on the output. Use a name such as fidelity or success.")
    constant, factors, rest = 0.0, dict[Formula, float](), []
    for factor, summand in summands(formula, weight):
        if isinstance(summand, Number):
            constant += factor * summand.number
        else:
            factors[summand] = factors.get(summand, 0.0) + factor
    plain: list[Term] = []
    for summand, factor in factors.items():
        if isinstance(summand, Symbol):
            terms = Quantities([summand], scope, observables).built[summand].terms
            rescaled = [each for term in terms if (each := term.rescaled(factor, 0.0)) is not None]
            if len(rescaled) == len(terms):
                plain += rescaled
                continue
        rest.append(summand if factor == 1 else Application("*", (Number(factor), summand)))
    if not rest:
        return [plain[0].rescaled(1.0, constant) or plain[0], *plain[1:]]
    total = _sum([*rest, Number(constant)] if constant else rest)
    return [*plain, FormulaTerm.of(total, Quantities(total.symbols, scope, observables).built, scope.dims)]


class FormulaTerm(Term, frozen=True, eq=False):
    """A formula of some quantities. Its gradient is theirs, by the chain rule.

    Where the formula is undefined the cost is infinite. Training sees a finite `barrier` there, which grows with the
    distance from the formula's domain, and so leads back into it.
    """

    formula: Formula
    quantities: Mapping[Symbol, Quantity]
    shape: Shape
    spread: float
    barrier: float
    slices: Mapping[Reading, slice]
    """Where each reading's values are among all the values."""
    guides: Sequence[Term]
    """For each measure of entanglement that lowers the cost, the depth inside its plateau at a like slope."""

    @classmethod
    def of(cls, formula: Formula, quantities: Mapping[Symbol, Quantity], dims: Mapping[str, int]) -> "FormulaTerm":
        """The term of a formula, with what can be shown of it."""
        terms = [term for quantity in quantities.values() for term in quantity.terms]
        slices: dict[Reading, slice] = {}
        stop = 0
        for term in [term for term in terms if term.reading.wires] or terms[:1]:
            if (reading := term.reading) not in slices:
                size = reading.count * math.prod(dims[wire] for wire in reading.open) ** 2 * (1 + len(term.parameters))
                slices[reading] = slice(stop, stop := stop + size)
        shapes = {symbol: quantity.shape for symbol, quantity in quantities.items()}
        typical, partials = _typical_values(formula, shapes)
        guides = [
            replace(quantity.depth, weight=-float(partials[symbol].mean()))
            for symbol, quantity in quantities.items()
            if quantity.depth is not None and partials[symbol].max(initial=0) <= 0 > partials[symbol].min(initial=0)
        ]
        spread = float(np.ptp(typical)) or float(np.abs(typical).max())
        shape, barrier = shape_of(formula, shapes), float(np.abs(typical).max()) + _UNDEFINED * (spread or 1)
        return cls(next(iter(slices)), 1.0, formula, quantities, shape, spread, barrier, slices, guides)

    @property
    def readings(self) -> tuple[Reading, ...]:
        return tuple(self.slices)

    @property
    def parameters(self) -> dict[int, str]:
        readings = self.readings
        return {readings.index(term.reading): name for term in self._terms for name in term.parameters.values()}

    @property
    def finite(self) -> bool:
        bounded = -math.inf < self.shape.low and self.shape.high < math.inf
        return bounded and next(domain_conditions(self.formula), None) is None

    @property
    def has_plateau(self) -> bool:
        return bool(self.guides)

    @property
    def linear(self) -> bool:
        return self.convex and self.shape.concave

    @property
    def convex(self) -> bool:
        return self.shape.convex and len(self.slices) == 1

    @property
    def rejected_cost(self) -> float | None:
        parts = list(summands(self.formula))
        shapes = {symbol: quantity.shape for symbol, quantity in self.quantities.items()}
        shapes |= {symbol: Shape(1, 1, True, True) for symbol in shapes if symbol.name == "success"}
        if len(self.slices) > 1 or not self.reading.wires or not shape_of(self.formula, shapes).convex:
            return None
        if not all(isinstance(part, Number) or is_multiple_of(part, "success") for _, part in parts):
            return None
        return sum(factor * part.number for factor, part in parts if isinstance(part, Number))

    @property
    def same_for_all(self) -> bool:
        return all(term.same_for_all for term in self._terms)

    @property
    def scale(self) -> float:
        return self.spread

    @property
    def seconds(self) -> float:
        return sum(term.seconds for term in self._terms)

    def lower_bound(self, rows: Rows = slice(None)) -> float:
        return self.shape.low

    def input_degree(self, copies: int, postselected: bool) -> Degree:
        degrees = {symbol: quantity.input_degree(copies, postselected) for symbol, quantity in self.quantities.items()}
        return degree_of(self.formula, degrees)

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        numbers, scores = self._measured(values, rows, success)
        cost, derivatives = self.formula.value_and_derivatives(numbers)
        if not np.isfinite(cost + sum(derivatives.values())).all():
            cost, derivatives = self._with_barrier(cost, derivatives, numbers)
        matrices = any(reading.open for reading in self.slices)
        gradient, by_success = np.zeros(values.shape, complex if matrices else float), None
        for symbol, term, score in scores:
            derivative = np.asarray(derivatives[symbol])
            if term.reading.wires:
                gradient[..., self.slices[term.reading]] += derivative[..., None] * score.gradient
            if score.by_success is not None:
                by_success = derivative * score.by_success
        return Score(cost, gradient, by_success)

    def guided(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        cost, gradient, by_success = self.score(values, rows, success)
        for guide in self.guides:
            depth = guide.score(values[..., self.slices[guide.reading]], rows)
            cost = cost + depth.cost
            gradient[..., self.slices[guide.reading]] += depth.gradient
        return Score(cost, gradient, by_success)

    def exact(self, values: Array, rows: Rows, success: Array | None = None) -> Array:
        cost = self.formula.value(self._measured(values, rows, success)[0])
        return np.where(np.isnan(cost), np.inf, cost)

    @property
    def _terms(self) -> list[Term]:
        return [term for quantity in self.quantities.values() for term in quantity.terms]

    def _measured(
        self, values: Array, rows: Rows, success: Array | None
    ) -> tuple[dict[Symbol, Array], list[tuple[Symbol, Term, Score]]]:
        """Each quantity's value, and the scores of its terms."""
        values = values.astype(np.result_type(values, float), copy=False)
        numbers, scores = {}, []
        for symbol, quantity in self.quantities.items():
            total: Any = 0.0
            for term in quantity.terms:
                own = values[..., self.slices.get(term.reading, slice(1))]
                scores.append((symbol, term, term.score(own if term.reading.open else own.real, rows, success)))
                total = total + scores[-1][2].cost
            numbers[symbol] = total
        return numbers, scores

    def _with_barrier(
        self, cost: Array, derivatives: dict[Symbol, Any], numbers: Mapping[Symbol, Array]
    ) -> tuple[Array, dict[Symbol, Any]]:
        defined = np.isfinite(cost)
        cost = np.where(defined, cost, np.where(cost < 0, -self.barrier, self.barrier))
        derivatives = {symbol: np.where(defined & np.isfinite(each), each, 0) for symbol, each in derivatives.items()}
        for condition in domain_conditions(self.formula):
            room, by_symbol = condition.value_and_derivatives(numbers)
            outside = ~defined & np.isfinite(room) & (room < 0)
            cost = cost - self.barrier * np.where(outside, room, 0)
            for symbol, each in by_symbol.items():
                derivatives[symbol] = derivatives[symbol] - self.barrier * np.where(outside, each, 0)
        return cost, derivatives


def _names(parameters: Mapping[str, Any]) -> tuple[list[str], dict[str, float]]:
    """The names that stay symbols in a cost's formula, and the parameters that are one number for all samples."""
    numbers = {name: value for name, value in parameters.items() if not np.ndim(value)}
    return [*NAMES, *(name for name in parameters if name not in numbers)], numbers


def _sum(parts: Sequence[Formula]) -> Formula:
    half = len(parts) // 2
    return Application("+", (_sum(parts[:half]), _sum(parts[half:]))) if half else parts[0]


def _typical_values(formula: Formula, shapes: Mapping[Symbol, Shape]) -> tuple[Array, dict[Symbol, Array]]:
    """The formula and its derivatives at fixed random points in its symbols' ranges, but for any near a pole."""
    rng = np.random.default_rng(0)
    points = {
        symbol: rng.uniform(shape.low, shape.high if shape.high < math.inf else shape.low + 1, 64)
        for symbol, shape in shapes.items()
    }
    values, derivatives = formula.value_and_derivatives(points)
    order = np.flatnonzero(np.isfinite(values))
    order = order[values[order].argsort()][len(order) // 20 : len(order) - len(order) // 20]
    partials = {symbol: np.broadcast_to(each, values.shape)[order] for symbol, each in derivatives.items()}
    return values[order] if len(order) else np.ones(1), partials
