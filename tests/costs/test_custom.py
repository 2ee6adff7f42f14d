"""The user's own PyTorch or JAX function as the cost."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import qneuron as qn
from qneuron.tasks.objective import Objective

NETWORK = qn.Network(["q"], ["a"], [qn.Unitary(["q", "a", "f"]), qn.Postselect(["f"], ["0"])])
DATA = qn.Data(["0", "r", "+"], ["r", "1", "-"])


def branching(rho, success, target):
    overlap = (rho * target.conj()).sum().real
    return -success * overlap if success > 0 else overlap


@pytest.mark.parametrize(
    "cost",
    [
        qn.CustomCost(lambda rho, success, target: -success * torch.trace(rho @ target)),
        qn.CustomCost(lambda rho, success, target: -success * jnp.trace(rho @ target).real),
        qn.CustomCost(branching, "torch"),
        qn.CustomCost(branching, "jax"),
    ],
)
def test_a_function_gives_the_cost_and_gradient_of_the_same_formula(cost):
    expected = Objective(qn.Task(NETWORK, DATA, qn.FormulaCost(maximize="success * fidelity")))
    point = expected.space.random(np.random.default_rng(0))
    found = Objective(qn.Task(NETWORK, DATA, cost)).evaluate(point)
    assert found.cost == pytest.approx(expected.evaluate(point).cost, abs=1e-13)
    np.testing.assert_allclose(found.gradient, expected.evaluate(point).gradient, atol=1e-13)


def test_a_saved_model_runs_and_exports_and_asks_for_its_function(cli):
    def smallest_eigenvalue(rho, success):
        return -(torch.linalg.eigvalsh(rho)[0] ** 2)

    task = qn.Task(qn.Network([], ["a"], [qn.Unitary(["a", "b"])]), cost=qn.CustomCost(smallest_eigenvalue))
    fit = qn.train(task, seed=0, restarts=1, output="m.qnn")
    assert fit.cost == pytest.approx(-0.25, abs=1e-6)
    model = qn.load_model("m.qnn")
    np.testing.assert_allclose(model.run().rho[0], np.eye(2) / 2, atol=1e-5)
    cli("export", "m.qnn", "--to", "qasm3", "-o", "m.qasm")
    assert "no file stores" in cli("evaluate", "m.qnn", code=2)
    again = model.task.replace(cost=model.task.cost.replace(function=smallest_eigenvalue))
    assert qn.Model(again).evaluate().cost == pytest.approx(fit.cost)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rho, success: rho.real, "not one number"),
        (lambda rho, success: rho[0, 1], "complex number"),
        (lambda rho, success: np.linalg.norm(rho), "PyTorch's or JAX's operations"),
        (lambda rho: rho[0, 0].real, "the success probability"),
        ("os.system", "must be a Python function"),
    ],
)
def test_a_function_that_will_not_do_is_refused_at_once(function, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.Task(NETWORK, DATA, qn.CustomCost(function, "torch"))
