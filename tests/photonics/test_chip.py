"""The faulty chip against the engine, closed forms and Perceval, and training it from counts."""

import numpy as np
import oracle
import perceval
import pytest
from random_tasks import kets, mixed, random_cost, with_random_values

import qneuron as qn
from qneuron.photonics.tomography import Tomography
from qneuron.quantum.linalg import kron

FAULTS = {"loss": 0.02, "phase_error": 0.1, "splitter_error": 0.1}
NEURON = qn.Neuron(["x", "y"], form="projector", parts={"theta": np.pi / 2, "phi": 0.0})
TASK = qn.Task(qn.Network(["x"], ["x", "y"], [NEURON]), qn.Data(["+", "-"], ["+0", "-1"]), qn.PauliCost())
MODEL = qn.Model(TASK)


def random_model(seed):
    rng = np.random.default_rng(seed)
    ops = [qn.Neuron(["a", "b", "c"], form="controlled"), qn.Dephase(["a"]), qn.Unitary(["c"])]
    network = with_random_values(qn.Network(["a", "b"], ["c", "b"], ops), rng)
    data = qn.Data({"array": mixed(rng, 3, 4)}, {"array": kron([kets(rng, 3, 2), kets(rng, 3, 2)])}, rng.random(3))
    return qn.Model(qn.Task(network, data, random_cost(rng, (2, 2), 3)))


@pytest.mark.parametrize("seed", range(12))
def test_a_perfect_chip_and_its_counts_give_the_networks_cost(seed):
    model = random_model(seed)
    chip, cost = qn.Chip(model, ["module", "mesh"][seed % 2], efficiency=0.5), oracle.cost(model.task)
    assert chip.evaluate().cost == pytest.approx(cost, abs=1e-10)
    counts = chip.count(photons=10**12, seed=0)
    assert counts.sum(-1) == pytest.approx(0.5e12, rel=1e-4)
    assert Tomography(model.task).cost(counts[None])[0] == pytest.approx(cost, abs=1e-4)


def test_only_the_bases_that_the_cost_needs_are_measured():
    chip = qn.Chip(qn.Model(TASK.replace(cost=qn.FidelityCost())))
    assert chip.bases == ["XZ"]
    assert chip.count(photons=100)[:, 0].tolist() == [[100, 0, 0, 0], [0, 0, 0, 100]]


def test_loss_is_taken_in_every_part():
    network = qn.Network(["q"], ["q"], [qn.Gate(["q"], "h")])  # Two retarders, a rotator and a phase, on one path.
    scores = qn.Chip(qn.Model(qn.Task(network, qn.Data("0", "+"), qn.FidelityCost())), loss=0.1).evaluate()
    assert (scores.success, scores.fidelity) == pytest.approx((0.9**4, 1))


def test_a_faulty_mesh_agrees_with_perceval():
    chip = qn.Chip(qn.Model(TASK.on("1", "00")), "mesh", "mach-zehnder", seed=3, **FAULTS)
    experiment = perceval.Experiment(4)
    for part, error in zip(chip.layout.parts, chip.errors, strict=True):
        experiment.add(part.paths[0], (perceval.BS if part.kind == "coupler" else perceval.PS)(part.angle + error))
        for path in part.paths:
            experiment.add(path, perceval.LC(0.02))
    experiment.with_input(perceval.BasicState([0, 0, 1, 0]))
    experiment.min_detected_photons_filter(1)
    found, scores = perceval.Processor("SLOS", experiment).probs(precision=0), chip.evaluate()
    assert scores.success == pytest.approx(found["global_perf"])
    assert scores.fidelity == pytest.approx(found["results"][perceval.BasicState([1, 0, 0, 0])])


@pytest.mark.parametrize("splitters", ["variable", "mach-zehnder"])
@pytest.mark.parametrize("seed", range(3))
def test_training_in_place_beats_loading_the_ideal_settings(seed, splitters):
    chip = qn.Chip(MODEL, splitters=splitters, seed=seed, **FAULTS)
    tuning = chip.train(steps=300, seed=0)
    assert tuning.loaded.cost == chip.evaluate().cost
    assert tuning.scores.cost == chip.evaluate(tuning.layout.settings).cost < tuning.loaded.cost / 3


def test_a_chip_learns_from_random_settings():
    untrained = TASK.with_network(TASK.network.replace(ops=[NEURON.replace(parts={"theta": 0.0, "phi": 0.0})]))
    tuning = qn.Chip(qn.Model(untrained), seed=0, **FAULTS).train(start="random", seed=0)
    assert tuning.scores.fidelity > 0.99 > 0.3 > tuning.loaded.fidelity


def test_the_laboratorys_time_is_its_photons_and_its_settings():
    tuning = qn.Chip(MODEL).train(steps=5, photons=100)
    assert tuning.measurements == 5 * 2 * 2 * 9  # Steps, probes, inputs and bases.
    assert tuning.lab_seconds(source_rate=1e4, modulator_rate=10) == pytest.approx(1.8 + 18)


def test_seeds_are_recorded_and_repeat_a_run():
    chip = qn.Chip(MODEL, **FAULTS)
    first = chip.train(steps=5)
    again = qn.Chip(MODEL, seed=chip.seed, **FAULTS).train(steps=5, seed=first.schedule.seed)
    assert again.layout == first.layout
    assert chip.train(steps=5).layout != first.layout


def test_measurements_without_a_photon_do_no_harm():
    model = qn.Model(TASK.replace(cost=qn.LogLossCost()))
    tuning = qn.Chip(model, efficiency=0.01, seed=0).train(steps=20, photons=1, seed=0)
    assert np.isfinite(tuning.history).all() and np.isfinite(tuning.scores.cost)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qn.Chip("teleport"), "no values yet"),
        (lambda: qn.Chip(qn.Model(TASK.network)), "no cost"),
        (lambda: qn.Chip(MODEL, loss=1), "loss = 1 will not do"),
        (lambda: qn.Chip(MODEL, phase_error=float("nan")), "phase_error"),
        (lambda: qn.Chip(MODEL, loss=0.999).train(), "no photon gets through"),
        (lambda: qn.Chip(MODEL).train(step=3), "Did you mean 'steps'"),
        (lambda: qn.Chip(MODEL).count(photons=0), "photons = 0"),
        (lambda: qn.Chip(MODEL).evaluate([0.0]), "1 setting for 12 adjustable parts"),
        (lambda: qn.Chip(MODEL).train(steps=0).lab_seconds(0), "source_rate"),
        (lambda: qn.Chip(qn.Model(TASK.replace(cost=qn.PauliCost(extra=[qn.FidelityCost()])))), "extra cost"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(qn.QneuronError, match=message):
        call()
