"""No trained network goes below a lower bound."""

import numpy as np
import pytest
from random_tasks import (
    ADAPTIVE_KINDS,
    KINDS,
    kets,
    mixed,
    pick,
    random_cost,
    random_op,
    random_states,
    random_task,
)
from scipy.linalg import expm

import qneuron as qn

DIMS = {"a": 2, "b": 2}
LOCAL_KINDS = [kind for kind in KINDS if kind not in ("postselect", "rus", "prepare")] + ["unitary", "switch"] * 2


def two_party_network(rng):
    """Alice and Bob may share a pair, and then take turns to act, to send, and to post-select together."""
    held = {"alice": ["x", "a"], "bob": ["y", "b"]}
    parties = {party: list(wires) for party, wires in held.items()}
    dims = {"x": pick(rng, [2, 2, 2, 3]), "a": 2, "y": 2, "b": 2}
    inputs = pick(rng, [["x"], ["x"], ["x", "y"], []])
    ops = []
    if rng.random() < 0.6:
        ops.append(qn.Prepare(["a", "b"], pick(rng, ["phi+", kets(rng, 1, 4), mixed(rng, 1, 4)])))
    ops += [qn.Unitary(wires) for wires in held.values()]
    for _ in range(rng.integers(1, 6)):
        party, other = pick(rng, list(held), 2)
        move = rng.random()
        if move < 0.4 and held[party]:
            held[other].append(wire := held[party].pop(rng.integers(len(held[party]))))
            ops.append(qn.Send([wire], other, pick(rng, ["classical", "classical", "quantum"])))
            rest = [each for each in held[other] if each != wire][:2]
            ops.append(qn.Switch([wire], rest) if rest and rng.random() < 0.5 else qn.Unitary([wire, *rest]))
        elif move < 0.5:
            ops.append(qn.Postselect(pick(rng, list(dims), 2), pick(rng, [["00", "11"], ["01"]])))
        elif held[party]:
            ops += filter(None, [random_op(rng, pick(rng, LOCAL_KINDS), held[party], [], dims)])
    outputs = pick(rng, pick(rng, [list(dims), held["bob"] or ["a"]]), rng.integers(1, 3))
    return qn.Network(inputs, outputs, ops, dims, parties)


def two_party_task(seed):
    rng = np.random.default_rng(seed)
    network = two_party_network(rng)
    samples = int(pick(rng, [2, 6, 12])) if network.inputs else 1
    given, wanted = network.dims_of(network.inputs), network.dims_of(network.outputs)
    inputs = random_states(rng, samples, given) if given else None
    targets = None if given == wanted and rng.random() < 0.7 else {"array": kets(rng, samples, int(np.prod(wanted)))}
    keys = {"pooled": bool(rng.random() < 0.5), "min_success": pick(rng, [0.001, 0.2])}
    return qn.Task(network, qn.Data(inputs, targets), random_cost(rng, wanted, samples, **keys))


def nearly_symmetric_task(seed, size):
    """Distillation from Werner pairs, or a code, with each pair or noise channel moved a little in its own way."""
    rng = np.random.default_rng(seed)
    if seed % 2:
        werner = np.eye(4) * 0.1 + np.outer([1, 0, 0, 1], [1, 0, 0, 1]) * 0.3
        ops = [qn.Prepare([f"a{i}", f"b{i}"], (1 - size) * werner[None] + size * mixed(rng, 1, 4)) for i in range(3)]
        ops += [qn.Filter([f"{side}{i}" for i in range(3)], [f"{side}0"]) for side in "ab"]
        return qn.Task(qn.Network([], ["a0", "b0"], ops), qn.Data(targets=["phi+"]), qn.FidelityCost(min_success=0.1))
    flips = np.array([np.eye(2), np.eye(2)[::-1]]) * np.sqrt([[[0.9]], [[0.1]]])
    noise = [qn.Noise([wire], kraus=flips @ expm(1j * size * mixed(rng, 1, 2)[0])) for wire in "abc"]
    ops = [qn.Unitary(list("abc")), *noise, qn.Unitary(list("abc"))]
    return qn.Task(qn.Network(["a"], ["a"], ops), qn.Data("axis"), qn.FidelityCost())


def game_task(seed):
    """Random payoffs, for two parties who share a state or of whom one sends a wire, in the mean or the worst case."""
    rng = np.random.default_rng(seed)
    dims = {"x": pick(rng, [2, 3, 4]), "y": 2, "a": pick(rng, [2, 3]), "b": 2}
    ops = [qn.Unitary(["a", "b"]), qn.Switch(["x"], ["a"]), qn.Switch(["y"], ["b"])]
    if seed % 2:
        ops = [qn.Switch(["x"], ["b"]), qn.Switch(["y"], ["a", "b"])]
    rows = [f"{x}{y}" for x in range(dims["x"]) for y in range(2)] * 2
    targets = [f"{rng.integers(dims['a'])}{rng.integers(2)}" for _ in rows]
    cost = qn.FidelityCost(local=bool(rng.random() < 0.5), over=pick(rng, ["mean", "mean", "worst"]))
    return qn.Task(qn.Network(["x", "y"], ["a", "b"], ops, dims), qn.Data(rows, targets, rng.random(len(rows))), cost)


