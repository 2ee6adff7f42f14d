"""Each workload's cost in JAX, from a library's circuits.

A library module gives `unitary(alphas, qubits)`, `ket(state, gates)`, `rho(state, gates)` and
`expectation(rho, gates, operator, wires)`. A gate is (matrix, wires), and a matrix of None dephases its wire.
"As documented" simulates the circuit as it is drawn. "Tuned" uses derivations that few users would make.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.workloads import WORKLOADS

SIGMA = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def cost_function(library, tuned, name, inputs, targets):
    """The cost of a workload as a function of one flat vector of Pauli coefficients."""
    of_unitaries = {"W1": w1, "W2": w2, "W3": w3, "W4": w4, "W5": w5, "W6": w6}[name](library, tuned, inputs, targets)

    def cost(alphas):
        unitaries = []
        for qubits, count in WORKLOADS[name].neurons.items():
            block, alphas = jnp.split(alphas, [count * (4**qubits - 1)])
            make = by_diagonalising if tuned else library.unitary
            unitaries.append(jax.vmap(functools.partial(make, qubits=qubits))(block.reshape(count, -1)))
        return of_unitaries(*unitaries)

    return cost


def strings(qubits):
    return np.array([functools.reduce(np.kron, factors) for factors in itertools.product(SIGMA, repeat=qubits)])


def generator(alphas, qubits):
    """Σ α_P P. Wide ones are built from two halves, since their table of strings would not fit in the cache."""
    if qubits <= 3:
        return jnp.tensordot(alphas, strings(qubits)[1:], 1)
    halves = jnp.append(0, alphas).reshape(16, -1)
    return jnp.einsum("pq,pij,qkl->ikjl", halves, strings(2), strings(qubits - 2)).reshape(2**qubits, -1)


def by_diagonalising(alphas, qubits):
    values, vectors = jnp.linalg.eigh(generator(alphas, qubits))
    return (vectors * jnp.exp(1j * values)) @ vectors.conj().T


def with_ancillas(states, count):
    return np.kron(states, np.eye(1, 2**count))


def projectors(kets):
    return kets[:, :, None] * kets[:, None, :].conj()


def brick_pairs(wires, depth):
    return [(first, first + 1) for layer in range(depth) for first in range(layer % 2, wires - 1, 2)]


def pauli_cost(output, inputs, targets):
    """The mean squared miss of every Pauli expectation, where `output(state, ...)` is a density matrix."""
    paulis = strings(targets.shape[1].bit_length() - 1)[1:]
    desired = np.einsum("pij,sji->sp", paulis, projectors(targets)).real

    def cost(*unitaries):
        rho = jax.vmap(lambda state: output(state, *unitaries))(inputs)
        return ((jnp.einsum("pij,sji->sp", paulis, rho).real - desired) ** 2).sum(1).mean()

    return cost


def w1(library, tuned, inputs, targets):
    def output(state, small, large):
        gates = [(small[0], (1, 2)), (small[1], (0, 1)), (None, (0,)), (None, (1,)), (large[0], (0, 1, 2))]
        return jnp.einsum("aiaj->ij", library.rho(state, gates).reshape(4, 2, 4, 2))

    return pauli_cost(output, projectors(with_ancillas(inputs, 2)), targets)


def w2(library, tuned, inputs, targets):
    def output(state, large, small):
        gates = [(large[0], (0, 1, 2)), *zip(small, [(2, 3), (2, 4), (3, 5)], strict=True)]
        ket = library.ket(state, gates).reshape(16, 4)
        return ket.T @ ket.conj()

    return pauli_cost(output, with_ancillas(inputs, 4), targets)


def w5(library, tuned, inputs, targets):
    bell = projectors(targets)[0]
    pair = 0.7 * bell + 0.3 * np.eye(4) / 4

    def cost(unitaries):
        rho = library.rho(np.kron(pair, pair), [(unitaries[0], (0, 2)), (unitaries[1], (1, 3))]).reshape(4, 4, 4, 4)
        kept = rho[:, 0, :, 0] + rho[:, 3, :, 3]
        return 1 - jnp.trace(kept @ bell).real / jnp.trace(kept).real

    return cost


def w3(library, tuned, inputs, targets):
    def layers(unitaries):
        return [(u, (*range(n - n % 4, n - n % 4 + 4), n + 4)) for n, u in enumerate(unitaries)]

    def on_sixteen_qubits(state, target, unitaries):
        ket = library.ket(jnp.kron(state, jnp.eye(1, 2**12)[0]), layers(unitaries)).reshape(-1, 16)
        return (abs(ket @ target.conj()) ** 2).sum()

    def as_a_tensor_network(state, target, unitaries):
        return library.lazy_expectation(state, 12, layers(unitaries), jnp.outer(target, target.conj()), range(12, 16))

    def by_kraus_maps(unitaries):
        def layer(rho, four):
            kraus = jax.vmap(lambda column: library.ket(column, layers(four)))(with_ancillas(np.eye(16) + 0j, 4))
            kraus = kraus.reshape(16, 16, 16)
            return jnp.einsum("ika,sij,jkb->sab", kraus, rho, kraus.conj()), None

        rho = jax.lax.scan(layer, projectors(inputs), unitaries.reshape(3, 4, 32, 32))[0]
        return 1 - jnp.einsum("si,sij,sj->s", targets.conj(), rho, targets).real.mean()

    if tuned and not hasattr(library, "lazy_expectation"):
        return by_kraus_maps
    fidelity = jax.vmap(as_a_tensor_network if tuned else on_sixteen_qubits, (0, 0, None))
    return lambda unitaries: 1 - fidelity(inputs, targets, unitaries).mean()


def w4(library, tuned, inputs, targets):
    pairs = brick_pairs(16, 4)

    def zeros(qubits):
        """The count of zeros in each basis state, as a share of the eight outputs."""
        return (qubits - np.bitwise_count(np.arange(2**qubits))) / 8

    def whole(state, unitaries):
        return (abs(library.ket(state, zip(unitaries, pairs, strict=True))) ** 2).reshape(256, 256).sum(0) @ zeros(8)

    if not tuned:
        return lambda unitaries: 1 - jax.vmap(whole, (0, None))(inputs, unitaries).mean()

    def window(outputs):
        """The part of the score on some outputs, from the mean input on their light cone."""
        cone, numbers = set(outputs), []
        for number in reversed(range(len(pairs))):
            if not cone.isdisjoint(pairs[number]):
                cone.update(pairs[number])
                numbers.insert(0, number)
        low = min(cone)
        split = inputs.reshape(len(inputs) * 2**low, 2 ** len(cone), -1)
        rho = np.einsum("aib,ajb->ij", split, split.conj(), optimize=True) / len(inputs)
        operator, wires = np.diag(zeros(len(outputs)) + 0j), [wire - low for wire in outputs]
        return lambda u: library.expectation(
            rho, [(u[n], np.subtract(pairs[n], low).tolist()) for n in numbers], operator, wires
        )

    windows = [window(outputs) for outputs in ([8], [9, 10], [11, 12], [13, 14], [15])]
    return lambda unitaries: 1 - sum(score(unitaries) for score in windows)


def w6(library, tuned, inputs, targets):
    def fidelity(state, target, unitaries):
        return abs(jnp.vdot(target, library.ket(state, zip(unitaries, brick_pairs(18, 12), strict=True)))) ** 2

    inputs, targets = jnp.asarray(inputs), jnp.asarray(targets)
    return lambda unitaries: 1 - jax.vmap(fidelity, (0, 0, None))(inputs, targets, unitaries).mean()
