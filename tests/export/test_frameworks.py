"""Networks inside PyTorch and JAX, under each framework's own gradient checker."""

import copy

import jax
import numpy as np
import oracle
import pytest
import torch
from jax.test_util import check_grads
from random_tasks import kets, mixed, random_task

import qneuron as qn

jax.config.update("jax_enable_x64", True)


def cases(seeds):
    for seed in seeds:
        task = random_task(seed)
        side = int(np.prod(task.samples.inputs.dims))
        states = (kets, mixed)[seed % 2](np.random.default_rng(seed), 2, side) if task.network.inputs else None
        yield pytest.param(task, states, ("rho", "probabilities")[seed % 3 == 0], id=str(seed))


def expected(task, states, output):
    rho = np.array([oracle.run(task.network, state)[0] for state in ([None] if states is None else states)])
    return rho if output == "rho" else rho.diagonal(0, 1, 2).real


@pytest.mark.parametrize(("task", "states", "output"), list(cases(range(8))))
def test_torch_values_and_gradcheck(task, states, output):
    module = qn.TorchModule(task, output)
    given = () if states is None else (torch.tensor(states, requires_grad=True),)
    np.testing.assert_allclose(module(*given).detach(), expected(task, states, output), atol=1e-7)

    def function(weights, *states):
        return torch.func.functional_call(module, {"weights": weights}, states)

    assert torch.autograd.gradcheck(function, (module.weights, *given), fast_mode=True)


@pytest.mark.parametrize(("task", "states", "output"), list(cases(range(4))))
def test_jax_values_and_check_grads(task, states, output):
    function = qn.JaxFunction(task, output)
    given = (function.weights,) if states is None else (function.weights, states)
    np.testing.assert_allclose(jax.jit(function)(*given), expected(task, states, output), atol=1e-7)
    check_grads(jax.jit(function), given, order=1, modes=["rev"], eps=1e-6)


def test_a_classical_layer_trains_together_with_a_quantum_one():
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(2, 4), qn.TorchModule(qn.layers([2, 1]), "probabilities", seed=0))
    net = copy.deepcopy(net)
    points, labels = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), torch.tensor([0, 1, 1, 0])
    optimizer = torch.optim.Adam(net.parameters(), 0.1)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.nll_loss(net(points).log(), labels).backward()
        optimizer.step()
    states = torch.nn.functional.normalize(net[0](points)).detach().numpy()
    assert net[1].model().run(states).probabilities[range(4), labels].min() > 0.9


def test_without_normalising_the_trace_is_the_success_probability():
    model = qn.train(qn.load_task("distill"), seed=0, restarts=1).model
    function = qn.JaxFunction(model, normalize=False)
    traces = jax.vmap(lambda weights: function(weights)[0].trace().real)(np.array([function.weights] * 2))
    np.testing.assert_allclose(traces, [model.evaluate().success] * 2)


def test_states_of_the_wrong_size_are_refused():
    with pytest.raises(qn.QneuronError, match=r"Give kets \(sample, 4\)"):
        qn.TorchModule(qn.layers([2, 1]))(torch.ones(3, 8))


def small_module():
    module = qn.TorchModule(qn.layers([1, 1]), "probabilities", seed=0)
    states = torch.tensor([[0.6, 0.8], [1.0, 0.0], [0.3, 0.1]], dtype=torch.float64)
    return module, states, lambda weights: torch.func.functional_call(module, {"weights": weights}, (states,))[0, 0]


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, w: torch.autograd.functional.hessian(f, w),
        lambda f, w: torch.autograd.functional.jvp(f, w, w),
        lambda f, w: torch.autograd.functional.hvp(f, w, w),
        lambda f, w: torch.func.jvp(f, (w,), (w,)),
        lambda f, w: torch.func.jacrev(torch.func.grad(f))(w),
    ],
)
def test_torch_derivatives_that_are_not_given_raise(transform):
    module, _, function = small_module()
    with pytest.raises(NotImplementedError, match="first derivatives"):
        transform(function, module.weights.detach())


def test_torch_func_agrees_with_autograd():
    module, states, function = small_module()
    stack = torch.stack([module.weights.detach(), module.weights.detach() + 0.3])
    plain = [torch.autograd.grad(function(w := each.clone().requires_grad_()), w)[0] for each in stack]
    torch.testing.assert_close(torch.vmap(torch.func.grad(function))(stack), torch.stack(plain))
    torch.testing.assert_close(torch.vmap(module)(states[:, None])[:, 0], module(states))
    torch.testing.assert_close(torch.func.jacrev(module)(states), torch.autograd.functional.jacobian(module, states))


def test_torch_precision_follows_the_input():
    module, states, _ = small_module()
    net = torch.nn.Sequential(torch.nn.Linear(3, 2), module, torch.nn.Linear(2, 1))
    net(torch.ones(4, 3)).sum().backward()
    assert module.weights.grad.abs().max() > 0
    assert [module(each).dtype for each in (states.float(), states, [[0.6, 0.8]])] == [torch.float32] + [
        torch.float64
    ] * 2
    assert qn.TorchModule(qn.layers([1, 1]))(states.float()).dtype == torch.complex64


def test_torch_manual_seed_picks_the_weights():
    def weights(seed):
        torch.manual_seed(seed)
        return qn.TorchModule(qn.layers([1, 1])).weights.tolist()

    assert weights(1) == weights(1) != weights(2)


def test_jax_takes_numpy_weights():
    function = qn.JaxFunction(qn.Task(qn.layers([1, 1]), qn.Data("axis")), "probabilities", seed=0)
    weights = np.asarray(function.weights)
    np.testing.assert_allclose(function(weights), function.model(weights).run().probabilities)
    check_grads(function, (weights,), order=1, modes=["rev"], eps=1e-6)
