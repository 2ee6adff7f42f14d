"""What every kind of cost must obey: its gradient is right, and whatever it declares is true of random states."""

import numpy as np
import pytest
from random_tasks import kets, mixed, pick, random_formula

import qneuron as qn
from qneuron.costs.properties import Shape, shape_of
from qneuron.costs.readout import Readout
from qneuron.engine.plan import Job, equal_weights
from qneuron.engine.simulator import read
from qneuron.formulas import FUNCTIONS, Symbol, parse
from qneuron.quantum.states import States
from qneuron.spec import members

WIRES, SAMPLES = ["a", "b"], 24
OBSERVABLES = {"H": {"X": 0.5, "Z": -1.0, "I": 0.2}}
FORMULAS = ["-fidelity", "fidelity", "-log(fidelity)", "-entropy(a)", "purity() + abs(expect(H, b))", "negativity"]
FORMULAS += ["1 / (0.1 + probability('01'))", "-h(probability('00')) - sqrt(probability('11'))", "trace_distance**3"]
FORMULAS += [random_formula(np.random.default_rng(seed), WIRES, [2, 2]) for seed in range(20)]


class Impurity(qn.Cost, frozen=True, tag_field="kind", tag="test_impurity"):
    """A concave cost that declares nothing."""

    needs_targets = False

    def score(self, rho, targets):
        return 1 - np.einsum("sij,sji->s", rho, rho), -2 * rho


def examples():
    """Each kind with its defaults if that is a cost, and then the variants that take other paths."""
    costs = [qn.PauliCost(1), qn.FidelityCost(True), qn.LogLossCost(True), qn.ObservableCost({"XZ": 2, "II": -1})]
    costs += [qn.ObservableCost(np.diag([3.0, 1, -2, 0])), qn.CustomCost(lambda rho, _: (rho @ rho @ rho)[1, 1].real)]
    costs += [qn.FormulaCost(minimize=text, observables=OBSERVABLES if "H" in text else None) for text in FORMULAS]
    given = {"observable", "custom", "formula"}
    return costs + [kind() for name, kind in members(qn.Cost).items() if name not in given]


def scored(task, rho):
    """For each term, its values and its score at these states."""
    readout = Readout(task.graph, task.terms)
    values = read(Job(task.graph, States([2, 2], [rho]), readout.readings, equal_weights(len(rho))))
    return [(each, term.score(each, slice(None))) for term, each, _ in readout.normalised(values)]


@pytest.mark.parametrize("cost", examples(), ids=lambda cost: getattr(cost, "minimize", cost.kind))
def test_a_cost_obeys_what_it_declares(cost):
    rng = np.random.default_rng(0)
    first, second = mixed(rng, SAMPLES, 4), np.einsum("si,sj->sij", pure := kets(rng, SAMPLES, 4), pure.conj())
    targets = pick(np.random.default_rng(len(repr(cost.to_table()))), [kets, mixed])(rng, SAMPLES, 4)
    task = qn.Task(qn.Network(WIRES, WIRES, []), qn.Data({"array": first}, {"array": targets}), cost)
    blends = [scored(task, (1 - t) * first + t * second) for t in (0, 0.5 - 1e-6, 0.5, 0.5 + 1e-6, 1)]
    for term, *along in zip(task.terms, *blends, strict=True):
        (start, low), (_, behind), (_, middle), (_, ahead), (end, high) = along
        slope = (middle.gradient * (end - start)).real.sum(-1)
        np.testing.assert_allclose(slope, (ahead.cost - behind.cost) / 2e-6, atol=1e-6, rtol=1e-6)
        assert np.isfinite(high.gradient).all()
        chord = (low.cost + high.cost) / 2
        if term.linear:
            np.testing.assert_allclose(middle.cost, chord, atol=1e-12)
        if term.convex:
            assert len(term.readings) == 1
            assert np.all(middle.cost <= chord + 1e-9)
        assert np.all(np.minimum(low.cost, high.cost) >= term.lower_bound() - 1e-9)
        assert term.scale > 0


def random_text(rng, depth):
    if not depth:
        return pick(rng, ["x", "y", "x", "0.5", "-1", "2", "3"])
    if rng.random() < 0.6:
        return f"({random_text(rng, depth - 1)}) {pick(rng, ['+', '-', '*', '/', '**'])} ({random_text(rng, 0)})"
    name = pick(rng, list(FUNCTIONS))
    return f"{name}({', '.join(random_text(rng, depth - 1) for _ in range(FUNCTIONS[name].arity))})"


def test_the_range_and_curvature_shown_of_a_formula_are_true():
    rng, x, y, curved = np.random.default_rng(0), Symbol("x"), Symbol("y"), 0
    shapes = {x: Shape(0, 1, True, True), y: Shape(-1, 1, True, True)}
    ends = {x: rng.uniform(0, 1, (2, 200)), y: rng.uniform(-1, 1, (2, 200))}
    points = {symbol: np.vstack([pair, pair.mean(0)]) for symbol, pair in ends.items()}
    for _ in range(1500):
        try:
            formula = parse(text := random_text(rng, rng.integers(1, 4)), ["x", "y"])
        except qn.QneuronError:
            continue
        shape, values = shape_of(formula, shapes), formula.value(points) + np.zeros((3, 200))
        finite = values[np.isfinite(values)]
        slack = 1e-9 * (1 + np.abs(finite))
        assert np.all((shape.low <= finite + slack) & (finite - slack <= shape.high)), text
        if (shape.convex or shape.concave) and len(finite) == values.size:
            bulge = (values[2] - values[:2].mean(0)) / (1 + np.abs(values).max(0))
            assert not shape.convex or bulge.max() <= 1e-9, text
            assert not shape.concave or bulge.min() >= -1e-9, text
            curved += shape.convex != shape.concave
    assert curved > 50


def test_a_subclass_gets_no_claim_that_it_has_not_declared():
    network = qn.Network([], ["a"], [qn.Unitary(["a", "b"])])
    fit = qn.train(qn.Task(network, cost=Impurity()), seed=0, restarts=2)
    assert fit.cost == pytest.approx(0, abs=1e-9)
    assert fit.stop != "reached"
    assert fit.model.task.lower_bound == -np.inf
    assert fit.bound is None or fit.bound.bound == -np.inf
