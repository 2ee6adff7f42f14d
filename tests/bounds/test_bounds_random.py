"""No trained network goes below a floor."""

import numpy as np
import pytest
from random_tasks import KINDS, kets, mixed, pick, random_cost, random_op, random_states, random_task

import qneuron as qn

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


def trained_cost(task):
    """A start runs to its own end, whatever floor has been proved."""
    return qn.train(task, seed=0, restarts=1, max_steps=80).cost


def test_random_networks_stay_above_the_cheap_floor():
    tasks = [random_task(seed) for seed in range(40)]
    floors = [qn.bound(task, cheap=True) for task in tasks]
    assert len({floor.method for floor in floors}) >= 5
    for task, floor in zip(tasks, floors, strict=True):
        assert floor.bound <= trained_cost(task) + 1e-10, floor


@pytest.mark.parametrize("seed", range(10))
def test_random_parties_stay_above_the_floor(seed):
    task = two_party_task(seed)
    assert qn.bound(task).bound <= trained_cost(task) + 1e-10
