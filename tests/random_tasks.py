"""Seeded random networks of every op, and tasks on them."""

import numpy as np
import oracle
from scipy.stats import unitary_group

import qneuron as qn
from qneuron.engine.weights import WeightSpace

CHANNELS = ["bit_flip", "phase_flip", "amplitude_damp", "phase_damp"]
KINDS = ["unitary", "neuron", "fanout", "switch", "rotation", "rus", "gate", "prepare", "reset", "dephase", "noise"]
KINDS += ["postselect"]
ADAPTIVE_KINDS = [*KINDS, *["channel", "filter", "measure", "learn", "when", "when", "conjugate"] * 2]
"""With these, ops are also conjugated, made conditional, and given a learned acceptance rule."""


def random_noise(rng, wires, dims):
    p, dim = rng.random(), dims[0]
    kraus = unitary_group.rvs(3 * dim, random_state=rng)[:, :dim].reshape(3, dim, dim)
    choi = np.einsum("kai,kbj->iajb", kraus, kraus.conj()).reshape(dim**2, -1)
    options = [{"wires": wires[:1], "kraus": kraus}, {"wires": wires[:1], "choi": choi}]
    options += [{"channel": "depolarize", "p": p, "joint": joint} for joint in (False, len(wires) < 3)]
    options += [{"channel": "loss", "p": p}]
    if min(dims) > 2:
        options += [{"channel": "erasure", "p": p}]
    if max(dims) == 2:
        options += [{"channel": name, "p": p} for name in CHANNELS]
        options += [{"channel": "pauli", "p": errors} for errors in ([p / 2, p / 3, p / 7], {"XZYXZ"[: len(wires)]: p})]
        options += [{"channel": "amplitude_damp", "p": p, "excited_population": 0.3}]
        options += [{"channel": "thermal", "T1": 1, "T2": 2 * p, "time": 0.4, "excited_population": 0.1}]
    return qn.Noise(**{"wires": wires} | options[rng.integers(len(options))])


def kets(rng, count, side):
    states = rng.normal(size=(count, side)) + 1j * rng.normal(size=(count, side))
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def mixed(rng, count, side):
    roots = kets(rng, count, side * side).reshape(count, side, side)
    return roots @ roots.conj().swapaxes(1, 2)


def pick(rng, items, count=None):
    chosen = [items[place] for place in rng.permutation(len(items))]
    return chosen[0] if count is None else chosen[:count]