def refereed_task(seed):
    """A game in which fixed ops follow the answers. They may read the questions, or let one player signal."""
    rng = np.random.default_rng(seed)
    ops = [qn.Dephase(["x", "y"]), qn.Unitary(["a", "b"]), qn.Switch(["x"], ["a"]), qn.Switch(["y"], ["b"])]
    if seed % 3 == 2:
        ops = [qn.Dephase(["x", "y"]), qn.Switch(["x", "z"], ["b"]), qn.Switch(["y"], ["a", "b"])]
    fixed = [
        qn.Gate(pick(rng, list("abxyz"), 2), "cx"),
        qn.Gate(pick(rng, list("abxyz"), 3), "ccx"),
        qn.Gate([pick(rng, "ab")], pick(rng, ["h", "x", "s"]), when={pick(rng, "xy"): 1}),
        qn.Noise([pick(rng, "abx")], channel=pick(rng, ["bit_flip", "amplitude_damp"]), p=0.1),
    ]
    ops += [fixed[2], fixed[3]][: rng.integers(3)] + [fixed[0], fixed[1]][: rng.integers(3)]
    if rng.random() < 0.3:
        ops.insert(3, qn.Gate([pick(rng, "xa"), "b"], "cx"))
    strings = [first + second for first in "I" + pick(rng, "ZZZX") for second in "I" + pick(rng, "ZZZY")]
    payoffs = [dict(zip(strings, rng.standard_normal(4), strict=True)) for _ in range(8)]
    keys = pick(rng, [{}, {}, {"over": "worst"}, {"subject_to": ['probability("00") <= 0.5']}])
    network = qn.Network(["x", "y", "z"], pick(rng, [["a", "b"], ["b", "a"], ["y", "b"]]), ops)
    return qn.Task(network, qn.Data("basis"), qn.ObservableCost(payoffs, **keys))


def objective_task(seed):
    """Convex formulas, products with the success, constraints and worst cases, on parties, combs and games."""
    rng = np.random.default_rng(seed)
    task = pick(rng, [two_party_task, comb_task, game_task])(seed)
    formulas = ["trace_distance", "-sqrt(fidelity)", "(1 - fidelity)**2", "success * (0.6 - fidelity) + 1", "-fidelity"]
    constraints = ["trace_distance <= 0.7", "fidelity >= 0.4", "success >= 0.3", "purity() <= 0.8", "fidelity <= 0.9"]
    keys = pick(rng, [{}, {"over": "worst"}, {"pooled": True}])
    cost = qn.FormulaCost(minimize=pick(rng, formulas), subject_to=pick(rng, constraints, rng.integers(2)), **keys)
    return task.replace(cost=cost)


def comb_task(seed):
    """Slots in any order between trainable ops, each case with random unitaries and its own targets."""
    rng = np.random.default_rng(seed)
    ops = [qn.Unitary(["a", "b"])]
    for _ in range(rng.integers(1, 3)):
        ops.append(qn.Slot([pick(rng, "aab")], name="U", inverse=bool(rng.random() < 0.3)))
        ops += filter(
            None, [random_op(rng, pick(rng, ["unitary", "noise", "dephase", "switch"]), list("ab"), [], DIMS)]
        )
    ops += [qn.Unitary(["a", "b"])] * (rng.random() < 0.7) + [qn.Postselect(["b"], ["0"])] * (rng.random() < 0.3)
    targets = {"slot": "U", "map": pick(rng, ["same", "inverse", "transpose", "conjugate"])}
    data = qn.Data(pick(rng, ["axis", "basis"]), targets, cases={"U": {"random": 3, "seed": seed}})
    return qn.Task(qn.Network(["a"], ["a"], ops), data, qn.FidelityCost(pooled=bool(rng.random() < 0.5)))


def adaptive_task(seed):
    return random_task(seed, kinds=ADAPTIVE_KINDS)


def trained_cost(task):
    """The cost of a trained network, or infinity if it breaks a constraint."""
    try:
        scores = qn.train(task, seed=0, restarts=1, max_steps=50).scores
    except qn.QneuronError as error:
        if "no start" not in str(error):
            raise
        return np.inf
    return scores.cost if scores.feasible else np.inf


def test_random_networks_stay_above_the_cheap_bound():
    tasks = [random_task(seed) for seed in range(20)]
    bounds = [qn.bound(task, cheap=True) for task in tasks]
    assert len({found.method for found in bounds}) >= 5
    for task, found in zip(tasks, bounds, strict=True):
        assert found.method == "trivial" or found.bound <= trained_cost(task) + 1e-10, found


@pytest.mark.parametrize("make", [two_party_task, game_task, refereed_task, comb_task, objective_task, adaptive_task])
def test_trained_networks_stay_above_the_bound(make):
    tasks = [make(seed) for seed in range(4)]
    bounds = [qn.bound(task, effort=0.1) for task in tasks]
    assert {found.method for found in bounds} - {"trivial", "none"}
    for task, found in zip(tasks, bounds, strict=True):
        assert found.method in ("trivial", "none") or found.bound <= trained_cost(task) + 1e-10, found


@pytest.mark.parametrize("seed", range(2))
def test_a_symmetry_that_is_slightly_broken_is_paid_for(seed):
    task = nearly_symmetric_task(seed, 1e-9)
    found = qn.bound(task).bound
    assert qn.bound(nearly_symmetric_task(seed, 0)).bound - 1e-5 < found <= qn.train(task, seed=0, restarts=4).cost
