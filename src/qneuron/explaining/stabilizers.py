"""The section on the stabilisers of a code or a distillation protocol, with what the network does for each syndrome."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from qneuron.engine.channels import choi
from qneuron.explaining.effects import pauli_product
from qneuron.explaining.events import events
from qneuron.explaining.section import WIDEST, Leg, LegOperators, PendingSection, Section
from qneuron.explaining.stages import SharedState
from qneuron.explaining.symmetry import is_fixed
from qneuron.explaining.timeline import Timeline
from qneuron.explaining.words import EXACT, Precision, figure, joined
from qneuron.network.actions import Action, MeasureAction
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.measures import fidelity_and_gradient, marginal, square_root
from qneuron.quantum.paulis import pauli
from qneuron.quantum.stabilizers import MOST_QUBITS, find_code, stabilizers, syndrome_table
from qneuron.quantum.states import States
from qneuron.tasks.outputs import Outputs

_TRAINED = 1e-4  # How far from ±1 a stabiliser's expectation may lie after training.
_KIND, _TITLE = "stabilizers", "Stabilisers"
_OWN_BASES = "For these, each qubit is read in a basis of its own, not in that of the other sections."


class _Code(NamedTuple):
    """Signed Pauli strings on some qubits, after the change of basis `gauge` and then that of each qubit's `bases`."""

    wires: list[str]
    generators: list[str]
    gauge: Array | None
    bases: Array
    complete: bool
    is_precise: bool

    @property
    def has_own_bases(self) -> bool:
        """Whether any qubit's basis is not that of the other sections."""
        return not np.allclose(np.abs(np.einsum("kii->k", self.bases)), 2, atol=1e-7, rtol=0)

    def after(self, error: str, states: Array) -> Array:
        """Some columns, in the network's own bases, after a Pauli error in the code's."""
        states = states if self.gauge is None else self.gauge @ states
        factors = [basis @ pauli(letter) @ dagger(basis) for basis, letter in zip(self.bases, error, strict=True)]
        states = _apply_to_each_qubit(factors, states)
        return states if self.gauge is None else dagger(self.gauge) @ states

    def listing(self, signed: bool) -> str:
        """The generators in a sentence."""
        text = joined(each.replace("-", "−") if signed else each[1:] for each in self.generators)
        return text if self.is_precise else f"{text}, to within {_TRAINED:g}"


def is_narrow_enough(line: Timeline, wires: Collection[str]) -> bool:
    """Whether stabilisers are sought on some wires."""
    return 1 < len(wires) <= MOST_QUBITS and set(line.dims_of(wires)) == {2}


def of_code(
    line: Timeline,
    time: int,
    legs: Sequence[Leg],
    encoder: Array,
    errors: Sequence[Array],
    recovery: Callable[[Sequence[Array]], list[float]],
) -> PendingSection:
    """`errors` are the code words after each error of the noise, and `recovery` gives the fidelity after any such."""

    def write(gauges: list[Array]) -> Section | None:
        precision = line.precision(range(time))
        if (code := _find(line, legs, encoder, gauges[0] if gauges else None, precision)) is None:
            return None
        verb = "is the stabiliser code" if code.complete else "lies within the stabiliser code"
        sentences = [f"On {', '.join(code.wires)}, the code {verb} with the generators {code.listing(signed=True)}."]
        if not code.complete:
            return _section([code], sentences, (), {})
        singles = [error for each in syndrome_table(code.generators).values() for error in each]
        hit = {error: code.after(error, encoder) for error in singles}
        # A Pauli error occurs if it is a part of one of the noise's own errors.
        known = np.array([encoder, *errors]).reshape(len(errors) + 1, -1).conj()
        hit = {error: words for error, words in hit.items() if np.abs(known @ words.ravel()).max() > 0.1}
        fidelities = dict(zip(hit, recovery(list(hit.values())), strict=False))
        whole = line.precision(t for t, step in enumerate(line.steps) if step.kind != "noise")
        table: list[Sequence[str]] = [
            ("syndrome", "correction", "fidelity") if fidelities else ("syndrome", "single errors")
        ]
        corrections = {}
        for syndrome, group in syndrome_table(code.generators).items():
            group = [error for error in group if error in hit]
            best = max((fidelities.get(error, 0) for error in group), default=0)
            if group := [error for error in group if fidelities.get(error, 0) >= best - _TRAINED]:
                corrections[syndrome] = group
                row = syndrome, joined((_named(error, code.wires) for error in group[:4]), "or")
                table.append((*row, figure(best, whole)) if fidelities else row)
        if fidelities:
            sentences.append(
                "Each row has the single error of its syndrome that the network undoes best, and the entanglement "
                "fidelity after that error."
            )
        return _section([code], sentences, table, {"corrections": corrections})

    return PendingSection(time, _placeholders([legs]), write, takes_gauge=True)


