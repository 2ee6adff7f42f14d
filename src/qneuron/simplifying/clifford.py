"""Finding the Clifford circuit in a trained matrix.

An encoder's columns span a subspace, and so do the rows that lead to one outcome of a measurement. Where that subspace
has stabilisers, a Clifford circuit takes them to ancillas, and what is left is a smaller unitary on the other wires.
The cost seldom fixes the rest of the matrix, so each circuit is only a proposal: the network is retrained around it,
and the cost decides.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from qneuron.engine.channels import kraus
from qneuron.errors import QneuronError
from qneuron.network.actions import CaseAction, ChannelAction, MeasureAction
from qneuron.network.channels import Dephase
from qneuron.network.graph import WireGraph
from qneuron.network.op import Op
from qneuron.network.unitaries import Switch, Unitary
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, complete, dagger, polar
from qneuron.quantum.paulis import pauli, strings
from qneuron.quantum.stabilizers import MOST_QUBITS, find_code, tableau
from qneuron.simplifying import matrix_search
from qneuron.simplifying.blocks import TrainableBlock, owner, piece_name
from qneuron.simplifying.candidate import Candidate
from qneuron.simplifying.clifford_synthesis import (
    CliffordCircuit,
    PauliGate,
    code_gates,
    single_stabilizers,
    standard_gates,
    unitary_gates,
)
from qneuron.simplifying.exact import exact_cnots
from qneuron.simplifying.gauge import gauge_fixed
from qneuron.simplifying.single_qubit import nearest_clifford
from qneuron.simplifying.trainer import Trainer

_NARROWEST = 3  # On fewer qubits the numerical search is as good as exhaustive.
_PARTLY_FROM = 5  # From this width on, even some of the stabilisers are worth a circuit of their own.
_LIGHTENED = 4  # Up to this width it is cheap to trade one stabiliser code for a lighter one.
_NEARLY = 1e-2
_CORRECTED = 3  # The most qubits that a table corrects.


class Decoding(NamedTuple):
    """A circuit that takes a code's stabilisers to Z on `ancillas`, and any unitary that follows on the others."""

    circuit: CliffordCircuit
    ancillas: tuple[int, ...]
    rest: Array | None = None

    def conjugate(self) -> "Decoding":
        """The decoding of the complex conjugate code."""
        return Decoding(self.circuit.conjugate(), self.ancillas, None if self.rest is None else self.rest.conj())


class CodeRole(NamedTuple):
    """How a block's first use meets a code: on which of its wires, and with which of those as ancillas.

    `ancillas` gives each one's value: 0 for the fresh wires of an encoder, and for a decoder an accepted outcome.
    """

    name: str
    indices: list[int]
    ancillas: Mapping[int, int]
    encodes: bool
    measures: bool = False
    """Whether a decoder's ancillas are measured. If not, they are discarded."""


def with_clifford_circuits(trainer: Trainer, candidate: Candidate, rng: np.random.Generator) -> Iterator[Candidate]:
    """Candidates in which ever more blocks are Clifford circuits, with smaller unitaries or tables for what is left."""
    tried: set[str] = set()
    while trainer.budget.left:
        todo = (each for each in candidate.matrix_blocks if each.name not in tried)
        if (block := next(todo, None)) is None:
            return
        tried.add(block.name)
        if len(block.conditions) == block.controls and _NARROWEST <= len(block.targets) <= MOST_QUBITS:
            trainer.budget.stage = f"{owner(block.name)}: looking for a Clifford circuit"
            for proposal in _proposals(_showing_a_code(trainer, candidate, block, rng), block, rng):
                if (found := _accepted(trainer, proposal)) is not None:
                    trainer.rigid[piece_name(block.name, 0)] = trainer.rigid.get(block.name, False)
                    yield (candidate := found)
                    break
                if not trainer.budget.left:
                    return


def with_pauli_tables(trainer: Trainer, candidate: Candidate) -> Candidate:
    """The candidate with the best Pauli correction, fixed, for each outcome of each switch on measured bits.

    The outcomes add their parts to the cost, and each part is quadratic in its own correction U. So it is proportional
    to Re Tr(G† U) for the gradient G, and one gradient for each Pauli string scores it for all outcomes at once.
    """
    for block in candidate.matrix_blocks:
        if _is_table(block) and not candidate.is_fixed(block.name):
            objective, weights = trainer.objective(candidate, trainer.requirements.lead), candidate.weights()
            columns, view = candidate.space.columns(block.name), candidate.space.view
            options, parts = np.array([pauli(string)[:, columns] for string in strings(len(block.targets))]), []
            for option in options:
                weights = weights.copy()
                view(weights, block.name)[...] = option
                parts.append((view(objective.evaluate(weights).gradient, block.name) * option.conj()).real.sum((1, 2)))
                trainer.budget.spend(objective.seconds)
            ties = 1e-9 * np.ptp(parts, axis=0) + 1e-17 * candidate.task.scale
            view(weights, block.name)[...] = options[(parts <= np.min(parts, 0) + ties).argmax(0)]
            candidate = replace(candidate, point=weights).with_matrix_fixed(block.name)
    return candidate