def random_op(rng, kind, used, fresh, dims):
    """An op of one kind on the wires that are at hand, or None if they do not suit it."""
    qubits, clean = ([wire for wire in wires if dims[wire] == 2] for wires in (used, fresh))
    wires = pick(rng, used + fresh[:1], rng.integers(1, 3))
    side = int(np.prod([dims[wire] for wire in wires]))
    some, inverse = pick(rng, used, rng.integers(1, 3)), bool(rng.random() < 0.3)
    if kind in ("channel", "filter", "measure") and some:
        outputs = pick(rng, some + fresh[1:2], rng.integers(0, 3))
        keys = {"rank": pick(rng, [None, 1 if kind == "filter" else 6]), "conjugate": inverse}
        if kind == "measure":
            return qn.Measure(some, fresh[0], outputs, **keys) if fresh else None
        return (qn.Channel if kind == "channel" else qn.Filter)(some, pick(rng, [None, outputs]), **keys)
    if kind == "learn":
        return qn.Postselect(some, "learn") if some else None
    if kind == "conjugate":
        op = random_op(rng, pick(rng, ["unitary", "neuron", "switch", "rotation", "gate"]), used, fresh, dims)
        return op and op.replace(
            **{pick(rng, ["conjugate"] if op.kind == "neuron" else ["conjugate", "transpose"]): True}
        )
    if kind == "when":
        op = random_op(rng, pick(rng, [kind for kind in ADAPTIVE_KINDS if kind != "when"]), used, fresh, dims)
        tested = op and pick(rng, [wire for wire in used if wire not in op.touched], rng.integers(1, 3))
        tests = [{wire: pick(rng, [0, 1, [0, dims[wire] - 1]]) for wire in tested or ()} for _ in range(2)]
        return op.replace(when=pick(rng, [tests[0], tests])) if tested else None
    if kind == "unitary":
        return qn.Unitary(wires, inverse=inverse)
    if kind == "neuron" and fresh and some:
        forms = ["general", "controlled"] + ["projector"] * (len(some) == 1 and dims[some[0]] == dims[fresh[0]] == 2)
        return qn.Neuron([*some, fresh[0]], form=pick(rng, forms), inverse=inverse)
    if kind == "fanout" and fresh and some:
        return qn.Fanout([some[0], *fresh[:2]])
    if kind == "switch" and (controls := [wire for wire in some if wire not in wires]):
        return qn.Switch(controls, wires, inverse=inverse)
    if kind == "rotation" and (pair := pick(rng, qubits + clean[:1], rng.integers(1, 3))):
        return qn.Rotation(pair, "".join(pick(rng, "xyz") for _ in pair), inverse=inverse)
    if kind == "rus" and qubits + clean:
        target = pick(rng, qubits[:1] + clean[:1] * 2)
        controls = pick(rng, [wire for wire in qubits if wire != target], rng.integers(0, 3))
        keys = {"angles": pick(rng, ["free", "bounded"]), "max_attempts": pick(rng, [None, None, 1, 3])}
        return qn.RUS([*controls, target], int(rng.integers(0, 3)), inverse=inverse, **keys)
    if kind == "gate":
        if all(dims[wire] == 2 for wire in wires) and rng.random() < 0.6:
            return qn.Gate(wires, pick(rng, ["h", "s", "y"] if len(wires) == 1 else ["cx", "cz", "swap"]))
        return qn.Gate(wires, matrix=unitary_group.rvs(side, random_state=rng))
    if kind == "prepare" and fresh:
        side = int(np.prod([dims[wire] for wire in fresh[:2]]))
        return qn.Prepare(fresh[:2], pick(rng, [kets, mixed])(rng, 1, side))
    if not some:
        return None
    if kind == "noise":
        return random_noise(rng, some, [dims[wire] for wire in some])
    if kind == "postselect":
        outcomes = ["".join(map(str, digits)) for digits in np.ndindex(*(dims[wire] for wire in some))]
        return qn.Postselect(some, pick(rng, outcomes, rng.integers(1, len(outcomes) + 1)))
    return {"reset": qn.Reset(some[:1]), "dephase": qn.Dephase(some)}.get(kind)


def random_network(rng, kinds=KINDS, qutrits=True, length=7):
    """An untrained network on at most five wires."""
    names = list("abcde")[: rng.integers(2, 6)]
    dims = {wire: 3 if qutrits and wire == "b" and rng.random() < 0.3 else 2 for wire in names}
    inputs = names[: rng.integers(0, min(len(names), 3) + 1)]
    used, seen, ops = list(inputs), dict.fromkeys(inputs), []
    while len(ops) < length:
        fresh = [wire for wire in names if wire not in used]
        op = random_op(rng, pick(rng, kinds) if ops else "unitary", used, fresh, dims)
        if op is None:
            continue
        if op.when is not None:
            ops.append(qn.Dephase(op.condition_wires))
        if op.kind in ("unitary", "rotation", "rus") and rng.random() < 0.3:  # Use its weights twice.
            op = op.replace(name=f"shared{len(ops)}")
            ops.append(op.replace(inverse=bool(rng.random() < 0.5)))
            if "conjugate" in kinds:
                ops[-1] = ops[-1].replace(conjugate=not op.conjugate)
            ops.append(qn.Dephase(op.wires[:1]) if "dephase" in kinds else qn.Unitary(op.wires[:1]))
        ops.append(op)
        seen |= dict.fromkeys(op.touched)
        cleared = () if op.when else op.wires if op.kind == "reset" else set(op.takes) - set(op.gives)
        used = [wire for wire in dict.fromkeys([*used, *op.touched]) if wire not in cleared]
    return qn.Network(inputs, pick(rng, list(seen), rng.integers(1, 5)), ops, {wire: dims[wire] for wire in seen})


def random_states(rng, count, dims):
    side = int(np.prod(dims))
    way = pick(rng, ["kets", "mixed", "digits", "labels"])
    if way in ("kets", "mixed"):
        return {"array": (kets if way == "kets" else mixed)(rng, count, side)}
    marks = ["01+-rl" if way == "labels" and dim == 2 else "012"[:dim] for dim in dims]
    return ["".join(pick(rng, choices) for choices in marks) for _ in range(count)]


