"""The names that a cost's formula may use, each as terms that read no more of the output than they need."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from qneuron import limits
from qneuron.costs.cost import Scope
from qneuron.costs.distances import FidelityCost
from qneuron.costs.observable import ObservableCost
from qneuron.costs.probes import overlap_reading
from qneuron.costs.properties import Shape
from qneuron.costs.terms import Degree, Expectation, Failure, Infidelity, Rows, Score, Term, of_rows
from qneuron.engine.readings import Probe, Reading
from qneuron.errors import QneuronError, at, counted, unknown
from qneuron.formulas import Symbol
from qneuron.network.op import check_distinct
from qneuron.quantum import measures
from qneuron.quantum.linalg import Array, projectors
from qneuron.quantum.states import States

OF_TARGETS = ("fidelity", "trace_distance")
_BIPARTITE = ("negativity", "log_negativity", "mutual_information", "coherent_information")
NAMES = (*OF_TARGETS, "success", "probability", "purity", "entropy", *_BIPARTITE, "concurrence", "expect", "fisher")
_JOINT_OUTCOMES = 64  # Up to this dimension, the probabilities of several outcomes come from one reading.


class Quantity(NamedTuple):
    """A number for each sample: the sum of some terms' costs.

    A measure of entanglement is zero on all separable states. `depth` says how far inside that region a state is.
    """

    terms: Sequence[Term]
    shape: Shape
    depth: Term | None = None

    def input_degree(self, copies: int, postselected: bool) -> Degree:
        """Its degree in a pure input state."""
        return Degree.of_sum(term.input_degree(copies, postselected) for term in self.terms)


class Marginal(Term, frozen=True, eq=False):
    """A function of the density matrix of the wires `keep`, in that order, among the wires that are read.

    `function` gives values and gradients, and gets the `targets` too if there are any.
    """

    function: Callable[..., tuple[Array, Array]]
    dims: tuple[int, ...]
    keep: tuple[int, ...]
    targets: Array | None = None

    @property
    def same_for_all(self) -> bool:
        return self.targets is None or len(self.targets) == 1

    @property
    def degree(self) -> float:
        return 2 if self.function is measures.purity_and_gradient else math.inf

    @property
    def seconds(self) -> float:
        dim = math.prod(self.dims[index] for index in self.keep)
        diagonalising = 0 if self.degree == 2 else 5e-10 * dim**3
        return 1e-6 + 1e-7 * dim**2 + diagonalising

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        dim, whole = math.prod(self.dims), self.keep == tuple(range(len(self.dims)))
        rho = values.reshape(-1, dim, dim)
        if not whole:
            rho = measures.marginal(rho, self.dims, self.keep)
        targets = () if self.targets is None else (of_rows(self.targets, rows),)
        value, gradient = self.function(rho.reshape(*values.shape[:-1], *rho.shape[1:]), *targets)
        if not whole:
            gradient = measures.embedded(gradient.reshape(rho.shape), self.dims, self.keep)
        return Score(self.weight * value, self.weight * gradient.conj().reshape(values.shape))


class Fisher(Term, frozen=True, eq=False):
    """The quantum Fisher information, for a `parameter`, of the state of the accepted runs."""

    parameter: str

    @property
    def parameters(self) -> dict[int, str]:
        return {0: self.parameter}

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        dim = math.isqrt(values.shape[-1] // 2)
        rho, change = np.moveaxis(values.reshape(*values.shape[:-1], 2, dim, dim), -3, 0)
        # Both were divided by the success probability p, which varies too: (σ/p)′ = σ′/p − (σ/p) p′/p.
        drift = np.einsum("...ii", change).real[..., None, None]
        information, by_state, by_change = measures.fisher_and_gradients(rho, change - drift * rho)
        along = np.einsum("...ij,...ji", by_change, rho).real[..., None, None]
        gradient = np.stack([by_state - drift * by_change, by_change - along * np.eye(dim)], -3)
        return Score(information, gradient.conj().reshape(values.shape))


class Given(Term, frozen=True, eq=False):
    """A parameter that has its own value in each sample."""

    numbers: Array

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        return Score(self.numbers[rows] + np.zeros(values.shape[:-1]), np.zeros((1, 1)))

    def input_degree(self, copies: int, postselected: bool) -> Degree:
        return Degree(0)


def highest_degree(symbol: Symbol, copies: int, postselected: bool) -> Degree:
    """A bound on a symbol's degree in the input state, wherever it is a polynomial, before any state is known."""
    if symbol.name == "success" and postselected:
        return Degree(0, -1)
    in_output = {"fidelity": 1, "probability": 1, "expect": 1, "purity": 2}.get(symbol.name, 0)
    return Degree(in_output + copies if symbol.name == "fidelity" else in_output, in_output if postselected else 0)