def _is_table(block: TrainableBlock) -> bool:
    return 0 < block.controls == len(block.conditions) and len(block.targets) <= _CORRECTED


def _accepted(trainer: Trainer, proposal: Candidate) -> Candidate | None:
    """The proposal once it is acceptable. Its tables are of Paulis, or else of Paulis and one unitary, or trained."""
    tables = list(filter(_is_table, proposal.matrix_blocks))
    for block in tables:
        proposal = proposal.with_matrix_fixed(block.name, False)
    tabled = with_pauli_tables(trainer, proposal)
    if (trained := trainer.train(tabled, pace=0.3)).acceptable:
        return trained
    if not tables:
        return None
    ops: list[Op] = []
    for op in tabled.network.ops:
        ops.append(op)
        if isinstance(op, Switch) and any(block.name == op.name and block.uses == 1 for block in tables):
            last = Unitary(op.wires, np.eye(1 << len(op.wires)), when=op.when)
            ops.append(last.replace_unchecked(name=piece_name(str(op.name), len(ops))))
    return trainer.first([tabled.with_ops(ops), proposal])


def _showing_a_code(
    trainer: Trainer, candidate: Candidate, block: TrainableBlock, rng: np.random.Generator
) -> Candidate:
    """The candidate with a block's code moved to a stabiliser code of light generators, if the cost allows that."""
    op, roles = candidate.task.network[block.name], _roles(candidate, block)
    assert isinstance(op, Unitary | Switch)
    if block.width <= matrix_search.WIDEST and trainer.is_rigid(candidate, block, rng):
        return candidate
    if not roles or block.controls or op.inverse or not (roles[0].encodes or roles[0].measures):
        return candidate
    role, matrix = roles[0], candidate.matrix(block)
    states = _states(block.width, role.ancillas)
    if role.encodes:
        states = np.searchsorted(candidate.space.columns(block.name), states)
    code = matrix[:, states] if role.encodes else matrix[states].T
    if block.width > _LIGHTENED and find_code(code, _NEARLY).complete:
        return candidate
    with trainer.budget.part(0.3):
        return gauge_fixed(trainer, candidate, block.name, states, not role.encodes, rng) or candidate


def _proposals(candidate: Candidate, block: TrainableBlock, rng: np.random.Generator) -> Iterator[Candidate]:
    """Each decoding for the block: with later blocks as its mirror images, and then alone."""
    most = None
    others = (_roles(candidate, other) for other in candidate.matrix_blocks if other is not block)
    decoders = [role for roles in others for role in roles if not role.encodes]
    for role, decoding in _options(candidate, block, rng):
        most = exact_cnots(candidate, block) if most is None else most
        if len(decoding.circuit.targets) > most:
            continue
        shape = len(role.indices), role.ancillas.keys()
        mirrors = [each for each in decoders if role.ancillas and (len(each.indices), each.ancillas.keys()) == shape]
        images = [decoding] if role.encodes else [decoding.conjugate(), decoding]
        groups = [[(role, decoding), *((each, image) for each in mirrors)] for image in images if mirrors]
        for group in [*groups, [(role, decoding)]]:
            decode = [each for each, _ in group if each.ancillas and not each.encodes]
            if all(each.measures for each in decode):
                yield _rewritten(candidate, group, tables=False)
            if decode:
                yield _rewritten(candidate, group, tables=True)


def _options(
    candidate: Candidate, block: TrainableBlock, rng: np.random.Generator
) -> Iterator[tuple[CodeRole, Decoding]]:
    """The decodings of every code that the block shows. Those that leave a unitary on several qubits come last."""
    op = candidate.network[block.name]
    assert isinstance(op, Unitary | Switch)
    matrix = op.matrix.reshape(-1, *op.matrix.shape[-2:])[0]
    matrix = matrix.conj() if op.conjugate else matrix
    matrix, last = dagger(matrix) if op.inverse else matrix, []
    for role in _roles(candidate, block):
        codes = [] if role.encodes else list(_arriving(candidate, op, role))
        if role.encodes or (role.measures and len(role.indices) == len(op.wires)):
            codes.append((matrix if role.encodes else dagger(matrix))[:, _states(len(op.wires), role.ancillas)])
        for decoding in (each for code in codes for each in _decodings(code, role.ancillas, rng)):
            if decoding.rest is not None and len(decoding.rest) > 2:
                last.append((role, decoding))
            else:
                yield role, decoding
    if not block.controls and (images := tableau(matrix, _NEARLY)) is not None:
        undo = standard_gates(unitary_gates(images, rng), block.width, {}, rng)
        circuit = _local_gates(undo.apply(matrix)).then(undo.inverse())
        yield CodeRole(block.name, list(range(block.width)), {}, encodes=False), Decoding(circuit, ())
    yield from last


