"""Every built-in task trains to the value that its file states, and those values are the known ones."""

import re
from fractions import Fraction
from math import log, sqrt

import pytest

import qneuron as qn


def entropy(p):
    return -p * log(p) - (1 - p) * log(1 - p)


CLOSED_FORMS = {
    "access_code": 1 / 2 - 1 / sqrt(8),
    "bit_flip_code": 2 / 3 * (3 * 0.1**2 - 2 * 0.1**3),
    "chsh": 1 / 2 - 1 / sqrt(8),
    "distill": 1 - (0.775**2 + 0.225**2 / 9) / 0.745,
    "distill_at_fidelity": -(1 + 0.5**2) / 2,
    "distill_s_state": (1 - sqrt(2 * 0.5 - 0.5**2)) / 2,
    "distill_werner": 3 / 22,
    "invert_unitary": (2 - sqrt(3)) / 6,
    "local_discrimination": 1 / 2 - sqrt((2 - 2 * 0.5 + 0.5**2) / 8),
    "purify": 1 / 2 - 2 * 0.8 / (3 + 0.8**2),
    "tomography": (6 * entropy(0.5) + 2 * entropy(0.68) + entropy(0.36) + 2 * entropy(0.9)) / 12,
}
SUCCESSES = {"distill": 0.745, "distill_four": 0.38654, "distill_s_state": 0.5**2 - 0.5**3 / 2}


def stated(name):
    return float(
        Fraction(re.match(r"# Best cost(?: known)?: (-?\d+(?:[./]\d+)?)", qn.examples()[name].split("\n")[1])[1])
    )


@pytest.mark.parametrize("name", qn.examples())
def test_an_example_trains_to_its_stated_cost(name):
    fit = qn.train(qn.load_task(name), seed=0, stop_at=stated(name) + 5e-7)
    assert fit.cost == pytest.approx(stated(name), abs=1e-6)
    assert fit.cost >= fit.bound.bound - 1e-12
    if name in SUCCESSES:
        assert fit.success == pytest.approx(SUCCESSES[name], abs=1e-5)


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_a_stated_cost_is_the_closed_form(name):
    assert stated(name) == pytest.approx(CLOSED_FORMS[name], abs=5e-8)


def test_the_parity_example_lists_parities():
    samples = qn.load_task("parity").samples
    assert list(samples.targets.kets.argmax(1)) == [int(row).bit_count() % 2 for row in samples.inputs.kets.argmax(1)]


def test_training_for_yield_beats_training_for_fidelity_on_that_measure():
    for_fidelity = qn.train("distill_s_state", seed=0, stop_at=CLOSED_FORMS["distill_s_state"] + 1e-9).model
    scored = qn.Model(for_fidelity.task.replace(cost=qn.load_task("distill_yield").cost)).evaluate()
    assert -scored.cost == pytest.approx(0.060508, abs=1e-4)
    assert stated("distill_yield") < scored.cost