def observed_wires(symbol: Symbol, scope: Scope) -> Sequence[str]:
    """The wires on which `expect(H)` or `expect(H, a, b)` reads its observable."""
    return _checked_wires(symbol.arguments[1:], scope) or scope.wires


class Quantities:
    """Builds the quantities of one formula, whose `symbols` share readings where one density matrix holds another."""

    def __init__(self, symbols: Sequence[Symbol], scope: Scope, observables: Mapping[str, Any]) -> None:
        self._scope, self._observables = scope, observables
        self._outcomes = [symbol for symbol in symbols if symbol.name == "probability"]
        self._readings: list[Reading] = []
        self._joint: Reading | None = None
        self.built: dict[Symbol, Quantity] = {}
        # Those of all the wires go first, so that the others find their reading.
        for symbol in sorted(symbols, key=lambda each: each.name in ("purity", "entropy") and bool(each.arguments)):
            with at(symbol):
                self.built[symbol] = self._quantity(symbol)

    def _quantity(self, symbol: Symbol) -> Quantity:
        scope, name, bare = self._scope, symbol.name, Reading(stop=self._scope.stop)
        if symbol.arguments and (name in (*OF_TARGETS, "success") or name not in NAMES):
            raise QneuronError(f"{name} takes no arguments. To read some of the wires, use a [[cost.extra]] table.")
        match name:
            case "success":
                return Quantity([Failure(bare, -1.0, 1.0)], Shape(0, 1))
            case "fidelity":
                (term,) = FidelityCost().terms(scope)
                return Quantity([replace(term, weight=-1.0, offset=1.0)], Shape(0, 1, term.linear, True))
            case "trace_distance":
                distance = self._marginal(measures.trace_distance_and_gradient, scope.wires)
                return Quantity([replace(distance, targets=scope.targets.rho)], Shape(0, 1, True))
            case "probability":
                return Quantity([self._probability(symbol)], Shape(0, 1, True, True))
            case "expect":
                return self._expectation(symbol)
            case "fisher":
                if len(symbol.arguments) != 1:
                    raise QneuronError("it takes the name of one parameter, as in fisher(phi).")
                if symbol.arguments[0] not in scope.parameters:
                    raise unknown("parameter", symbol.arguments[0], scope.parameters)
                return Quantity([Fisher(self._state_of(scope.wires), 1.0, symbol.arguments[0])], Shape(0))
            case "purity" | "entropy" | "concurrence":
                return self._of_wires(name, _checked_wires(symbol.arguments, scope) or scope.wires)
        if name in _BIPARTITE:
            return self._bipartite(name, _checked_wires(symbol.arguments, scope))
        numbers = np.asarray(scope.parameters[name], float)
        return Quantity([Given(bare, 1.0, numbers)], Shape(numbers.min(), numbers.max(), True, True, given=True))

    def _of_wires(self, name: str, wires: Sequence[str]) -> Quantity:
        dim = self._dim(wires)
        if name == "purity":
            return Quantity([self._marginal(measures.purity_and_gradient, wires)], Shape(1 / dim, 1, True))
        if name == "entropy":
            return Quantity([self._entropy(wires)], Shape(0, math.log2(dim), False, True))
        pair = self._scope.wires if len(wires) == 1 else wires
        if [self._scope.dims[wire] for wire in pair] != [2, 2]:
            raise QneuronError("it is defined for two qubits. Name two, as in concurrence(a, b), or use negativity.")
        depth = self._marginal(partial(measures.ppt_depth_and_gradient, first=2), pair)
        return Quantity([self._marginal(measures.concurrence_and_gradient, pair)], Shape(0, 1), depth)

    def _bipartite(self, name: str, named: Sequence[str]) -> Quantity:
        wires = self._scope.wires
        if not named and len(wires) == 2 and name != "coherent_information":
            named = wires[:1]
        others = [wire for wire in wires if wire not in named]
        if not named or not others:
            raise QneuronError(f"it needs two sides. Name some of the outputs but not all, as in {name}({wires[-1]}).")
        smaller = min(self._dim(named), self._dim(others))
        if name == "coherent_information":
            terms = [self._entropy(wires, -1.0), self._entropy(named)]
            return Quantity(terms, Shape(-math.log2(self._dim(others)), math.log2(smaller)))
        if name == "mutual_information":
            terms = [self._entropy(wires, -1.0), self._entropy(named), self._entropy(others)]
            return Quantity(terms, Shape(0, 2 * math.log2(smaller)))
        function = measures.negativity_and_gradient if name == "negativity" else _log_negativity
        shape = Shape(0, (smaller - 1) / 2, True) if name == "negativity" else Shape(0, math.log2(smaller))
        measure, depth = (
            self._marginal(partial(each, first=self._dim(named)), [*named, *others])
            for each in (function, measures.ppt_depth_and_gradient)
        )
        return Quantity([measure], shape, depth)

    def _probability(self, symbol: Symbol) -> Term:
        scope = self._scope
        if len(self._outcomes) == 1 or self._dim(scope.wires) > _JOINT_OUTCOMES:
            wires, state = self._outcome(symbol)
            return Infidelity(overlap_reading(state, wires, scope.stop), -1.0, offset=1.0)
        if self._joint is None:
            dims, stack = [scope.dims[wire] for wire in scope.wires], []
            for wires, state in map(self._outcome, self._outcomes):
                stack.append(measures.embedded(projectors(state.kets), dims, [*map(scope.wires.index, wires)])[0])
            self._joint = Reading((Probe(tuple(scope.wires), np.array(stack)),), stop=scope.stop)
        chosen = np.eye(1, len(self._outcomes), self._outcomes.index(symbol))
        return Expectation(self._joint, 1.0, np.zeros(1), chosen)

    def _outcome(self, symbol: Symbol) -> tuple[Sequence[str], States]:
        """The wires and the basis state that `probability("01")` or `probability("1", b)` means."""
        wires = _checked_wires(symbol.arguments[1:], self._scope) or self._scope.wires
        dims, label = [self._scope.dims[wire] for wire in wires], "".join(symbol.arguments[:1])
        digits = label.replace(",", " ").split() if " " in label or "," in label or len(wires) == 1 else list(label)
        fits = (digit.isdecimal() and int(digit) < dim for digit, dim in zip(digits, dims, strict=True))
        if len(digits) != len(wires) or not all(fits):
            raise QneuronError(
                f"{label!r:.40} is no outcome of {counted(len(wires), 'wire')} of dimensions {dims!r:.60}. "
                f'Give a digit for each, in quotes, as in probability("{"0" * min(len(wires), 20)}").'
            )
        return wires, States.from_digits(np.array([[int(digit) for digit in digits]]), dims)

    def _expectation(self, symbol: Symbol) -> Quantity:
        name = "".join(symbol.arguments[:1])
        if name not in self._observables:
            raise unknown("entry of [cost.observables]", name, self._observables)
        scope = self._scope._replace(wires=observed_wires(symbol, self._scope))
        terms = ObservableCost(self._observables[name]).terms(scope)
        negated = [term.rescaled(-1, 0) for term in terms]
        low, high = (sum(float(np.min(term.lower_bound())) for term in side if term) for side in (terms, negated))
        return Quantity(terms, Shape(low, -high, True, True))

    def _entropy(self, wires: Sequence[str], weight: float = 1.0) -> Term:
        return replace(self._marginal(measures.entropy_and_gradient, wires), weight=weight)

    def _marginal(self, function: Callable[..., tuple[Array, Array]], wires: Sequence[str]) -> Marginal:
        reading = next((reading for reading in self._readings if set(wires) <= set(reading.open)), None)
        if reading is None:
            self._readings.append(reading := self._state_of(wires))
        dims = tuple(self._scope.dims[wire] for wire in reading.open)
        return Marginal(reading, 1.0, function, dims, tuple(map(reading.open.index, wires)))

    def _state_of(self, wires: Sequence[str]) -> Reading:
        limits.require_at_most(self._dim(wires), limits.MATRIX_DIM, "rows in a density matrix", "Name fewer wires.")
        return Reading(open=tuple(wires), stop=self._scope.stop)

    def _dim(self, wires: Sequence[str]) -> int:
        return math.prod(self._scope.dims[wire] for wire in wires)


def _checked_wires(wires: Sequence[str], scope: Scope) -> Sequence[str]:
    for wire in wires:
        if wire not in scope.wires:
            raise unknown("output wire", wire, scope.wires)
    check_distinct(wires)
    return wires


def _log_negativity(rho: Array, first: int) -> tuple[Array, Array]:
    """log₂ ‖ρ^Γ‖₁ = log₂(1 + 2N), for the negativity N."""
    negativity, gradient = measures.negativity_and_gradient(rho, first)
    return np.log2(1 + 2 * negativity), gradient / (math.log(2) * (0.5 + negativity[..., None, None]))