def _roles(candidate: Candidate, block: TrainableBlock) -> list[CodeRole]:
    """A block with fresh wires may be an encoder, and one whose wires are then measured or dropped a decoder."""
    network, graph = candidate.task.network, candidate.task.network.graph
    number = network.position(block.name)
    wires, start, stop = network.ops[number].touched[block.controls :], graph.time_of(number), graph.time_of(number + 1)
    used = [index for index, wire in enumerate(wires) if not graph.is_fresh(wire, start)]
    roles = []
    if len(used) < len(wires) and not block.controls:
        roles.append(
            CodeRole(block.name, [*range(len(wires))], {i: 0 for i in range(len(wires)) if i not in used}, True)
        )
    outcomes = {index: _outcome(graph, wires[used[index]], stop) for index in range(len(used))}
    dropped = [index for index in outcomes if not graph.is_live(wires[used[index]], stop)]
    ancillas = {index: outcome or 0 for index, outcome in outcomes.items() if outcome is not None or index in dropped}
    if ancillas and len(block.conditions) == block.controls:
        roles.append(CodeRole(block.name, used, ancillas, encodes=False, measures=not dropped))
    return roles


def _outcome(graph: WireGraph, wire: str, time: int) -> int | None:
    """If a wire is next measured, its value in the first outcome that is accepted."""
    outcome = None
    while (index := graph.following(wire, time)) is not None:
        if not isinstance(action := graph.actions[index], MeasureAction) or wire not in action.wires:
            break
        if action.accept is not None:
            return int(action.accept[0, action.wires.index(wire)])
        outcome, time = 0, index + 1
    return outcome


def _arriving(candidate: Candidate, op: Unitary | Switch, role: CodeRole) -> Iterator[Array]:
    """The isometry from the network's inputs to a decoder's wires, if there is one once the noise is left out."""
    network = candidate.network
    graph, wires = network.graph, [op.wires[index] for index in role.indices]
    logical = len(wires) - len(role.ancillas)
    if not logical or graph.dim(graph.inputs) != 1 << logical or len(wires) + logical > MOST_QUBITS + 1:
        return
    before = graph.actions[: graph.time_of(network.position(role.name))]
    noiseless = [action for action in before if not isinstance(action, ChannelAction | CaseAction)]
    with suppress(QneuronError):
        if len(operators := kraus(graph.stretch(noiseless, graph.inputs, wires))) == 1:
            yield polar(operators[0])


def _decodings(isometry: Array, outcomes: Mapping[int, int], rng: np.random.Generator) -> Iterator[Decoding]:
    """Decodings for the code that an isometry spans, from the simplest to the one that undoes it exactly.

    The first few are of codes that differ from it by the order of the qubits, their bases and a Pauli string, which
    the noise may well not tell apart.
    """
    qubits, code = len(isometry).bit_length() - 1, find_code(isometry, _NEARLY)
    if not code.generators or not (code.complete or qubits >= _PARTLY_FROM):
        return
    ancillas = tuple(sorted(outcomes)[-len(code.generators) :])
    in_place = code_gates(code.generators, ancillas, rng)

    def simplest(choices: list[list[PauliGate]], any_basis: bool) -> CliffordCircuit:
        circuits = (_decoder(code.generators, gates, ancillas, any_basis, rng) for gates in choices)
        return min(circuits, key=CliffordCircuit.price)

    if code.complete:
        anywhere = code_gates(code.generators, None, rng) if len(ancillas) < qubits else in_place
        for choices in [anywhere, in_place] if len(anywhere[0]) < len(in_place[0]) else [in_place]:
            yield from (Decoding(simplest(choices, any_basis), ancillas) for any_basis in (True, False))
    bases = CliffordCircuit([((qubit,), dagger(basis)) for qubit, basis in enumerate(code.bases)])
    circuit = bases.then(simplest(in_place, any_basis=False))
    decoded = np.moveaxis(circuit.apply(isometry).reshape(*[2] * qubits, -1), ancillas, range(len(ancillas)))
    decoded = decoded.reshape(1 << len(ancillas), -1, isometry.shape[1])
    syndrome = int(np.linalg.norm(decoded, axis=(1, 2)).argmax())
    bits = map(int, np.unravel_index(syndrome, [2] * len(ancillas)))
    circuit = circuit.then(_flips(dict(zip(ancillas, bits, strict=True))))
    if code.complete:
        yield Decoding(circuit, ancillas)
    if others := [qubit for qubit in range(qubits) if qubit not in ancillas]:
        columns = _states(len(others), {others.index(qubit): outcomes[qubit] for qubit in others if qubit in outcomes})
        yield Decoding(circuit, ancillas, dagger(complete(polar(decoded[syndrome]), columns)))


