"""A network as a function of flat weights and input states, with its reverse pass, for other training loops."""

import math
import threading
from typing import Any, Literal

import numpy as np

from qneuron.engine import cores
from qneuron.engine.alphas import Alphas
from qneuron.engine.plan import Job, equal_weights
from qneuron.engine.planning import plan
from qneuron.engine.readings import Reading
from qneuron.engine.simulator import Simulator
from qneuron.engine.weights import WeightSpace
from qneuron.errors import QneuronError
from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.states import States
from qneuron.spec import Natural, checked
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import Subject, task_of

Output = Literal["rho", "probabilities"]


class Layer:
    """What the PyTorch module and the JAX function share. Weights are Wan's α for unitaries, and angles.

    A gradient G in a complex array z has dL = Re Σ Ḡ dz.
    """

    def __init__(self, subject: Subject, output: Output, normalize: bool, seed: int | None) -> None:
        self.task, self._normalize = task_of(subject), normalize
        self._rho = checked("output", output, Output) == "rho"
        network = self.task.network
        self._dim = math.prod(network.dims_of(network.outputs))
        self._alphas = Alphas(space := WeightSpace(network.graph))
        self._simulators: dict[tuple[int, ...] | None, Simulator] = {}
        self._lock = threading.Lock()
        drawn = self._alphas.random(np.random.default_rng(checked("seed", seed, Natural | None)))
        self.weights = self._alphas.coordinates(space.given(self._alphas.point(drawn)))
        """The network's own values, and random ones where it has none."""

    def __getstate__(self) -> dict[str, Any]:
        """A copy plans for itself: buffers and their views would not stay linked."""
        return vars(self) | {"_simulators": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def model(self, weights: Array) -> Model:
        """The network at these weights, as an ordinary model."""
        values = self._alphas.space.unpack(self._point(weights))
        return Model(self.task.with_network(self.task.network.with_values(values)))

    def shape(self, states: Any) -> tuple[int, ...]:
        """The shape of the result for some input states, or for the task's own."""
        network = self.task.network
        dim = math.prod(network.dims_of(network.inputs))
        if states is not None and (tuple(states.shape[1:]) not in ((dim,), (dim, dim)) or dim == 1 or not len(states)):
            raise QneuronError(
                f"states of shape {tuple(states.shape)} do not fit the inputs. "
                f"Give kets (sample, {dim}) or density matrices (sample, {dim}, {dim})."
            )
        return len(self.task.samples if states is None else states), *[self._dim] * (1 + self._rho)

    def apply(self, function: Any, weights: Any, states: Any) -> Any:
        """Call a framework's differentiable form of `forward`, doing in the framework what it can do itself."""
        self.shape(states)
        if states is not None and states.ndim == 3:
            states = (states + states.conj().swapaxes(1, 2)) / 2
        result = function(weights, states)
        if not self._normalize:
            return result
        if self._rho:
            return result / result.diagonal(0, 1, 2).sum(-1).real[:, None, None]
        return result / result.sum(-1)[:, None]

    def forward(self, weights: Array, states: Array | None) -> Array:
        """The outputs of the accepted runs, not normalised."""
        shape = self.shape(states)
        with self._lock, cores.one_blas_thread:
            simulator, point = self._simulator(states), self._point(weights)
            parts = [simulator.forward(point, states)[0].copy() for _ in simulator.batches()]
        return np.concatenate(parts)[: shape[0]].reshape(shape).astype(complex if self._rho else float)

    def backward(self, weights: Array, states: Array | None, gradient: Array) -> tuple[Array, Array | None]:
        """The gradients in the weights and in the states, from that in the result of `forward`."""
        seeds = (gradient + dagger(gradient)).conj() / 2 if self._rho else gradient
        seeds = seeds.reshape(len(seeds), -1)
        with self._lock, cores.one_blas_thread:
            simulator, point = self._simulator(states), self._point(weights)
            total = np.zeros(len(point))
            for rows, filled in simulator.batches():
                simulator.forward(point, states)
                total += simulator.backward([seeds[rows] * np.reshape(filled, (-1, 1))])
            return self._alphas.pull(total), None if states is None else simulator.states_gradient()

    def check(self, weights: Any) -> None:
        """Refuse weights of the wrong shape."""
        if np.shape(weights) != self.weights.shape:
            raise QneuronError(f"weights of shape {np.shape(weights)} do not fit. Give {self.weights.shape}.")

    def _point(self, weights: Array) -> Array:
        self.check(weights)
        return self._alphas.point(np.asarray(weights, float))

    def _simulator(self, states: Array | None) -> Simulator:
        key = None if states is None else states.shape
        if key not in self._simulators:
            network = self.task.network
            dims = network.dims_of(network.inputs)
            inputs = self.task.samples.inputs if states is None else States(dims, [np.empty(states.shape, complex)])
            reading = Reading(open=tuple(network.outputs), form="rho" if self._rho else "diagonal")
            job = Job(
                network.graph,
                inputs,
                [reading],
                equal_weights(len(inputs)),
                self._alphas.space,
                incoming=key is not None,
            )
            self._simulators = dict(list(self._simulators.items())[-3:]) | {key: Simulator(plan(job))}
        return self._simulators[key]
