"""The laws that every optimiser meets, on problems with known minima and no task."""

import numpy as np
import oracle
import pytest

import qneuron as qn
from qneuron.engine.backend import HOST
from qneuron.optimize import lbfgs, levenberg, momentum  # noqa: F401
from qneuron.optimize.lagrangian import AugmentedLagrangian
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.optimizer import minimize
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import polar


def subclasses(kind):
    return [each for child in kind.__subclasses__() for each in (child, *subclasses(child))]


KINDS = [kind for kind in subclasses(qn.Optimizer) if kind.__module__.startswith("qneuron.optimize")]
MATRIX = np.random.default_rng(0).normal(size=(4, 4)).view(complex)
START = np.append(np.eye(4, 2, dtype=complex).ravel().view(float), 3.0)


def made(kind):
    return kind(0.02, decay_steps=600) if issubclass(kind, momentum.Momentum) else kind()


class Procrustes(Problem):
    """scale · (|V − W|² + (x − 1)²) for a given isometry W."""

    def __init__(self, scale=1.0):
        super().__init__(StiefelProduct(17, [(slice(0, 16), (1, 4, 2))]), scale, 0.0)
        self._best = np.append(polar(MATRIX).ravel().view(float), 1.0)

    def linearize(self, point):
        return self.scale**0.5 * (point - self._best), self.scale**0.5 * np.eye(17)

    def evaluate(self, point):
        residuals, jacobian = self.linearize(point)
        return Evaluation(residuals @ residuals, residuals @ residuals, True, 2 * residuals @ jacobian)


@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_the_minimum_on_the_manifold_at_any_scale(kind):
    plain, scaled = (minimize(Procrustes(scale), START, made(kind), 600) for scale in (1.0, 2.0**-66))
    isometry = plain.point[:16].view(complex).reshape(4, 2)
    np.testing.assert_allclose(isometry.conj().T @ isometry, np.eye(2), atol=1e-12)
    np.testing.assert_allclose(isometry, polar(MATRIX), atol=1e-2)
    np.testing.assert_allclose(scaled.point, plain.point, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_it_goes_on_from_a_snapshot_as_if_unbroken_and_leaves_its_template_alone(kind):
    template = made(kind)
    before, running = dict(vars(template)), minimize(Procrustes(), START, template, 2)
    resumed = template.started(Procrustes(), START)
    resumed.restore(running.snapshot(HOST), HOST)
    assert resumed.advance() == running.advance()
    assert np.array_equal(resumed.point, running.point) and vars(template) == before


def test_multipliers_end_on_the_right_side_of_a_constraint():
    class Constrained(Problem):
        """x², with x ≥ 1."""

        def evaluate(self, point):
            penalty, gradient = self.constraint.penalty(point - 1)
            return Evaluation(point @ point, point @ point + penalty, point[0] >= 1, 2 * point + gradient)

        def update_multipliers(self, point):
            return self.constraint.update(point - 1)

    problem = Constrained(StiefelProduct(1))
    problem.constraint = AugmentedLagrangian(1)
    assert 1 <= minimize(problem, np.zeros(1), qn.LBFGS(), 200).point[0] < 1 + 1e-6


class GradientDescent(qn.Optimizer):
    def step(self):
        self.move(-0.5 * self.gradient)
        return np.linalg.norm(self.gradient) > 1e-7


@pytest.mark.parametrize("optimizer", [GradientDescent(), qn.LBFGS(memory=3)])
def test_train_takes_an_optimizer_object(optimizer):
    fit = qn.train("universal_not", optimizer=optimizer, seed=0)
    assert fit.cost == pytest.approx(oracle.cost(fit.model.task)) == 1 / 3
    assert fit.optimizer == type(optimizer).__name__