def _decoder(
    generators: list[str], gates: list[PauliGate], ancillas: tuple[int, ...], any_basis: bool, rng: np.random.Generator
) -> CliffordCircuit:
    """The gates as a circuit, with its qubits in the order that leaves the stabilisers on the ancillas."""
    ends, qubits = single_stabilizers(generators, gates), range(len(generators[0]) - 1)
    labels = dict(zip(sorted(qubits, key=ends.__contains__), sorted(qubits, key=ancillas.__contains__), strict=True))
    return standard_gates(gates, len(qubits), ends, rng, any_basis).relabelled([labels[qubit] for qubit in qubits])


def _rewritten(candidate: Candidate, group: list[tuple[CodeRole, Decoding]], tables: bool) -> Candidate:
    """The candidate with some blocks as their decodings, or for an encoder as the inverse."""
    network, chosen = candidate.network, {role.name: (role, decoding) for role, decoding in group}
    ops: list[Op] = []
    for op in network.ops:
        if isinstance(op, Unitary | Switch) and op.name in chosen:
            first = network[op.name]
            assert isinstance(first, Unitary | Switch)
            ops += _pieces(op, first, *chosen[op.name], tables)
        else:
            ops.append(op)
    rewritten = candidate.with_ops(ops)
    blocks = {block.name: block for block in rewritten.blocks}
    for role, decoding in group:
        circuit = decoding.circuit.then(_flips({index: role.ancillas[index] for index in decoding.ancillas}))
        circuit = circuit.inverse() if role.encodes else circuit
        rewritten = rewritten.using(circuit.ansatz(blocks[piece_name(role.name, 0)]))
    return rewritten


def _pieces(
    op: Unitary | Switch, first: Unitary | Switch, role: CodeRole, decoding: Decoding, tables: bool
) -> list[Op]:
    """One use of a block as its Clifford circuit, a measurement and a table of corrections, and the rest."""
    wires = [op.wires[index] for index in role.indices]
    ancillas = [wires[index] for index in decoding.ancillas]
    data = [wire for wire in wires if wire not in ancillas]
    inverse, conjugate = op.inverse != first.inverse, op.conjugate != first.conjugate
    shared = {"inverse": inverse, "conjugate": conjugate, "when": op.when}
    pieces: list[Op] = [Unitary(wires).replace_unchecked(name=piece_name(role.name, 0), **shared)]
    if tables and not role.encodes and not inverse and 0 < len(data) <= _CORRECTED:
        controls = [*op.touched[: -len(op.wires)], *ancillas]
        table = Switch(controls, data, np.tile(np.eye(1 << len(data)), (1 << len(controls), 1, 1)))
        pieces += [Dephase(ancillas), table.replace_unchecked(name=piece_name(role.name, 1), **shared)]
    if decoding.rest is not None:
        rest = Unitary(data, dagger(decoding.rest) if role.encodes else decoding.rest)
        pieces.append(rest.replace_unchecked(name=piece_name(role.name, 2), **shared))
    return pieces[::-1] if role.encodes != inverse else pieces


def _flips(bits: Mapping[int, int]) -> CliffordCircuit:
    return CliffordCircuit([((qubit,), gate_matrix("x")) for qubit, bit in bits.items() if bit])


def _local_gates(product: Array) -> CliffordCircuit:
    """The factors of a tensor product of single-qubit Clifford gates. Its largest entry lies on a multiple of each."""
    qubits = len(product).bit_length() - 1
    tensor = product.reshape([2] * 2 * qubits)
    peak = np.unravel_index(np.abs(tensor).argmax(), tensor.shape)
    cuts = (
        tuple(slice(None) if axis % qubits == qubit else at for axis, at in enumerate(peak)) for qubit in range(qubits)
    )
    return CliffordCircuit([((qubit,), nearest_clifford(tensor[cut])) for qubit, cut in enumerate(cuts)])


def _states(qubits: int, values: Mapping[int, int]) -> Array:
    """The basis states in which some qubits have these values."""
    return (
        np.arange(1 << qubits).reshape([2] * qubits)[tuple(values.get(q, slice(None)) for q in range(qubits))].ravel()
    )