def of_distillation(line: Timeline, shared: Sequence[SharedState], barred: Collection[int]) -> Iterator[PendingSection]:
    """A section for parties that project their halves of several shared pairs onto stabiliser codes."""
    if line.network.inputs or len(shared) < 2 or not (found := list(_projections(line, shared, barred))):
        return
    legs = [each.legs for each in found]
    write = partial(_distillation, line, shared, found)
    yield PendingSection(line.end, _placeholders(legs), write, takes_gauge=True)


class _Projection(NamedTuple):
    """What a party does to its halves when a run is accepted: `actions` accept the range of a projector, or not."""

    party: str | None
    legs: tuple[Leg, ...]
    actions: list[Action]
    precision: Precision


def _projections(line: Timeline, shared: Sequence[SharedState], barred: Collection[int]) -> Iterator[_Projection]:
    """Each filter, and each measurement with its likeliest accepted result, that is the first to act on the halves."""
    halves = {line.leg(wire, time) for state in shared for wire, time in state.ready.items()}

    def suits(legs: Sequence[Leg]) -> bool:
        return halves.issuperset(legs) and is_narrow_enough(line, [leg.wire for leg in legs])

    for times in line.filters():
        op, first = line.op(line.steps[times[0]]), times[0]
        if suits(legs := tuple(line.leg(wire, first) for wire in op.takes)) and op.when is None:
            yield _Projection(line.holder(op.takes[0], first), legs, line.actions(times), line.precision(times))
    for event in events(line, barred):
        if suits(event.gates.legs) and not event.gates.bits and line.dim(event.times) <= 2**MOST_QUBITS:
            wires = tuple(event.times)
            likeliest = line.at(line.end, wires).probabilities[0].argmax()
            accept = MeasureAction(wires, accept=np.array([np.unravel_index(likeliest, line.dims_of(wires))]))
            actions = [*line.actions(event.gates.times), accept]
            yield _Projection(event.party, event.gates.legs, actions, line.precision(event.gates.times))


def _distillation(
    line: Timeline, shared: Sequence[SharedState], projections: Sequence[_Projection], gauges: list[Array]
) -> Section | None:
    codes: list[_Code] = []
    sentences, partners, given = [], _partners(line, shared), iter(gauges)
    for party, legs, actions, precision in projections:
        wires = [leg.wire for leg in legs]
        gauge = next(given) if line.dim(wires) <= WIDEST else None
        values, vectors = np.linalg.eigh(choi(line.graph.stretch(actions, wires, []))[0].conj())
        values /= max(values[-1], EXACT.probability)
        if (unsharp := np.minimum(values, 1 - values).max()) > _TRAINED:
            continue
        if np.count_nonzero(values > 0.5) == 1:  # One state holds no qubit, so it is no code.
            continue
        # The two halves of a maximally entangled pair look alike in bases that are each other's conjugates.
        known = dict(zip(codes[0].wires, codes[0].bases, strict=True)) if codes else {}
        guess = np.array([known.get(partners.get(wire, wire), np.eye(2)).conj() for wire in wires])
        if (code := _find(line, legs, vectors[:, values > 0.5], gauge, precision, guess)) is not None:
            codes.append(code._replace(is_precise=code.is_precise and unsharp <= precision.probability))
            where = "onto" if code.complete else "into a part of"
            sentences.append(
                f"In the likeliest accepted runs, {party or 'the network'} projects {', '.join(wires)} {where} a joint "
                f"eigenspace of {codes[-1].listing(signed=False)}."
            )
    if not codes:
        return None
    table = _pair_errors(line, shared, codes[0])
    if table:
        sentences.append(
            "With perfect pairs and one error, the table gives the syndrome, the probability that the run is accepted, "
            "and the fidelity after any correction."
        )
    return _section(codes, sentences, table, {})


