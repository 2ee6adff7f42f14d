"""A network as a JAX function."""

from typing import Any

import numpy as np

from qneuron.errors import require
from qneuron.export.layer import Layer, Output
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import Subject

jax = require("jax", "jax")


class JaxFunction:
    """`function(weights, states)`, which `jax.grad`, `jax.jit` and `jax.vmap` accept, by qneuron's reverse pass.

    `states` are kets (sample, d) or density matrices (sample, d, d); without them it takes the task's own inputs. It
    gives `output`: density matrices (sample, d, d) or probabilities (sample, d). They are normalised over the accepted
    runs; without `normalize`, their trace is the success probability. `seed` draws any weights that have no values.

    Attributes:
        weights: The flat array of weights to start from.
    """

    def __init__(
        self,
        subject: Subject,
        output: Output = "rho",
        *,
        normalize: bool = True,
        seed: int | None = None,
    ) -> None:
        self._layer, self._kind = Layer(subject, output, normalize, seed), complex if output == "rho" else float
        self.weights = jax.numpy.asarray(self._layer.weights)
        self._function = jax.custom_vjp(self._forward)
        self._function.defvjp(lambda *given: (self._forward(*given), given), self._backward)

    def __call__(self, weights: Any, states: Any = None) -> Any:
        """The outputs, at JAX's precision."""
        self._layer.check(weights)
        states = None if states is None else jax.numpy.asarray(states) + 0j
        return self._layer.apply(self._function, jax.numpy.asarray(weights) + 0.0, states)

    def model(self, weights: Any) -> Model:
        """The network at these weights, as an ordinary model."""
        return self._layer.model(np.asarray(weights))

    def _forward(self, weights: Any, states: Any) -> Any:
        result = jax.ShapeDtypeStruct(self._layer.shape(states), jax.dtypes.canonicalize_dtype(self._kind))
        return _on_the_host(self._layer.forward, result, weights, states)

    def _backward(self, given: tuple[Any, Any], cotangent: Any) -> Any:
        # JAX's cotangent is the conjugate of the gradient.
        return jax.tree.map(jax.numpy.conj, _on_the_host(self._layer.backward, given, *given, cotangent.conj()))


def _on_the_host(function: Any, like: Any, *arguments: Any) -> Any:
    """Call a NumPy function from JAX. Its results take the shapes and types of `like`."""
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), like)

    def call(*arrays: Any) -> Any:
        results = function(*jax.tree.map(np.asarray, arrays))
        return jax.tree.map(lambda result, shape: result.astype(shape.dtype), results, shapes)

    return jax.pure_callback(call, shapes, *arguments, vmap_method="sequential")
