"""A plain dense simulator, written from the definitions alone, against which the engine is checked."""

import itertools
from functools import reduce

import numpy as np
from scipy.linalg import expm

PAULI = {"I": np.eye(2), "X": np.array([[0, 1], [1, 0]]), "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1])}
HALF = 0.5**0.5
KETS = {
    "0": [1, 0],
    "1": [0, 1],
    "+": [HALF, HALF],
    "-": [HALF, -HALF],
    "r": [HALF, 1j * HALF],
    "l": [HALF, -1j * HALF],
}
KETS |= {
    "phi+": [HALF, 0, 0, HALF],
    "phi-": [HALF, 0, 0, -HALF],
    "psi+": [0, HALF, HALF, 0],
    "psi-": [0, HALF, -HALF, 0],
}
GATES = {
    "x": PAULI["X"],
    "y": PAULI["Y"],
    "z": PAULI["Z"],
    "h": HALF * np.array([[1, 1], [1, -1]]),
    "s": np.diag([1, 1j]),
}
GATES |= {"cx": np.eye(4)[[0, 1, 3, 2]], "cz": np.diag([1, 1, 1, -1]), "swap": np.eye(4)[[0, 2, 1, 3]]}


def pauli(string):
    return reduce(np.kron, [PAULI[letter] for letter in string.upper()])


def rotation(axis, angle):
    return expm(-0.5j * angle * pauli(axis))


def density(state):
    if isinstance(state, str):
        state = KETS.get(state) or reduce(np.kron, [KETS[letter] for letter in state])
    state = np.asarray(state, complex)
    return np.outer(state, state.conj()) if state.ndim == 1 else state


def controlled(blocks):
    return sum(np.kron(np.diag(row), block) for row, block in zip(np.eye(len(blocks)), blocks, strict=True))


def unit(dim, row, column):
    return np.outer(np.eye(dim)[row], np.eye(dim)[column])


class Dense:
    """One density matrix on every wire of a network."""

    def __init__(self, network, rho, slots=None):
        self.slots = slots
        self.wires, self.dims = list(network.wires), network.wires
        rest = int(np.prod([self.dims[wire] for wire in self.wires[len(network.inputs) :]]))
        self.rho = np.kron(rho, unit(rest, 0, 0))

    def embed(self, matrix, wires):
        order = [*wires, *(wire for wire in self.wires if wire not in wires)]
        full = np.kron(matrix, np.eye(len(self.rho) // len(matrix))).reshape([self.dims[wire] for wire in order] * 2)
        axes = [order.index(wire) for wire in self.wires]
        return full.transpose(axes + [len(axes) + axis for axis in axes]).reshape(self.rho.shape)

    def apply(self, operators, wires):
        embedded = [self.embed(operator, wires) for operator in operators]
        self.rho = sum(operator @ self.rho @ operator.conj().T for operator in embedded)

    def reduced(self, wires):
        count = len(self.wires)
        keep = [self.wires.index(wire) for wire in wires]
        labels = list(range(count)) + [count + n if n in keep else n for n in range(count)]
        side = int(np.prod([self.dims[wire] for wire in wires]))
        tensor = self.rho.reshape([self.dims[wire] for wire in self.wires] * 2)
        return np.einsum(tensor, labels, keep + [count + n for n in keep]).reshape(side, side)

    def act(self, op):
        if op.when is None:
            self.always(op)
            return
        tests = [op.when] if isinstance(op.when, dict) else op.when
        wires = sorted({wire for test in tests for wire in test})
        dims, before, total = [self.dims[wire] for wire in wires], self.rho, 0
        for row, values in enumerate(np.ndindex(*dims)):
            self.rho = before
            self.apply([unit(int(np.prod(dims)), row, row)], wires)
            if any(all(values[wires.index(wire)] in np.atleast_1d(test[wire]) for wire in test) for test in tests):
                self.always(op)
            total = total + self.rho
        self.rho = total

    def instrument(self, op):
        """Kraus operators between different wires. Those that it does not take start in |0⟩, and the others end so."""
        results = [op.result] if isinstance(getattr(op, "result", ()), str) else list(getattr(op, "result", ()))
        takes, gives = list(op.wires), results + list(op.wires if op.outputs is None else op.outputs)
        wires = list(dict.fromkeys(takes + gives))
        kraus = op.kraus.conj() if op.conjugate else op.kraus
        if results:
            kraus = [
                np.kron(row[:, None], each)
                for row, some in zip(np.eye(len(kraus)), kraus, strict=True)
                for each in some
            ]

        def embedding(some):
            dims = [self.dims[wire] for wire in wires]
            values = np.ndindex(*(self.dims[wire] for wire in some))
            rows = [[dict(zip(some, each, strict=True)).get(wire, 0) for wire in wires] for each in values]
            return np.eye(int(np.prod(dims)))[:, np.ravel_multi_index(np.transpose(rows), dims)]

        self.apply([embedding(gives) @ each @ embedding(takes).T for each in kraus], wires)

    def always(self, op):
        dims = [self.dims[wire] for wire in op.wires]
        if op.kind in ("channel", "filter", "measure"):
            self.instrument(op)
        elif op.kind == "slot":
            self.apply([variant(op, each) for each in self.slots[op.name]], op.wires)
        elif op.kind == "send" and op.copy:
            for wire, copy, dim in zip(op.wires, op.copy, dims, strict=True):
                self.apply([np.kron(unit(dim, n, n), unit(dim, n, 0)) for n in range(dim)], [wire, copy])
        elif op.kind == "rus":
            self.apply(kraus_of(rus_channel(op)), op.wires)
        elif op.kind == "prepare":
            state = op.state if isinstance(op.state, str) else op.state["array"][0]
            values, vectors = np.linalg.eigh(density(state))
            start = np.eye(len(values))[0]
            self.apply([np.sqrt(abs(p)) * np.outer(v, start) for p, v in zip(values, vectors.T, strict=True)], op.wires)
        elif op.kind == "postselect":
            places = {np.ravel_multi_index(tuple(map(int, outcome)), dims) for outcome in op.accept}
            self.apply([unit(int(np.prod(dims)), place, place) for place in places], op.wires)
        elif op.kind == "noise" and op.kraus is not None:
            self.apply(op.kraus, op.wires)
        elif op.kind == "noise" and (op.joint or (op.channel == "pauli" and max(map(len, op.p)) > 1)):
            self.apply(wire_channel(op, int(np.prod(dims))), op.wires)
        elif op.kind in ("noise", "reset", "dephase", "send"):
            for wire, dim in zip(op.wires, dims, strict=True):
                self.apply(wire_channel(op, dim), [wire])
        else:
            self.apply([variant(op, unitary(op))], op.touched)


def variant(op, matrix):
    matrix = matrix.conj() if op.conjugate else matrix
    return matrix.conj().T if op.inverse else matrix


def unitary(op):
    if op.kind == "rotation":
        return rotation(op.axis, op.angle)
    if op.kind == "switch":
        return controlled(op.matrix)
    if op.kind == "gate" and op.gate:
        return GATES[op.gate]
    if getattr(op, "form", None) == "controlled":
        pairs = zip(op.parts["basis"].T, op.parts["targets"], strict=True)
        return sum(np.kron(density(tau), target) for tau, target in pairs)
    if getattr(op, "form", None) == "projector":
        theta, phi = op.parts["theta"], op.parts["phi"]
        tau = density([np.cos(theta / 2), np.exp(1j * phi) * np.sin(theta / 2)])
        return np.kron(tau, np.eye(2)) + np.kron(np.eye(2) - tau, PAULI["X"])
    return op.matrix


def wire_channel(op, dim):
    if op.kind == "reset":
        return [unit(dim, 0, level) for level in range(dim)]
    if op.kind != "noise":
        quantum = getattr(op, "channel", None) == "quantum"
        return [np.eye(dim)] if quantum else [unit(dim, level, level) for level in range(dim)]
    if op.channel == "pauli":
        errors = [np.sqrt(p) * reduce(np.kron, map(PAULI.get, string)) for string, p in op.p.items()]
        return [np.sqrt(1 - sum(op.p.values())) * np.eye(dim), *errors]
    up = op.excited_population or 0
    if op.channel == "thermal":
        rates = [(1 - up) / op.T1, up / op.T1, 1 / (2 * op.T2) - 1 / (4 * op.T1)]
        return relaxation(op.time * np.array(rates), [unit(2, 0, 1), unit(2, 1, 0), PAULI["Z"]])
    if op.channel == "loss" or up:
        lowering = np.diag(np.sqrt(np.arange(1, dim)), 1)
        return relaxation(-np.log1p(-op.p) * np.array([1 - up, up]), [lowering, lowering.T])
    stay, jump = np.sqrt(1 - op.p), np.sqrt(op.p)
    if op.channel == "erasure":
        flag = unit(dim, dim - 1, dim - 1)
        return [stay * (np.eye(dim) - flag), flag, *(jump * unit(dim, dim - 1, level) for level in range(dim - 1))]
    if op.channel == "depolarize":
        return [stay * np.eye(dim)] + [jump / dim**0.5 * unit(dim, a, b) for a, b in np.ndindex(dim, dim)]
    if op.channel.endswith("flip"):
        return [stay * np.eye(2), jump * PAULI["X" if op.channel == "bit_flip" else "Z"]]
    return [np.diag([1, stay]), jump * unit(2, 0 if op.channel == "amplitude_damp" else 1, 1)]


def relaxation(rates, jumps):
    """The Kraus operators of a Lindblad equation with these real jump operators, after unit time."""
    one = np.eye(len(jumps[0]))
    terms = [np.kron(a, a) - (np.kron(a.T @ a, one) + np.kron(one, a.T @ a)) / 2 for a in jumps]
    return kraus_of(expm(np.tensordot(rates, terms, 1)))


def superoperator(*operators):
    return sum(np.kron(operator, np.conj(operator)) for operator in operators)


def kraus_of(channel):
    side = round(len(channel) ** 0.5)
    choi = channel.reshape([side] * 4).transpose(0, 2, 1, 3).reshape(side**2, side**2)
    values, vectors = np.linalg.eigh(choi)
    return [np.sqrt(p) * v.reshape(side, side) for p, v in zip(values, vectors.T, strict=True) if p > 1e-15] or [
        np.zeros((side, side))
    ]


def rus_channel(op, level=None, sign=None):
    """The superoperator on (inputs, target) of the real circuit: ancilla, measurement, recovery and every retry."""
    level, sign = (op.depth, -1 if op.inverse else 1) if level is None else (level, sign)
    angles = [op.bias + np.dot(op.weights, bits) for bits in itertools.product([0, 1], repeat=len(op.weights))]
    if level == 0:
        return superoperator(controlled([rotation("y", 2 * sign * angle) for angle in angles]))
    inputs = np.eye(len(angles))
    there, back = (
        superoperator(*(np.kron(operator, np.eye(2)) for operator in kraus_of(rus_channel(op, level - 1, way))))
        for way in (1, -1)
    )
    turn = superoperator(np.kron(inputs, controlled([np.eye(2), rotation("y", sign * np.pi)])))
    ancilla = [np.kron(inputs, np.kron(np.eye(2)[[value]], np.eye(2))) for value in (0, 1)]
    attempt = back @ (turn @ (there @ superoperator(ancilla[0].T)))
    success = superoperator(ancilla[0]) @ attempt
    retry = superoperator(np.kron(inputs, rotation("y", sign * np.pi / 2)) @ ancilla[1]) @ attempt
    if op.max_attempts is None:
        return success @ np.linalg.inv(np.eye(len(retry)) - retry)
    return sum(success @ np.linalg.matrix_power(retry, count) for count in range(op.max_attempts))


def run(network, state, wires=None, after=None, slots=None):
    """The normalised state of some wires, by default the outputs, and the probability of success.

    `slots` gives the Kraus operators of each slot by its name.
    """
    dense = Dense(network, np.ones((1, 1)) if state is None else density(state), slots)
    for op in network.ops:
        dense.act(op)
        if after is not None and op.name == after:
            break
    rho = dense.reduced(wires or network.outputs)
    success = np.trace(rho).real
    return rho / max(success, 1e-300), success


def fidelity(rho, sigma):
    if np.trace(sigma @ sigma).real > 1 - 1e-12:
        return np.trace(rho @ sigma).real
    roots = [
        vectors * np.sqrt(np.where(values > 1e-14, values, 0)) for values, vectors in map(np.linalg.eigh, (rho, sigma))
    ]
    return np.linalg.norm(roots[0].conj().T @ roots[1], "nuc") ** 2


def one_wire(rho, dims, wire):
    before, after = int(np.prod(dims[:wire])), int(np.prod(dims[wire + 1 :]))
    return np.einsum("aibajb->ij", rho.reshape([before, dims[wire], after] * 2))


def partial_trace(rho, dims, keep):
    count = len(dims)
    labels = list(range(count)) + [count + n if n in keep else n for n in range(count)]
    dim = int(np.prod([dims[n] for n in keep]))
    return np.einsum(rho.reshape([*dims, *dims]), labels, [*keep, *(count + n for n in keep)]).reshape(dim, dim)


def formula(text, rho, success, target, wires, dims, observables=None):
    """A cost's formula at one state, by Python's `eval` and the textbook definition of each name."""

    def state(names):
        return partial_trace(rho, dims, [wires.index(name) for name in names or wires])

    def entropy(*names):
        return -sum(p * np.log2(p) for p in np.linalg.eigvalsh(state(names)) if p > 1e-17)

    def transposed_norm(*names):
        axes = list(range(2 * len(dims)))
        for n in map(wires.index, names):
            axes[n], axes[n + len(dims)] = n + len(dims), n
        return np.linalg.norm(rho.reshape([*dims, *dims]).transpose(axes).reshape(rho.shape), "nuc")

    def concurrence(*names):
        pair = state(names)
        roots = np.sort(np.sqrt(np.abs(np.linalg.eigvals(pair @ pauli("YY") @ pair.conj() @ pauli("YY")))))
        return max(0, roots[-1] - roots[:-1].sum())

    def expect(name, *names):
        given = observables[name]
        matrix = sum(value * pauli(string) for string, value in given.items()) if isinstance(given, dict) else given
        return np.trace(matrix @ state(names)).real

    def probability(digits, *names):
        shape = [dims[wires.index(name)] for name in names or wires]
        return state(names).diagonal().real.reshape(shape)[tuple(map(int, digits))]

    names = {
        "success": success,
        "purity": lambda *names: np.trace(state(names) @ state(names)).real,
        "negativity": lambda *names: (transposed_norm(*names) - 1) / 2,
        "log_negativity": lambda *names: np.log2(transposed_norm(*names)),
        "coherent_information": lambda *names: entropy(*names) - entropy(),
        "mutual_information": lambda *a: entropy(*a) + entropy(*(w for w in wires if w not in a)) - entropy(),
        "h": lambda p: -sum(q * np.log2(q) for q in (p, 1 - p) if q > 0),
    }
    names |= {function.__name__: function for function in (entropy, concurrence, expect, probability)}
    names |= {function.__name__: function for function in (np.log, np.log2, np.exp, np.sqrt)}
    if target is not None:
        names |= {"fidelity": fidelity(rho, target), "trace_distance": np.linalg.norm(rho - target, "nuc") / 2}
    return eval(text, names | {name: name for name in [*wires, *(observables or ())]})


def sample_cost(cost, rho, target, dims, sample, success=1.0, wires=()):
    if cost.kind == "formula":
        text = cost.minimize or f"-({cost.maximize or 0})"
        return formula(text, rho, success, target, list(wires), dims, cost.observables)
    if cost.kind == "custom":
        return float(cost.function(rho, success))
    if cost.kind == "observable":
        table = cost.observable if isinstance(cost.observable, dict) else cost.observable[sample]
        return sum(value * np.trace(pauli(string) @ rho).real for string, value in table.items())
    if cost.kind == "pauli":
        every = map("".join, itertools.product("IXYZ", repeat=len(dims)))
        factors = cost.coefficients or {s: 1 for s in every if len(s) - s.count("I") <= (cost.order or len(s))}
        return sum(f * np.trace(pauli(string) @ (rho - target)).real ** 2 for string, f in factors.items())
    pairs = (
        [(one_wire(rho, dims, n), one_wire(target, dims, n)) for n in range(len(dims))]
        if cost.local
        else [(rho, target)]
    )
    values = np.array([fidelity(*pair) for pair in pairs])
    return np.mean(-np.log(values) if cost.kind == "log_loss" else 1 - values)


def cost(task):
    """The cost of a task whose extra terms each read one wire against a digit."""
    network, samples, total = task.network, task.samples, 0
    for part in (task.cost, *task.cost.extra):
        wires, scores, chances = part.wires or network.outputs, [], []
        for number, state in enumerate(samples.inputs.rho):
            rho, success = run(network, state, wires, part.after)
            target = None if samples.targets is None else samples.targets.rho[number % len(samples.targets)]
            target = target if part.targets is None else unit(len(rho), int(part.targets), int(part.targets))
            scores.append(sample_cost(part, rho, target, network.dims_of(wires), number, success, wires))
            chances.append(success if task.cost.pooled else 1)
        if task.cost.over == "worst":
            total += part.weight * np.array(scores)
        else:
            total += part.weight * np.average(scores, weights=samples.sample_weights * chances)
    return np.max(total)