def random_cost(rng, dims, samples, **keys):
    def table():
        return {"".join(pick(rng, "IXYZ") for _ in dims[1:]) + pick(rng, "XYZ"): rng.random() for _ in range(3)}

    local = bool(rng.random() < 0.5)
    costs = [qn.FidelityCost(local, **keys), qn.LogLossCost(local, **keys)]
    if set(dims) == {2}:
        costs += [qn.PauliCost(pick(rng, [None, 1]), **keys), qn.PauliCost(coefficients=table(), **keys)]
        costs.append(qn.ObservableCost(pick(rng, [table(), [table() for _ in range(samples)]]), **keys))
    return pick(rng, costs)


def with_random_values(network, rng):
    space = WeightSpace(network.graph)
    return network.with_values(space.unpack(space.random(rng, wide=True)))


def random_task(seed, **shape):
    """A task whose network has random values, keeps some runs of every input, and has a finite cost."""
    rng = np.random.default_rng(seed)
    while True:
        network = with_random_values(random_network(rng, **shape), rng)
        samples = int(pick(rng, [1, 3, 7])) if network.inputs else 1
        inputs = random_states(rng, samples, network.dims_of(network.inputs)) if network.inputs else None
        dims = network.dims_of(network.outputs)
        data = qn.Data(inputs, random_states(rng, pick(rng, [1, samples]), dims), rng.random(samples) + 0.1)
        extra = []
        if rng.random() < 0.3:
            op = pick(rng, [op for op in network.ops if op.name])
            keys = {"wires": op.wires[:1], "after": op.name, "targets": "1", "weight": 0.4}
            extra = [random_cost(rng, network.dims_of(op.wires[:1]), samples, **keys)]
        task = qn.Task(network, data, random_cost(rng, dims, samples, pooled=bool(rng.random() < 0.3), extra=extra))
        with np.errstate(all="ignore"):
            if min(oracle.run(network, rho)[1] for rho in task.samples.inputs.rho) > 1e-3 and oracle.cost(task) < 5:
                return task


def random_formula(rng, wires, dims):
    """A formula of a few of the names that suit these wires. It may name the observable H, of the first qubit."""
    first, outcome = wires[0], "".join(pick(rng, "01") for _ in wires)
    names = ["fidelity", "success", "trace_distance", "purity()", f"purity({first})", "entropy()"]
    names += [f"entropy({wires[-1]})", f"probability('{outcome}')", f"probability('1', {first})"]
    qubits = [wire for wire, dim in zip(wires, dims, strict=True) if dim == 2]
    if qubits:
        names.append(f"expect(H, {qubits[0]})")
    if len(qubits) > 1:
        names.append(f"concurrence({qubits[1]}, {qubits[0]})")
    if len(wires) > 1:
        side = ", ".join(pick(rng, wires, rng.integers(1, len(wires))))
        names += [f"{name}({side})" for name in ("negativity", "log_negativity", "mutual_information")]
        names.append(f"coherent_information({side})")
    shapes = ["{}", "2 * {} - {} / 3 + 1", "{} * {}", "exp({}) + {}", "({} - 0.3)**2 + {}", "log(3 + {}) - {} * {}"]
    return pick(rng, [*shapes, "max({}, 0.01 + {})", "-sqrt(3 + {})"]).format(*pick(rng, names, 3))


def random_formula_task(seed):
    """A random task with a formula or a custom cost, perhaps under a constraint, and any reduction."""
    rng, task = np.random.default_rng([seed, 1]), random_task(seed)
    wires, dims = task.network.outputs, task.network.dims_of(task.network.outputs)
    keys = pick(rng, [{}, {"pooled": True}, {"over": "worst"}])
    keys["subject_to"] = pick(rng, [[], [f"{random_formula(rng, wires, dims)} {pick(rng, ['>=', '<=', '=='])} 0.4"]])
    texts = [random_formula(rng, wires, dims), *keys["subject_to"]]
    if seed % 8 == 7:
        texts, cost = texts[1:], qn.CustomCost(lambda rho, success: success * (rho @ rho)[0, 0].real + rho[0, 1].imag)
    else:
        cost = qn.FormulaCost(**{pick(rng, ["maximize", "minimize"]): texts[0]})
    observables = {"H": {"X": 0.5, "Z": -1.0, "I": 0.2}} if any("expect" in text for text in texts) else None
    return task.replace(cost=cost.replace(observables=observables, extra=task.cost.extra, **keys))