def _pair_errors(line: Timeline, shared: Sequence[SharedState], code: _Code) -> list[Sequence[str]]:
    """What becomes of each single error, when every pair is otherwise in its likeliest pure state."""
    pairs = [state.live_wires(line) for state in shared]
    inputs, outputs = [wire for pair in pairs for wire in pair], line.network.outputs
    if line.targets is None or line.dim(outputs) > WIDEST or len(inputs) > 2 * MOST_QUBITS:
        return []
    if any(line.dims_of(pair) != (2, 2) for pair in pairs):
        return []
    rows = [(syndrome, error) for syndrome, group in syndrome_table(code.generators).items() for error in group]
    errors = [_on_each_qubit(code, error) for _, error in rows]
    factors = []
    for state, pair in zip(shared, pairs, strict=True):
        ket = np.linalg.eigh(line.choi(state.times, [], pair)[0])[1][:, -1]
        factors.append(np.array([np.kron(*(error.get(wire, np.eye(2)) for wire in pair)) @ ket for error in errors]))
    rest = set(range(line.end)).difference(*(state.times for state in shared))
    stretch = line.graph.stretch(line.actions(rest), inputs, outputs)
    result, precision = Outputs(stretch, States(line.dims_of(inputs), factors), strict=False), line.precision(rest)
    fidelities = fidelity_and_gradient(result.rho, square_root(line.targets.rho))[0]
    grouped: dict[tuple[str, str, str], list[str]] = {}
    for (syndrome, error), success, fidelity in zip(rows, result.success, fidelities, strict=True):
        accepted = figure(success, precision)
        shown = figure(fidelity, precision) if accepted != "0" and success > _TRAINED * result.success.max() else ""
        grouped.setdefault((syndrome, accepted, shown), []).append(_named(error, code.wires))
    body = [(syndrome, joined(names, "or"), *figures) for (syndrome, *figures), names in grouped.items()]
    return [("syndrome", "error", "accepted", "fidelity"), *body]


def _on_each_qubit(code: _Code, error: str) -> dict[str, Array]:
    """A single error in the network's own bases, on the wire that it acts on. The gauge must be a product."""
    found = {}
    for index, (wire, letter) in enumerate(zip(code.wires, error, strict=True)):
        if letter != "I" and code.gauge is None:
            found[wire] = code.bases[index] @ pauli(letter) @ dagger(code.bases[index])
        elif letter != "I":
            whole = code.after(error, np.eye(2 ** len(error)))
            found[wire] = marginal(whole[None], [2] * len(error), [index])[0] / 2 ** (len(error) - 1)
    return found


def _partners(line: Timeline, shared: Sequence[SharedState]) -> dict[str, str]:
    pairs = [state.live_wires(line) for state in shared]
    return {pair[index]: pair[1 - index] for pair in pairs if len(pair) == 2 for index in (0, 1)}


def _find(
    line: Timeline,
    legs: Sequence[Leg],
    columns: Array,
    gauge: Array | None,
    precision: Precision,
    guess: Array | None = None,
) -> _Code | None:
    """The stabilisers of a subspace. Other bases are tried only where the user's gates have not fixed them."""
    if not 0 < columns.shape[1] < len(columns):
        return None
    columns = columns if gauge is None else gauge @ columns
    bases, exact = np.tile(np.eye(2, dtype=complex), (len(legs), 1, 1)), 8 * precision.probability
    if precision == EXACT or any(is_fixed(line, leg) for leg in legs):
        generators = stabilizers(columns, exact if precision == EXACT else _TRAINED)
    else:
        first = bases if guess is None else guess
        generators, further, _ = find_code(_apply_to_each_qubit(dagger(first), columns), _TRAINED)
        bases = first @ further
    if not generators:
        return None
    is_precise = len(stabilizers(_apply_to_each_qubit(dagger(bases), columns), exact)) == len(generators)
    complete = columns.shape[1] << len(generators) == len(columns)
    return _Code([leg.wire for leg in legs], generators, gauge, bases, complete, is_precise)


def _apply_to_each_qubit(matrices: Sequence[Array] | Array, columns: Array) -> Array:
    for index, matrix in enumerate(matrices):
        columns = (matrix @ columns.reshape(2**index, 2, -1)).reshape(columns.shape)
    return columns


def _placeholders(groups: Sequence[Sequence[Leg]]) -> list[LegOperators]:
    """Zero operators, which ask for the gauge on the narrow groups of legs and have no say in it."""
    narrow = (legs for legs in groups if 2 ** len(legs) <= WIDEST)
    return [LegOperators(tuple(legs), np.zeros((1, 2 ** len(legs), 2 ** len(legs)))) for legs in narrow]


def _named(error: str, wires: Sequence[str]) -> str:
    return pauli_product(error, wires) or "none"


def _section(
    codes: Sequence[_Code], sentences: list[str], table: Sequence[Sequence[str]], facts: Mapping[str, object]
) -> Section:
    if any(code.has_own_bases for code in codes):
        sentences.insert(len(codes), _OWN_BASES)
    keys = ("wires", "generators", "complete", "bases")
    found = [{key: getattr(code, key) for key in keys} for code in codes]
    return Section(_KIND, _TITLE, sentences, table, {"codes": found, **facts})
